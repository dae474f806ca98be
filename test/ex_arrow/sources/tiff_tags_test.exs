defmodule ExArrow.Sources.TiffTagsTest do
  # The tags that change what a stored sample means: GDAL_NODATA and FillOrder.
  use ExUnit.Case, async: true

  import ExArrow.Test.Source

  alias ExArrow.Test.Scan

  # Each raster has a Parquet file beside it, with the first band as GDAL reads it.
  setup_all do
    dir =
      fixtures(~S"""
      import struct, warnings
      import numpy as np, pyarrow as pa, pyarrow.parquet as pq, rasterio

      warnings.simplefilter("ignore")
      random = np.random.default_rng(5)
      MOST = float(np.finfo("float32").max)
      REVERSED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))

      def save(name, pixels, edit=None, **options):
          with rasterio.open(name + ".tif", "w", driver="GTiff", height=pixels.shape[0],
                             width=pixels.shape[1], count=1, dtype=pixels.dtype, **options) as out:
              out.write(pixels, 1)
          if edit:
              edit(name + ".tif")
          with rasterio.open(name + ".tif") as raster:
              band = raster.read(1, masked=True)
          assert (band.data == pixels).all()
          pq.write_table(pa.table({"band1": pa.array(band.ravel())}), name + ".parquet")

      # GDAL reads FillOrder=2 but does not write it.
      def reverse_bits(path):
          data = bytearray(open(path, "rb").read())
          with rasterio.open(path) as raster:
              for (row, column), _ in raster.block_windows(1):
                  start, size = (int(raster.get_tag_item(f"BLOCK_{item}_{column}_{row}", "TIFF", 1))
                                 for item in ["OFFSET", "SIZE"])
                  data[start : start + size] = data[start : start + size].translate(REVERSED)
          order = "<" if data[:2] == b"II" else ">"
          (directory,) = struct.unpack_from(order + "I", data, 4)
          (count,) = struct.unpack_from(order + "H", data, directory)
          entries = [data[directory + 2 + 12 * n :][:12] for n in range(count)]
          entries.append(struct.pack(order + "HHIHH", 266, 3, 1, 2, 0))
          entries.sort(key=lambda entry: struct.unpack_from(order + "H", entry))
          data += bytes(len(data) % 2)
          struct.pack_into(order + "I", data, 4, len(data))
          data += struct.pack(order + "H", len(entries)) + b"".join(entries) + bytes(4)
          open(path, "wb").write(data)

      for name, dtype, nodata, stored in [
          ("near-least", "float32", -3.4028230607370965e38, -3.4028230607370965e38),
          ("near-most", "float32", 3.4028230607370965e38, 3.4028230607370965e38),
          ("seven-digits", "float32", -3.402823e38, -3.402823e38),
          ("six-digits", "float32", -3.40282e38, -3.40282e38),
          ("rounded-least", "float32", -3.40282e38, -MOST),
          ("two-digits", "float32", -3.4e38, -MOST),
          ("least-as-double", "float64", -3.4028235e38, -MOST),
          ("least-double", "float64", -1.797693e308, -np.finfo("float64").max),
          ("double", "float64", -3.4028230607370965e38, -3.4028230607370965e38),
      ]:
          save(name, np.array([[1.5, stored], [stored, -2.5]], dtype), nodata=nodata)

      for name, dtype, most, options in [
          ("one-bit", "uint8", 2, dict(nbits=1)),
          ("four-bits", "uint8", 16, dict(nbits=4, compress="packbits")),
          ("bytes", "uint8", 256, dict(blockysize=8)),
          ("big-endian", "uint16", 60_000, dict(endianness="big")),
          ("tiles", "float32", 100, dict(tiled=True, blockxsize=16, blockysize=16)),
          ("lzw", "uint16", 60_000, dict(compress="lzw", predictor=2)),
          ("deflate", "uint8", 256, dict(compress="deflate")),
      ]:
          save(name, (random.random((19, 21)) * most).astype(dtype), reverse_bits, **options)
      """)

    %{band: &Scan.column(Path.join(dir, &1), "band1")}
  end

  for name <-
        ~w(near-least near-most seven-digits six-digits rounded-least two-digits least-as-double least-double double) do
    test "a nodata value near the limit of a float is nil: #{name}", %{band: band} do
      assert band.("#{unquote(name)}.parquet") === [1.5, nil, nil, -2.5]
      assert band.("#{unquote(name)}.tif") === [1.5, nil, nil, -2.5]
    end
  end

  for name <- ~w(one-bit four-bits bytes big-endian tiles lzw deflate) do
    test "FillOrder=2 gives the pixels that GDAL gives: #{name}", %{band: band} do
      assert band.("#{unquote(name)}.tif") === band.("#{unquote(name)}.parquet")
    end
  end
end
