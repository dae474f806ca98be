defmodule ExArrow.ReadmeTest do
  use ExUnit.Case, async: true

  alias ExArrow.Test.{Markdown, Peers}

  @tag :tmp_dir
  test "the Elixir example gives each country's revenue, largest first", %{tmp_dir: dir} do
    for {year, countries, totals} <- [
          {2025, ["AU", "NZ"], [1000.0, 1.0]},
          {2026, ["NZ", "AU", "FJ", nil], [10.0, 7.5, 500.0, 500.0]},
          {2027, ["NZ", "AU", "NZ"], [2.5, 1.0, nil]}
        ] do
      File.mkdir_p!("#{dir}/year=#{year}")
      columns = [{"country", :utf8, countries}, {"total", :float64, totals}]
      Peers.write!("#{dir}/year=#{year}/part-0.parquet", columns)
    end

    {rows, _variables} =
      Markdown.run(Markdown.blocks("README.md", "elixir"), paths: %{"sales" => dir})

    assert rows == [
             %{"country" => "NZ", "revenue" => 12.5, "orders" => 3},
             %{"country" => "AU", "revenue" => 8.5, "orders" => 2}
           ]
  end

  test "the scripts that it names can be executed" do
    commands = Enum.join(Markdown.blocks("README.md", "sh"))
    assert [_ | _] = scripts = List.flatten(Regex.scan(~r/^script\/\S+/m, commands))
    assert Enum.reject(scripts, &System.find_executable(Path.expand(&1))) == []
  end

  test "the files that it links to exist" do
    links = Regex.scan(~r/\]\(([^):#]+)[)#]/, File.read!("README.md"), capture: :all_but_first)
    assert [_ | _] = files = List.flatten(links)
    assert Enum.reject(files, &File.exists?/1) == []
  end
end
