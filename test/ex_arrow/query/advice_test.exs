defmodule ExArrow.Query.AdviceTest do
  use ExUnit.Case, async: true

  alias ExArrow.Compute.Syntax

  # The message for an expression in code, where `variable` is the only variable.
  defp in_code(text) do
    code = """
    require ExArrow.Compute.Expression
    fn variable -> {variable, ExArrow.Compute.Expression.expr(#{text})} end
    """

    error = assert_raise CompileError, fn -> Code.eval_string(code) end
    error.description |> String.split("\n\n") |> hd()
  end

  defp in_text(text) do
    assert {:error, message} = Syntax.parse(text)
    message
  end

  test "a slip in a function's name gets the name" do
    for {typed, meant} <- [
          summ: "sum",
          maen: "mean",
          lenght: "length",
          coalese: "coalesce",
          medien: "median",
          startswith: "starts_with",
          dayOfWeek: "day_of_week",
          is_nil?: "is_nil"
        ] do
      assert in_text("#{typed}(a)") =~ "did you mean #{meant}?"
    end
  end

  test "another function gets no name that merely looks like it" do
    for name <- ~w(strftime strptime sin ltrim log2 log10 mad mode cumprod roll_median split) do
      refute in_text("#{name}(a)") =~ "did you mean"
    end

    assert in_text(~S|strftime(t, "%Y")|) =~ "year(x)"
  end

  test "nor does another option" do
    {:ok, batch} = ExArrow.RecordBatch.from_map(%{x: [1]})
    assert {:error, message} = ExArrow.Compute.sort(batch, "x", descending: true)
    refute message =~ "did you mean"
  end

  test "code that names a column is not told to add ^" do
    for text <- [
          "URI.parse(url)",
          "url |> URI.parse()",
          "URI.parse(Url)",
          ~S|URI.parse(col("the url"))|,
          "Date.add(day, variable)",
          "URI.parse(meta.url).host",
          "String.upcase(name)",
          ":math.sin(x)",
          "tags[0]",
          "slugify(title)",
          "variable.(title)",
          ~S|"id-#{id}"|,
          ~S|~r/#{id}/|
        ] do
      message = in_code(text)
      refute message =~ "^"
      assert message =~ "ExArrow.rows/2"
    end

    refute in_code("%{a: 1}") =~ "^"
  end

  test "code that names none is" do
    for text <- [
          "Date.utc_today()",
          "URI.parse(variable)",
          "variable |> Date.add(-7)",
          "variable[:since]",
          ":math.pi()",
          "threshold(1)",
          ~S|"id-#{variable}"|,
          ~S|~r/#{variable}/|
        ] do
      assert in_code(text) =~ "put ^ before"
    end
  end

  test "text, which has no ^, never is" do
    for text <- ["Date.utc_today()", "threshold(1)", ~S|"id-#{id}"|, "~c(a)", "%{a: 1}"],
        do: refute(in_text(text) =~ "^")
  end

  test "a module's function is not taken for the aggregate of the same name" do
    assert in_code("String.upcase(name)") =~ "use upcase("
    refute in_code("List.first(tags)") =~ "use first("
    refute in_code("Enum.count(tags)") =~ "use count("
  end
end
