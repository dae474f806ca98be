defmodule Mix.Tasks.ExArrow.ScanCsvTest do
  use ExUnit.Case, async: true

  import ExUnit.CaptureIO

  alias ExArrow.Test.{Peers, Source}

  @moduletag :tmp_dir

  defp scan(argv), do: capture_io(fn -> Mix.Tasks.ExArrow.Scan.run(["--no-progress" | argv]) end)
  defp failure(argv), do: assert_raise(Mix.Error, fn -> scan(argv) end).message

  for {switches, content, notes} <- [
        {~w(--quote '), "id,note\n1,'a, b'\n", ["a, b"]},
        {~w(--no-quote), ~s(id,note\n1,"big\n2,12"\n), [~s("big), ~s(12")]},
        {~w(--escape \\), ~S(id,note) <> "\n" <> ~S(1,"say \"hi\", now") <> "\n",
         [~s(say "hi", now)]},
        {~w(--comment //), "id,note\n// made by hand\n1,a\n", ["a"]}
      ] do
    test "#{hd(switches)} reaches the reader", %{tmp_dir: dir} do
      input = Source.put(dir, "in.csv", unquote(content))
      scan([input, "--output", "#{dir}/out.parquet" | unquote(switches)])
      assert [{"id", _ids}, {"note", unquote(notes)}] = Peers.read!("#{dir}/out.parquet")
    end
  end

  test "--quote and --no-quote exclude each other", %{tmp_dir: dir} do
    assert failure([dir, "--quote", "'", "--no-quote"]) =~ "not both"
  end

  test "a formula needs --spreadsheet or --no-spreadsheet", %{tmp_dir: dir} do
    input = Peers.write!("#{dir}/in.parquet", [{"note", :utf8, ["=1+1"]}])

    scan([input, "--output", "#{dir}/escaped.csv", "--spreadsheet"])
    assert File.read!("#{dir}/escaped.csv") =~ ~s("'=1+1")

    scan([input, "--output", "#{dir}/kept.csv", "--no-spreadsheet"])
    assert File.read!("#{dir}/kept.csv") == ~s(note\n"=1+1"\n)

    assert failure([input, "--output", "#{dir}/refused.csv"]) =~ "spreadsheet"
  end

  test "a file's contents given as the path are not shown" do
    message = failure(["name,password\nada,hunter2\n"])
    assert message =~ "contents"
    refute message =~ "hunter2"
  end
end
