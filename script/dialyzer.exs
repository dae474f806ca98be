# Runs Dialyzer on the compiled library. The table of everything that the library calls (the PLT)
# takes minutes to build, so it is kept in the given directory, one for each toolchain.
[cache] = System.argv()

ebin = fn app -> Path.expand("ebin", :code.lib_dir(app)) end
optional = Enum.filter([:telemetry, :table], &is_list(:code.lib_dir(&1)))
libraries = Enum.map([:erts, :kernel, :stdlib, :elixir, :logger, :mix | optional], ebin)
plt = Path.join(cache, "elixir-#{System.version()}-#{:erlang.phash2(libraries)}.plt")

# Dialyzer needs Elixir's compiler on its code path to read Elixir modules.
dialyzer = &System.cmd("dialyzer", ["-pa", ebin.(:elixir) | &1])

unless File.exists?(plt) do
  IO.puts("Building Dialyzer's table in #{plt} (once)")
  partial = "#{plt}.#{System.pid()}"

  # Status 2 is for warnings about the libraries, which call others that are left out.
  case dialyzer.(["--build_plt", "--output_plt", partial | libraries]) do
    {_output, status} when status in [0, 2] -> File.rename!(partial, plt)
    {output, _status} -> Mix.raise(output)
  end
end

{output, status} = dialyzer.(["--plt", plt, Mix.Project.compile_path()])
IO.write(output)
System.halt(status)
