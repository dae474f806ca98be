defmodule Load.Files do
  @moduledoc "Far more files than descriptors, in time that grows as their number does."

  alias ExArrow.Dataset
  alias Load.{Data, Gauges}

  @directories 100
  @files_each 1000
  @rows 10
  @growth_bound 20

  @spec run(Data.t(), number()) :: [Load.Main.line()]
  def run(%{directory: directory}, scale) do
    each = round(@files_each * scale)
    [few, many] = for name <- ~w(few many), do: Path.join(directory, name)
    {few_ms, few_line} = measure(few, div(@directories, 10), each)
    {many_ms, many_line} = measure(many, @directories, each)
    growth = many_ms / few_ms

    [
      few_line,
      many_line,
      {"Time for 10 times the files", "#{Float.round(growth, 1)} times", "#{@growth_bound} times",
       growth <= @growth_bound}
    ]
  end

  defp measure(root, directories, each) do
    ids = Enum.flat_map(1..directories, &fill(root, &1, each))
    expected = Data.checksum(ids)
    ExArrow.clear_cache()

    {open_ms, dataset} = Gauges.timed(fn -> Dataset.open!(root) end)
    {scan_ms, checksum} = Gauges.timed(fn -> Data.checksum(Data.scanner(dataset), "id") end)

    {open_ms + scan_ms,
     {"**#{Gauges.count(directories * each)} files**, as hard links: open, and scan",
      "#{Gauges.ms(open_ms)}, #{Gauges.ms(scan_ms)}", "the right rows", checksum == expected}}
  end

  # Each directory has its own original, since a file system limits the links to one file.
  defp fill(root, number, each) do
    directory = Path.join(root, "part=#{1000 + number}")
    original = Path.join(directory, "1.parquet")
    ids = (number * @rows)..((number + 1) * @rows - 1)
    Data.write(original, ids)
    for n <- 2..each, do: File.ln!(original, Path.join(directory, "#{n}.parquet"))
    Enum.flat_map(1..each, fn _file -> ids end)
  end
end
