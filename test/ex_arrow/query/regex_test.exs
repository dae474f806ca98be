defmodule ExArrow.Query.RegexTest do
  use ExArrow.Test.Query.Case, async: true

  require ExArrow.Compute.Expression, as: E

  alias ExArrow.Compute
  alias ExArrow.Compute.Syntax
  alias ExArrow.Test.{Samples, Scan}

  @texts ["a1b22", "", "none", ~S"\d+", "Ada Lovelace", "naïve 7", "a.b\nc", nil]

  defp texts, do: table(s: @texts)
  defp each(fun), do: Enum.map(@texts, &if(&1, do: fun.(&1)))

  describe "the node" do
    test "is the same from code, text, a pin and the builders" do
      {s, regex} = {E.field("s"), ~r/a.\d/siu}
      node = {:call, :contains, [{:field, "s"}, {:regex, ~S"(?is)a.\d"}]}

      for expression <- [
            E.expr(contains(s, ~r/a.\d/siu)),
            E.expr(contains(s, ^regex)),
            elem(Syntax.parse(~S"contains(s, ~r/a.\d/siu)"), 1),
            E.contains(s, regex),
            E.call(:contains, [s, regex])
          ] do
        assert expression.node == node
      end
    end

    test "prints as code that builds it" do
      for source <- [~S"\d+", "(?i)a", "a/b", "\#{2}", "a\nb", ~S("\\), ""] do
        expression = E.call(:replace, [E.field("s"), Regex.compile!(source), "x"])
        code = "import #{inspect(E)}, except: [to_string: 1]\n#{expression}"
        assert {^expression, _binding} = Code.eval_string(code)
      end

      assert inspect(E.expr(matches(s, ~r/\d+/))) =~ ~S"~r/\d+/"
    end

    test "refuses a modifier that it cannot honour" do
      assert {:error, "the regex modifier f " <> _} = Syntax.parse("matches(s, ~r/a/f)")

      for regex <- [~r/a/f, Regex.compile!("a", [:anchored])] do
        assert_raise ArgumentError, ~r/not supported/, fn -> E.expr(matches(s, ^regex)) end
      end
    end
  end

  test "replace takes a regex as a pattern" do
    assert values(table(s: ["a1b22"]), replace(s, ~r/\d+/, "#")) == ["a#b#"]

    for regex <- [~r/\d/, ~r/^a/i, ~r/\s+/, ~r/b.c/s, ~r/^c/m, ~r/ï|e/u, ~r/.+/Uu] do
      assert values(texts(), replace(s, ^regex, "_")) == each(&Regex.replace(regex, &1, "_"))
    end
  end

  test "the replacement names groups as in Regex.replace/3" do
    regex = ~r/([a-z])(\d+)(x)?/

    for to <- [~S"\2\1", ~S"\g{1}0", ~S"<\0>", ~S"\g{0}", ~S"[\3]", "$1", "${1}$$", ~S"\\1", ""] do
      assert {to, values(texts(), replace(s, ^regex, ^to))} ==
               {to, each(&Regex.replace(regex, &1, to))}
    end
  end

  test "the replacement may be a column" do
    q = table(s: ["a1", "b2", "c3"], to: ["#", nil, "$"])
    assert values(q, replace(s, ~r/\d/, to)) == ["a#", nil, "c$"]
  end

  test "contains takes a regex as a pattern" do
    assert values(table(s: ["a1b22"]), contains(s, ~r/\d+/)) == [true]

    for regex <- [~r/\d+/, ~r/^ADA/i, ~r/^$/, ~r/b.c/s] do
      assert values(texts(), contains(s, ^regex)) == each(&(&1 =~ regex))
      assert values(texts(), matches(s, ^regex)) == each(&(&1 =~ regex))
    end
  end

  test "so does a scan's filter" do
    ids = for id <- 0..599, Samples.event(id)["name"] in ["n1", "n2"], do: id
    assert Scan.column(Samples.path("events"), "id", E.expr(contains(name, ~r/N[12]/i))) == ids
  end

  test "a string stays plain text" do
    assert values(texts(), contains(s, ~S"\d+")) == each(&(&1 == ~S"\d+"))

    assert values(texts(), replace(s, ~S"\d+", ~S"\0")) ==
             each(&String.replace(&1, ~S"\d+", ~S"\0"))
  end

  test "anywhere else in a query, a regex is an error" do
    for text <- [
          "s == ~r/a/",
          "~r/a/ != s",
          ~S|s in ["b", ~r/a/]|,
          "starts_with(s, ~r/a/)",
          "ends_with(s, ~r/a/)",
          "s <> ~r/a/",
          "if(is_nil(s), do: ~r/a/, else: s)",
          "coalesce(s, ~r/a/)",
          "upcase(~r/a/)",
          "cast(~r/a/, :utf8)",
          "contains(~r/a/, s)",
          "matches(~r/a/, ~r/a/)",
          ~S|replace(s, "a", ~r/b/)|,
          "max(~r/a/)",
          "~r/a/"
        ] do
      assert {:ok, expression} = Syntax.parse(text)
      assert_raise ArgumentError, ~r/regex/i, fn -> Query.mutate(texts(), x: ^expression) end
    end

    assert_raise ArgumentError, ~r/regex/i, fn -> Query.filter(texts(), s: ~r/a/) end
  end

  test "so it is in the other builders, and in a tuple filter" do
    for build <- [&E.eq(&1, ~r/a/), &E.starts_with(&1, ~r/a/), &E.in_(&1, [~r/a/])] do
      assert_raise ArgumentError, ~r/matches, contains or replace/, fn -> build.(E.field("s")) end
    end

    assert {:error, message} = Compute.filter(Query.collect(texts()), {:eq, "s", ~r/a/})
    assert message =~ "matches, contains or replace"
    assert {:error, "in needs a list" <> _} = Syntax.parse("s in ~r/a/")
  end
end
