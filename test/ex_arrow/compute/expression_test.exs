defmodule ExArrow.Compute.ExpressionTest do
  use ExUnit.Case, async: true

  alias ExArrow.Compute.Expression, as: E
  alias ExArrow.Schema

  test "builders give the documented nodes" do
    {a, one} = {E.field(:a), E.scalar(1)}
    assert {a.node, one.node} == {{:field, "a"}, {:scalar, 1}}

    for op <- [:eq, :ne, :gt, :gte, :lt, :lte],
        do: assert(apply(E, op, [a, one]).node == {:call, op, [a.node, one.node]})

    assert E.and_(a, a).node == {:call, :and, [a.node, a.node]}
    assert E.or_(a, a).node == {:call, :or, [a.node, a.node]}
    assert E.not_(a).node == {:call, :not, [a.node]}
    assert E.expression?(a)
  end

  test "builders refuse what is not an expression or a value" do
    for {build, message} <- [
          {fn -> E.scalar(nil) end, ~r{is_null/1}},
          {fn -> E.eq(E.field("a"), nil) end, ~r{is_null/1}},
          {fn -> E.scalar(:open) end, ~r/:open/},
          {fn -> E.scalar(%{}) end, ~r/scalar/},
          {fn -> E.field(1) end, ~r/field/},
          {fn -> E.field([]) end, ~r/field/},
          {fn -> E.eq("a", "b") end, ~r{field/1}},
          {fn -> E.in_(E.field("a"), 1) end, ~r/list/},
          {fn -> E.in_(E.field("a"), [E.field("b")]) end, ~r/scalar/}
        ] do
      assert_raise ArgumentError, message, build
    end
  end

  test "validate/2 takes a schema or a map" do
    for schema <- [Schema.new(a: :int32), %{"a" => :int32}, %{a: :s32}] do
      assert {:ok, %E{}} = E.validate(E.gt(E.field("a"), 1.5), schema)
      assert {:error, unknown} = E.validate(E.field("b"), schema)
      assert unknown =~ "unknown field"
      assert {:error, mismatch} = E.validate(E.gt(E.field("a"), "1"), schema)
      assert mismatch =~ "type mismatch"
    end

    assert {:error, message} = E.validate(E.call(:frobnicate, [E.field("a")]), %{a: :int32})
    assert message =~ "frobnicate"
    assert {:error, _message} = E.validate(E.field("a"), :schema)
    assert {:error, _message} = E.validate({:eq, "a", 1}, %{a: :int32})
  end

  test "to_string/1 prints code that builds the same expression" do
    for expression <- [
          E.or_(E.is_null(E.field(["a", "b"])), E.lte(E.field("q\"\#{x}"), ~D[2026-01-01])),
          E.and_(E.starts_with(E.field("s"), String.duplicate("x", 5_000)), E.scalar(true)),
          E.in_(E.field("n"), Enum.to_list(65..122)),
          E.in_(E.field("n"), [nil, :nan, -1.5]),
          E.call(:and, [E.field("a"), E.field("b"), E.field("c")]),
          E.call(:if, [E.field("a"), E.call(:cast, [E.field("b"), {:decimal128, 9, 2}]), nil])
        ] do
      {rebuilt, _binding} =
        Code.eval_string("import #{inspect(E)}, except: [to_string: 1]\n#{expression}")

      assert rebuilt == expression
    end
  end

  test "a chain of 20,000 prints whole, and inspects short" do
    term = E.eq(E.field("x"), 1)
    chain = Enum.reduce(1..20_000, term, &E.or_(&2, E.eq(E.field("x"), &1)))
    terms = Enum.map_join(1..20_000, &~s|, eq(field("x"), scalar(#{&1})))|)
    assert E.to_string(chain) == String.duplicate("or_(", 20_000) <> E.to_string(term) <> terms
    assert byte_size(inspect(chain)) < 5_000
  end
end
