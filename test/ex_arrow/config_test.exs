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

  test "it is read at the first call, and not when the modules are loaded" do
    code = """
    Application.load(:ex_arrow)
    Enum.each(Application.spec(:ex_arrow, :modules), &Code.ensure_loaded!/1)
    Application.put_env(:ex_arrow, :threads, 3)
    IO.write(ExArrow.settings().threads)
    """

    assert run([threads: 5], code) == {"3", 0}
  end

  test "many processes may make the first call at once" do
    code = """
    tasks = for _ <- 1..200, do: Task.async(fn -> ExArrow.settings().threads end)
    tasks |> Task.await_many(:infinity) |> Enum.sum() |> IO.write()
    """

    assert run([threads: 3], code) == {"600", 0}
  end

  test "a bad setting is named at first use" do
    assert {output, 1} = run([threads: 0], "ExArrow.memory()")
    assert output =~ "(ExArrow.Error) config :ex_arrow: expected option :threads to be a positive"
  end
end
