defmodule Mix.Tasks.Compile.ExArrowNifTest do
  # An empty project uses the compiler, with a shell script in the place of cargo.
  use ExUnit.Case, async: true

  @moduletag :tmp_dir

  setup %{tmp_dir: dir} do
    File.write!("#{dir}/mix.exs", """
    Code.require_file(#{inspect(Path.expand("mix/compile_nif.exs"))})

    defmodule Sample.MixProject do
      use Mix.Project

      def project do
        System.put_env("PATH", #{inspect("#{dir}/bin")})
        [app: :sample, version: "0.1.0", compilers: [:ex_arrow_nif | Mix.compilers()]]
      end
    end
    """)

    %{installed: "#{dir}/_build/dev/lib/sample/priv/libex_arrow_nif.so"}
  end

  defp compile(dir, library \\ nil, env \\ %{}) do
    mix = ~w(MIX_ENV MIX_BUILD_ROOT MIX_BUILD_PATH MIX_EXS)
    unset = Map.new(mix ++ ~w(RUSTFLAGS CARGO_ENCODED_RUSTFLAGS CARGO_BUILD_TARGET), &{&1, nil})

    System.cmd("mix", ["compile"],
      cd: dir,
      env: unset |> Map.merge(env) |> Map.put("EX_ARROW_NIF", library),
      stderr_to_stdout: true
    )
  end

  defp cargo(dir, script) do
    File.mkdir_p!("#{dir}/bin")
    File.write!("#{dir}/bin/cargo", "#!/bin/sh\n" <> script)
    File.chmod!("#{dir}/bin/cargo", 0o755)
  end

  test "installs the library that cargo reports, and only when it changes", %{
    tmp_dir: dir,
    installed: installed
  } do
    built = ~s(#{dir}/a "tárget"/libex_arrow_nif.dylib)
    File.mkdir_p!(Path.dirname(built))
    File.write!(built, "one")

    cargo(dir, """
    echo "Compiling with $*" >&2
    printf '%s\\n' '{"reason":"compiler-artifact","filenames":["/deps/librustler_codegen.so"]}' \\
      '{"reason":"compiler-artifact","filenames":[#{inspect(built)}]}' '{"reason":"build-finished"}'
    """)

    assert {output, 0} = compile(dir)
    assert output =~ "Compiling with build --release --locked -p ex_arrow_nif"
    refute output =~ "compiler-artifact"
    assert File.read!(installed) == "one"
    inode = File.stat!(installed).inode

    assert {_output, 0} = compile(dir)
    assert File.stat!(installed).inode == inode

    # A VM that has the old file open must go on seeing the old bytes.
    old = File.open!(installed)
    File.write!(built, "second")
    assert {_output, 0} = compile(dir)
    assert {File.read!(installed), IO.binread(old, 10)} == {"second", "one"}
  end

  test "for musl, the C library is linked dynamically whatever the user's flags", %{tmp_dir: dir} do
    flag = "-Ctarget-feature=-crt-static"
    assert ".cargo" in Mix.Project.config()[:package][:files]
    assert File.read!(".cargo/config.toml") =~ ~r/target_env = "musl".*=-crt-static/s

    for {libc, env, flags} <- [
          {"musl", %{}, "unset|unset"},
          {"musl", %{"RUSTFLAGS" => "-g"}, "-g #{flag}|unset"},
          {"musl", %{"CARGO_ENCODED_RUSTFLAGS" => "-g"}, "unset|-g\x1F#{flag}"},
          {"gnu", %{"RUSTFLAGS" => "-g"}, "-g|unset"},
          {"gnu", %{"RUSTFLAGS" => "-g", "CARGO_BUILD_TARGET" => "aarch64-unknown-linux-musl"},
           "-g #{flag}|unset"}
        ] do
      cargo(dir, """
      if [ "$1" = -vV ]; then printf 'cargo 1.0.0\\nhost: x86_64-unknown-linux-#{libc}\\n'; exit; fi
      echo "<${RUSTFLAGS-unset}|${CARGO_ENCODED_RUSTFLAGS-unset}>" >&2; exit 1
      """)

      assert {output, 1} = compile(dir, nil, env)
      assert output =~ "<#{flags}>"
    end
  end

  test "installs a supplied library without cargo", %{tmp_dir: dir, installed: installed} do
    assert {output, 1} = compile(dir, "#{dir}/prebuilt.so")
    assert output =~ "EX_ARROW_NIF"

    File.write!("#{dir}/prebuilt.so", "prebuilt")
    assert {_output, 0} = compile(dir, "#{dir}/prebuilt.so")
    assert File.read!(installed) == "prebuilt"
  end

  test "says what to do when Rust is missing, or the build fails", %{tmp_dir: dir} do
    assert {output, 1} = compile(dir)
    assert output =~ "Install Rust with rustup"

    cargo(dir, "echo 'error: no linker' >&2; exit 101")
    assert {output, 1} = compile(dir)
    assert output =~ ~r/error: no linker.*exit status 101/s
  end
end
