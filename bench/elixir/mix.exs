defmodule Bench.MixProject do
  use Mix.Project

  # A project of its own, so that the benchmark reaches ExArrow as any application does.
  def project do
    [
      app: :ex_arrow_bench,
      version: "0.0.0",
      elixir: "~> 1.14",
      build_path: "../../_build/bench",
      deps: [{:ex_arrow, path: "../.."}]
    ]
  end
end
