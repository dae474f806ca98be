# The compiler runs before anything in lib/ exists, so it is loaded with the project.
Code.require_file("mix/compile_nif.exs", __DIR__)

defmodule ExArrow.MixProject do
  use Mix.Project

  def project do
    [
      app: :ex_arrow,
      name: "ExArrow",
      description: "Scan, query and write Parquet and other columnar data, in parallel.",
      version: "0.1.0",
      elixir: "~> 1.14",
      compilers: [:ex_arrow_nif | Mix.compilers()],
      elixirc_paths: elixirc_paths(Mix.env()),
      test_ignore_filters: [&String.starts_with?(&1, "test/fixtures/")],
      deps: deps(),
      package: package(),
      docs: [main: "readme", extras: ["README.md" | Path.wildcard("docs/*.md")]]
    ]
  end

  def application, do: [mod: {ExArrow.Application, []}, extra_applications: [:logger]]

  defp elixirc_paths(:test), do: ["lib", "test/support"]
  defp elixirc_paths(_env), do: ["lib"]

  # Nothing here is required. Without Hex, merely naming a package would stop the build.
  defp deps do
    if Code.ensure_loaded?(Hex) do
      [
        {:telemetry, "~> 1.0", optional: true},
        {:table, "~> 0.1", optional: true},
        {:nx, "~> 0.7", only: :test},
        {:ex_doc, "~> 0.34", only: :dev, runtime: false}
      ]
    else
      []
    end
  end

  defp package do
    [
      licenses: ["Apache-2.0"],
      links: %{},
      files:
        ~w(lib mix native docs mix.exs .cargo Cargo.toml Cargo.lock) ++
          ~w(README.md CHANGELOG.md LICENSE)
    ]
  end
end
