defmodule ExArrow.Query.SyntaxTest do
  # Not async: one test counts the node's atoms.
  use ExUnit.Case

  require ExArrow.Compute.Expression, as: E
  alias ExArrow.Compute.Syntax

  doctest Syntax

  @limit 7

  defp compile(text) do
    code = "require ExArrow.Compute.Expression\nExArrow.Compute.Expression.expr((#{text}))"
    code |> Code.eval_string([], file: "query.exs") |> elem(0)
  end

  test "call/2 takes operators, units, patterns and ranges as the language spells them" do
    [a, b] = [E.field("a"), E.field("b")]

    for op <- ~w(== != < <= > >= and or + - * / ** <>)a,
        do: assert(E.call(op, [a, b]) == compile("a #{op} b"))

    assert E.call(:-, [a]) == E.expr(-a)
    assert E.call(:date_trunc, [a, :month]) == E.expr(date_trunc(a, :month))
    assert E.call(:matches, [a, ~r/x/i]) == E.expr(matches(a, ~r/x/i))

    for members <- [[1, 2], 1..2, MapSet.new([1, 2])],
        do: assert(E.call(:in, [a, members]) == E.expr(a in [1, 2]))
  end

  test "code and text both give what the builders give" do
    [a, b, one] = [E.field("a"), E.field("b"), E.scalar(1)]

    for {text, expected} <- [
          {"a == 1 or b != 1", E.or_(E.eq(a, one), E.ne(b, one))},
          {"a < b and not (a >= 1)", E.and_(E.lt(a, b), E.not_(E.gte(a, one)))},
          {"is_nil(a)", E.is_null(a)},
          {"a > -1.5", E.gt(a, E.scalar(-1.5))},
          {"-a + +b", E.call(:add, [E.call(:negate, [a]), b])},
          {"a <= :neg_infinity", E.lte(a, E.scalar(:neg_infinity))},
          {"a not in [1, -2, nil]", E.not_(E.in_(a, [1, -2, nil]))},
          {"a in ~w(x y)", E.in_(a, ["x", "y"])},
          {"a in 1..7//3", E.in_(a, [1, 4, 7])},
          {"a |> abs() |> round(1)", E.call(:round, [E.call(:abs, [a]), one])},
          {"if(a, do: 1)", E.call(:if, [a, one, nil])},
          {"if a do nil else b end", E.call(:if, [a, nil, b])},
          {"cond do a -> 1; b -> a; true -> b end", E.call(:if, [a, one, b, a, b])},
          {"cond do a -> 1 end", E.call(:if, [a, one, nil])},
          {"coalesce([a, nil, 1])", E.call(:coalesce, [a, nil, one])},
          {"cast(a, {:decimal128, 9, 2})", E.call(:cast, [a, {:decimal128, 9, 2}])},
          {"date_trunc(a, :month)", E.call(:date_trunc, [a, "month"])},
          {~S"matches(a, ~r/x\d/iu)", E.call(:matches, [a, ~r/(?i)x\d/])},
          {~S|~s(a\n)|, E.scalar("a\n")},
          {"~D[2026-01-02]", E.scalar(~D[2026-01-02])},
          {"~T[01:02:03.004]", E.scalar(~T[01:02:03.004])},
          {"~N[2026-01-02 03:04:05]", E.scalar(~N[2026-01-02 03:04:05])},
          {"~U[2026-01-02 03:04:05Z]", E.scalar(~U[2026-01-02 03:04:05Z])},
          {~s|col("a.b")|, E.field("a.b")},
          {~s|col("a b").c."d e"|, E.field(["a b", "c", "d e"])},
          {"a.b", E.field(["a", "b"])},
          {"Total", E.field("Total")},
          {"naïve", E.field("naïve")},
          {"count", E.field("count")}
        ] do
      assert Syntax.parse(text) == {:ok, expected}
      assert compile(text) == expected
    end
  end

  test "code and text both name the fix for a mistake" do
    for {text, fix} <- [
          {"a == nil", "is_nil(x)"},
          {"nil != a", "not is_nil(x)"},
          {"a && b", "use and"},
          {"a || b", "use or"},
          {"!a", "use not"},
          {"a = 1", "use =="},
          {"a =~ b", "contains or matches"},
          {"summ(a)", "did you mean sum?"},
          {"starts_with?(a, b)", "did you mean starts_with?"},
          {"avg(a)", "use mean"},
          {"count()", "n()"},
          {"substring(a, 1)", "takes 3 arguments"},
          {"zzz(a)", "unknown function zzz/1"},
          {"if(a, 1, 2)", "if(condition, do: a, else: b)"},
          {"case a do 1 -> 2 end", "use cond"},
          {"String.upcase(a)", "use upcase("},
          {"a == :x", ~s(write x for a column or "x")},
          {"a == [1]", "only follow in"},
          {"a in b", "a list, a range or ^list"},
          {"a in 1.0..2.0", "x >= low"},
          {"a in 0..9_000_000//2", "at most"},
          {"col(a)", "col(^name)"},
          {"abs(a).b", "struct column"},
          {~S|"x#{a}"|, "<>"},
          {"~D[2026-02-30]", "2026-02-30"},
          {"~U[2026-01-01 00:00:00+01:00]", "not a UTC time"},
          {"%{a: 1}", "not part of the query language"}
        ] do
      assert {:error, message} = Syntax.parse(text)
      assert message =~ fix

      error = assert_raise CompileError, fn -> compile(text) end
      assert error.description =~ message
      assert {Path.basename(error.file), error.line} == {"query.exs", 2}
    end
  end

  test "a pin is a value or an expression, wherever one can stand" do
    {name, list, none, inner} = {"a b", [1, 2], nil, E.expr(x + 1)}

    assert E.expr(^inner * ^(1 + 1)) == E.expr((x + 1) * 2)
    assert E.expr(x == ^name) == E.expr(x == "a b")
    assert E.expr(col(^name).c) == E.field(["a b", "c"])
    assert E.expr(x not in ^list) == E.expr(x not in [1, 2])
    assert E.expr(x in ^MapSet.new(list)) == E.expr(x in [^hd(list), 2])
    assert E.expr(x in ^(1..7)) == E.expr(x in ^hd(list)..@limit)
    assert E.expr(if(x, do: ^none, else: 1)) == E.expr(if(x, do: nil, else: 1))
    assert E.expr(cast(x, ^:int8)) == E.expr(cast(x, :int8))
    assert E.expr(date_trunc(x, ^:day)) == E.expr(date_trunc(x, "day"))
    assert E.expr(matches(x, ^~r/a.b/s)) == E.expr(matches(x, ~r/(?s)a.b/))
  end

  test "a pin is evaluated once" do
    next = fn -> send(self(), :evaluated) && 1 end
    E.expr((x + ^next.()) in 1..5)
    assert_received :evaluated
    refute_received :evaluated
  end

  test "a pinned value that cannot be one is refused" do
    for {value, fix} <- [{nil, "is_nil"}, {[1], "only follow in"}, {self(), "expected a number"}] do
      error = assert_raise ArgumentError, fn -> E.expr(x == ^value) end
      assert error.message =~ fix
    end

    assert_raise ArgumentError, ~r/in needs a list/, fn -> E.expr(x in ^"abc") end
  end

  describe "parse/1" do
    @tag :tmp_dir
    test "runs no code", %{tmp_dir: dir} do
      touch = "File.touch!(#{inspect(Path.join(dir, "ran"))})"

      for text <- [touch, "^#{touch}", "x == \"\#{#{touch}}\"", "unquote(#{touch})", "@x"] do
        assert {:error, _message} = Syntax.parse(text)
      end

      assert File.ls!(dir) == []
    end

    test "creates no atoms" do
      parse_all = fn n ->
        for form <- ~w[x# X# :x# :"x#" x#(1) a.x# a."x#" cast(a,:x#) if(a,x#:\ 1) x#@ ~X#(a)] do
          Syntax.parse(String.replace(form, "#", "#{n}"))
        end

        Syntax.parse("~X#{for <<digit <- "#{n}">>, into: "", do: <<digit + 17>>}(a)")
      end

      parse_all.(0)
      before = :erlang.system_info(:atom_count)
      Enum.each(1..500, parse_all)
      assert :erlang.system_info(:atom_count) - before < 100
    end

    test "answers any text without raising or printing" do
      :rand.seed(:exsss, 1)

      tokens =
        ~w|a B 1 2.5 "s" 's' :x ( ) [ ] { } , . .. // in not and do end -> cond if else: do:
                  ^ & % ~D[ ~r/x/ fn - * < == col cast sum \\ ; #|

      tokens = ["|>", "|" | tokens]

      printed =
        ExUnit.CaptureIO.capture_io(:stderr, fn ->
          for _ <- 1..5_000 do
            parts =
              for _ <- 1..:rand.uniform(6), do: [Enum.random(tokens), Enum.random(["", " "])]

            result = Syntax.parse(IO.iodata_to_binary(parts))
            assert match?({:ok, %E{}}, result) or match?({:error, "" <> _}, result)
          end
        end)

      assert printed == ""
      assert {:error, "the expression is empty"} = Syntax.parse(" ")
      assert {:error, "expected an expression as UTF-8" <> _} = Syntax.parse(<<255>>)
    end

    test "takes a long chain, and refuses a short text that would grow without bound" do
      assert {:ok, _chain} = Syntax.parse(Enum.map_join(1..20_000, " or ", &"x == #{&1}"))

      nested = Enum.reduce(1..60, "x", fn _, inner -> "if(#{inner} in 1..2, do: 1)" end)
      assert {:error, "the left side of in is too large" <> _} = Syntax.parse(nested)
    end
  end
end
