defmodule ExArrow.PackagingTest do
  # Other projects use a copy of the package's files, outside the checkout and without Hex.
  # They are given the library that this VM runs, and a `cargo` that only fails.
  use ExUnit.Case, async: true

  import ExArrow.Test.Samples, only: [sales: 0]

  @scan """
  {:ok, dataset} = ExArrow.Dataset.open(System.fetch_env!("SALES"))
  {:ok, scanner} = ExArrow.Scanner.new(dataset, filter: {:gt, "total", 35})
  ids = Enum.map(ExArrow.rows(scanner), & &1["id"])
  IO.puts("ids \#{Enum.join(ids, " ")} on \#{ExArrow.settings().threads} threads")
  """
  @answer "ids 4 5 6 on 3 threads"

  setup do
    name = "ex_arrow_packaging_#{System.pid()}_#{System.unique_integer([:positive])}"
    dir = Path.join(System.tmp_dir!(), name)
    on_exit(fn -> File.rm_rf!(dir) end)

    File.mkdir_p!("#{dir}/package")

    for file <- Mix.Project.config()[:package][:files],
        do: File.cp_r!(file, "#{dir}/package/#{file}")

    write!("#{dir}/bin/cargo", "#!/bin/sh\necho cargo was run; exit 1")
    File.chmod!("#{dir}/bin/cargo", 0o755)
    %{dir: dir}
  end

  test "a git dependency runs, and so does a release that is moved away from it", %{dir: dir} do
    git = ~w(-C package -c user.name=Test -c user.email=test@example.invalid)
    for args <- [~w(init), ~w(add .), ~w(commit -m package)], do: run!(dir, "git", git ++ args)
    project(dir, git: "file://#{dir}/package")

    mix!(dir, ["deps.get"])
    assert mix!(dir, ["run", "-e", "Shop.scan()"]) =~ @answer

    mix!(dir, ["release", "--path", "#{dir}/built"])
    File.rename!("#{dir}/built", "#{dir}/moved")
    Enum.each(~w(package shop), &File.rm_rf!("#{dir}/#{&1}"))

    # `eval` loads modules when they are first used. `start` loads them all before the config.
    bare = ["-i", "PATH=#{dir}/bin:/usr/bin:/bin", "LC_ALL=C.UTF-8", "SALES=#{sales()}"]
    release = bare ++ ["RELEASE_DISTRIBUTION=none", "#{dir}/moved/bin/shop"]
    assert run!(dir, "env", release ++ ["eval", "Shop.scan()"]) =~ @answer
    assert run!(dir, "env", release ++ ["start"]) =~ @answer
  end

  test "a path dependency runs, also after it is recompiled in the same VM", %{dir: dir} do
    project(dir, path: "../package")
    files = Path.wildcard("#{dir}/package/**")

    output =
      mix!(dir, [
        "run",
        "-e",
        """
        Shop.scan()
        File.write!("../package/lib/ex_arrow/native.ex", "# changed", [:append])
        Mix.Task.clear()
        # Elixir warns of any dependency's protocol implementations that it compiles this late.
        Code.put_compiler_option(:ignore_already_consolidated, true)
        Mix.Task.run("deps.compile", ["ex_arrow"])
        Shop.scan()
        """
      ])

    assert output =~ ~r/#{@answer}.*Compiling \d+ file.*#{@answer}/s
    refute output =~ "warning"
    assert Path.wildcard("#{dir}/package/**") == files
  end

  test "Mix.install runs it", %{dir: dir} do
    write!("#{dir}/scan.exs", """
    Mix.install([{:ex_arrow, path: "package"}], config: [ex_arrow: [threads: 3]])
    #{@scan}
    """)

    assert run!(dir, "elixir", ["scan.exs"]) =~ @answer
  end

  defp project(dir, source) do
    write!("#{dir}/shop/mix.exs", """
    defmodule Shop.MixProject do
      use Mix.Project
      def project, do: [app: :shop, version: "0.1.0", deps: [{:ex_arrow, #{inspect(source)}}]]
      def application, do: [mod: {Shop, []}]
    end
    """)

    write!("#{dir}/shop/lib/shop.ex", """
    defmodule Shop do
      use Application

      def start(_type, _args) do
        if System.get_env("RELEASE_COMMAND") == "start" do
          scan()
          System.stop()
        end

        Supervisor.start_link([], strategy: :one_for_one)
      end

      def scan do
        #{@scan}
      end
    end
    """)

    write!("#{dir}/shop/config/runtime.exs", "import Config\nconfig :ex_arrow, threads: 3")
  end

  defp write!(path, text) do
    File.mkdir_p!(Path.dirname(path))
    File.write!(path, text)
  end

  defp mix!(dir, args), do: run!(dir, "mix", args, "shop")

  defp run!(dir, command, args, inside \\ ".") do
    inherited = for {name, _value} <- System.get_env(), name =~ ~r/^(MIX|GIT)_/, do: {name, nil}

    own = %{
      "EX_ARROW_NIF" => Application.app_dir(:ex_arrow, "priv/libex_arrow_nif.so"),
      "GIT_CONFIG_GLOBAL" => "/dev/null",
      "MIX_ENV" => "prod",
      "MIX_HOME" => "#{dir}/mix",
      "MIX_INSTALL_DIR" => "#{dir}/installs",
      "PATH" => "#{dir}/bin:#{System.get_env("PATH")}",
      "SALES" => sales()
    }

    env = Map.merge(Map.new(inherited), own)
    opts = [cd: Path.join(dir, inside), env: env, stderr_to_stdout: true]
    {output, status} = System.cmd(command, args, opts)
    assert status == 0, "#{command} #{Enum.join(args, " ")} failed:\n#{output}"
    output
  end
end
