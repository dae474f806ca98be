defmodule ExArrow.Test.Markdown do
  @moduledoc "Runs the code blocks of a Markdown file."

  @doc "The text of the blocks in a language, in the whole file or under one heading."
  @spec blocks(Path.t(), String.t(), String.t() | nil) :: [String.t()]
  def blocks(path, language, heading \\ nil) do
    ~r/^```(\w*)\n(.*?)^```$|^#+ ([^\n]+)$/ms
    |> Regex.scan(File.read!(path), capture: :all_but_first)
    |> Enum.flat_map_reduce(nil, fn
      ["", "", title], _title -> {[], title}
      [^language, code], title when heading in [nil, title] -> {[code], title}
      _other, title -> {[], title}
    end)
    |> elem(0)
  end

  @doc """
  Runs Elixir blocks as one script, and gives its last value and its variables.

  `:paths` maps strings in the code to the paths that they stand for, as the working directory is
  shared by all tests. `:aliases` maps module names in the code to other modules.
  """
  @spec run([String.t()], keyword()) :: {term(), map()}
  def run([_ | _] = blocks, opts \\ []) do
    paths = Keyword.get(opts, :paths, %{})
    aliases = for {name, module} <- opts[:aliases] || [], do: "alias #{module}, as: #{name}\n"

    {value, variables} =
      (aliases ++ blocks)
      |> Enum.join()
      |> Code.string_to_quoted!()
      |> Macro.postwalk(&Map.get(paths, &1, &1))
      |> Code.eval_quoted()

    {value, Map.new(variables)}
  end
end
