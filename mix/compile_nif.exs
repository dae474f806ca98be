defmodule Mix.Tasks.Compile.ExArrowNif do
  @moduledoc """
  Builds ExArrow's native library with cargo and installs it in the build directory.

  `EX_ARROW_NIF` names a library that was built before; cargo is then not run.
  `CARGO_TARGET_DIR` moves cargo's files from `target`, which every `MIX_ENV` shares.
  """
  use Mix.Task.Compiler

  @crate "ex_arrow_nif"
  @build ~w(build --release --locked -p #{@crate} --message-format=json-render-diagnostics)
  @dynamic_musl "-Ctarget-feature=-crt-static"

  @impl true
  def run(_args) do
    case System.get_env("EX_ARROW_NIF", "") do
      "" -> install(build())
      prebuilt -> install(existing(prebuilt))
    end
  end

  @impl true
  def clean, do: File.rm(installed())

  # The VM looks for ".so" on macOS too, whatever cargo calls the file.
  defp installed do
    extension = if match?({:win32, _}, :os.type()), do: ".dll", else: ".so"
    Path.join([Mix.Project.app_path(), "priv", "lib" <> @crate <> extension])
  end

  defp existing(path) do
    # Mix enters a dependency's directory to compile it, which would misplace a relative path.
    if Path.type(path) == :absolute and File.regular?(path) do
      path
    else
      Mix.raise(
        "EX_ARROW_NIF is #{inspect(path)}, which is not the absolute path of a file. " <>
          "Point it at a built lib#{@crate}, or unset it to build with cargo."
      )
    end
  end

  defp build do
    # Cargo's progress goes to the terminal through standard error; only its JSON is captured.
    quiet = if File.exists?(installed()) and not changed_sources?(), do: ["--quiet"], else: []

    unless File.exists?(installed()) do
      Mix.shell().info("Building ExArrow's native library (the first build takes minutes)")
    end

    case System.cmd(cargo(), @build ++ quiet, env: musl_flags()) do
      {messages, 0} ->
        library(messages)

      {_messages, status} ->
        Mix.raise(
          "cargo could not build ExArrow's native library (exit status #{status}; see above). " <>
            "It needs a C compiler and the Rust version in Cargo.toml: try `rustup update`."
        )
    end
  end

  # Cargo takes its flags from the first of these variables that is set, and then passes over
  # `.cargo/config.toml`, which has the flag without which musl cannot give a shared library.
  defp musl_flags do
    set =
      for {name, separator} <- [{"CARGO_ENCODED_RUSTFLAGS", "\x1F"}, {"RUSTFLAGS", " "}],
          flags = System.get_env(name),
          do: {name, Enum.join(Enum.reject([flags, @dynamic_musl], &(&1 == "")), separator)}

    if set != [] and musl?(), do: set, else: []
  end

  defp musl? do
    case System.get_env("CARGO_BUILD_TARGET", "") do
      "" -> elem(System.cmd(cargo(), ["-vV"]), 0) =~ ~r/^host: .*musl/m
      target -> target =~ "musl"
    end
  end

  # This only decides whether cargo talks. Cargo itself decides what to build.
  defp changed_sources? do
    Mix.Utils.stale?(["Cargo.toml", "Cargo.lock" | Path.wildcard("native/**/*.rs")], [installed()])
  end

  defp cargo do
    System.find_executable("cargo") ||
      Mix.raise("""
      ExArrow needs Rust to build its native library, and `cargo` is not on the PATH.

      Install Rust with rustup (https://rustup.rs) and a C compiler (on Debian: `apt install
      build-essential`), then compile again. Or set EX_ARROW_NIF to a library that was built before.
      """)
  end

  # OTP 25 has no JSON decoder. One string is needed, and Elixir's escapes include JSON's.
  defp library(messages) do
    path = ~r/"filenames":\[[^"]*"((?:[^"\\]|\\.)*#{@crate}\.(?:so|dylib|dll))"/

    case Regex.run(path, messages, capture: :all_but_first) do
      [escaped] -> Macro.unescape_string(escaped)
      nil -> Mix.raise("cargo succeeded but did not report a library for #{@crate}")
    end
  end

  # Writing over a library that a running VM has mapped would crash it; a rename does not.
  defp install(source) do
    target = installed()
    identity = identity(source)

    if File.exists?(target) and File.read(manifest()) == {:ok, identity} do
      {:noop, []}
    else
      partial = "#{target}.#{System.pid()}.partial"
      Enum.each([target, manifest()], &File.mkdir_p!(Path.dirname(&1)))
      File.cp!(source, partial)
      File.rename!(partial, target)
      File.write!(manifest(), identity)
      {:ok, []}
    end
  end

  defp identity(path) do
    stat = File.stat!(path, time: :posix)
    inspect({path, stat.inode, stat.size, stat.mtime})
  end

  defp manifest, do: Path.join(Mix.Project.manifest_path(), "compile." <> @crate)
end
