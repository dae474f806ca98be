defmodule ExArrow.Test.Python do
  @moduledoc "Runs Python, whose libraries make fixtures and give independent answers."

  @doc "Runs source code with `args` in `sys.argv[1:]`, and gives its standard output."
  @spec run!(String.t(), [String.t()]) :: String.t()
  def run!(code, args \\ []) do
    python =
      System.get_env("EX_ARROW_PYTHON") ||
        raise "EX_ARROW_PYTHON is not set: run the tests with script/test, which installs Python"

    case System.cmd(python, ["-c", code | args]) do
      {output, 0} -> output
      {output, status} -> raise "Python exited with status #{status} (see above)\n#{output}"
    end
  end
end
