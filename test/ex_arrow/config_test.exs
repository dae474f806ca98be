defmodule ExArrow.ConfigTest do
  # The configuration is read once, so each case needs a VM of its own.
  use ExUnit.Case, async: true

  defp run(config, code) do
    script = "Application.put_all_env(ex_arrow: #{inspect(config)})\n" <> code
    ebin = Application.app_dir(:ex_arrow, "ebin")
    System.cmd("elixir", ["-pa", ebin, "-e", script], stderr_to_stdout: true)
  end

  test "the defaults are usable" do
    assert %{threads: threads, memory_limit: limit, cache_bytes: cache, spill_dir: dir} =
             ExArrow.settings()

    assert threads >= 1 and limit > cache
    assert File.dir?(dir)
  end

  @tag :tmp_dir
  test "each setting reaches native code", %{tmp_dir: dir} do
    config = [cache_bytes: 0, memory_limit: 123_456_789, spill_dir: dir, threads: 3]
    assert run(config, "IO.write(inspect(Enum.sort(ExArrow.settings())))") == {inspect(config), 0}
  end

  test "a bad setting is named at first use" do
    assert {output, 1} = run([threads: 0], "ExArrow.memory()")
    assert output =~ "(ExArrow.Error) config :ex_arrow: expected option :threads to be a positive"
  end
end
