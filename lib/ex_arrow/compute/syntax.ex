defmodule ExArrow.Compute.Syntax do
  @moduledoc """
  Turns the query language into `ExArrow.Compute.Expression` data.

  `parse/1` reads it from text, such as a filter typed on a command line. The macros of
  `ExArrow.Query` and `ExArrow.Compute.Expression.expr/1` read it from code. Both go through
  the same translation, and neither evaluates anything.
  """

  alias ExArrow.Compute.Expression
  alias ExArrow.Compute.Syntax.{Name, Translator}

  @doc """
  Parses an expression from text that need not be trusted.

  No code is run and no atom is created. `^` is refused, as there is no variable to pin.

      iex> {:ok, expression} = ExArrow.Compute.Syntax.parse("total > 10")
      iex> ExArrow.Compute.Expression.to_string(expression)
      ~s[gt(field("total"), scalar(10))]

      iex> ExArrow.Compute.Syntax.parse("a && b")
      {:error, "&& is not part of the query language; use and"}
  """
  @spec parse(String.t()) :: {:ok, Expression.t()} | {:error, String.t()}
  def parse(text) do
    with {:ok, ast} <- read(text) do
      {:ok, %Expression{node: Translator.translate(ast, :text)}}
    end
  rescue
    error in ArgumentError -> {:error, error.message}
  end

  @doc false
  @spec to_expression(Macro.t(), Macro.Env.t()) :: Macro.t()
  def to_expression(ast, caller) do
    node = ast |> Translator.translate(caller) |> Macro.escape(unquote: true)
    quote do: %Expression{node: unquote(node)}
  rescue
    error in ArgumentError -> compile_error!(error.message, ast, caller)
  end

  @doc false
  @spec compile_error!(String.t(), Macro.t(), Macro.Env.t()) :: no_return()
  def compile_error!(message, ast, caller) do
    raise CompileError,
      file: caller.file,
      line: line(ast) || caller.line,
      description: "#{message}\n\n    #{Macro.to_string(ast)}\n"
  end

  defp line({_form, meta, _arguments}), do: meta[:line]
  defp line(_literal), do: nil

  defp read(text) do
    if is_binary(text) and String.valid?(text) do
      case quoted(text) do
        {:ok, ast} -> {:ok, ast}
        {:error, reason} -> {:error, "cannot parse the expression" <> explain(reason)}
      end
    else
      ExArrow.Error.expected("an expression as UTF-8 text", text)
    end
  end

  defp quoted(text) do
    Code.string_to_quoted(text, [static_atoms_encoder: &Name.encode/2] ++ quiet())
  rescue
    # The parser expects an atom where it words some of its errors, and meets a Name.
    _error -> {:error, :unworded}
  end

  if Version.match?(System.version(), ">= 1.16.0") do
    defp quiet, do: [emit_warnings: false]
  else
    # Earlier versions differ in what they call the option.
    defp quiet, do: [emit_warnings: false, warnings: false]
  end

  @hint ~s[; an example of the syntax: total > 10 and country in \["NZ", "AU"\]]

  defp explain(:unworded), do: @hint
  defp explain({_place, "syntax error before: ", ""}), do: ": it ends too early" <> @hint

  # The token is left out: for a name it is the parser's print of a Name.
  defp explain({place, "syntax error before: ", _token}),
    do: ": syntax error at column #{place[:column]}" <> @hint

  defp explain({_place, {before, rest}, token}), do: ": #{before}#{token}#{rest}"
  defp explain({_place, message, token}), do: ": #{message}#{token}"
end
