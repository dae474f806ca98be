defmodule ExArrow.Sources.TiffTest do
  use ExUnit.Case, async: true

  import ExArrow.Test.Source

  alias ExArrow.{Dataset, Query}
  alias ExArrow.Test.Scan

  @moduletag :tmp_dir

  # Each raster has a Parquet file beside it, with the values and coordinates that GDAL reads.
  setup_all do
    dir =
      fixtures(~S"""
      import warnings
      import numpy as np, pyarrow as pa, pyarrow.parquet as pq, rasterio
      from rasterio.transform import Affine

      warnings.simplefilter("ignore")
      random = np.random.default_rng(5)
      TILES = dict(tiled=True, blockxsize=16, blockysize=16)
      os.mkdir("good")

      def save(name, dtype="uint8", count=1, size=(37, 41), most=100, finish=None,
               transform=Affine(0.25, 0, 100, 0, -0.5, 50), **options):
          pixels = (random.random((count, *size)) * most - (0 if dtype[0] == "u" else 50)).astype(dtype)
          if "nodata" in options:
              pixels[:, ::3, ::5] = options["nodata"]
          with rasterio.open(name + ".tif", "w", driver="GTiff", height=size[0], width=size[1],
                             count=count, dtype=dtype, transform=transform, **options) as out:
              if options.get("sparse_ok"):
                  out.write(pixels[:, :16, :16], window=((16, 32), (16, 32)))
              else:
                  out.write(pixels)
              if finish:
                  finish(out)
          if dtype == "complex64":
              return
          with rasterio.open(name + ".tif") as raster:
              rows, columns = np.divmod(np.arange(size[0] * size[1]), size[1])
              table = dict(zip("xy", raster.transform * (columns + 0.5, rows + 0.5)))
              for band, values in enumerate(raster.read(masked="nodata" in options), 1):
                  table[f"band{band}"] = pa.array(values.ravel())
          pq.write_table(pa.table(table), name + ".parquet")

      for dtype in "uint8 int8 uint16 int16 uint32 int32 uint64 int64 float32 float64".split():
          save(f"good/{dtype}", dtype, 2, nodata=7)
      for layout, blocks in [("strips", dict(blockysize=8)), ("tiles", TILES)]:
          for interleave in ["pixel", "band"]:
              for order in ["little", "big"]:
                  for dtype, compress, predictor in [("int16", "none", 1), ("uint16", "lzw", 2),
                          ("float32", "deflate", 3), ("float64", "zstd", 3), ("float32", "lzw", 2),
                          ("uint8", "packbits", 1)]:
                      save(f"good/{layout}-{interleave}-{order}-{dtype}-{compress}", dtype, 3, **blocks,
                           interleave=interleave, endianness=order, compress=compress, predictor=predictor)
      save("good/bigtiff", "int32", bigtiff="yes", compress="deflate", **TILES)
      save("good/bigtiff-big", bigtiff="yes", endianness="big", photometric="miniswhite", compress="lzw")
      save("good/south-up", transform=Affine(2, 0, -10, 0, 2, -20))
      save("good/rotated", transform=Affine(2, 0.5, -10, 0.25, -2, 20), **TILES)
      save("good/no-grid", transform=None)
      save("good/points", crs="EPSG:4326", finish=lambda out: out.update_tags(AREA_OR_POINT="Point"))
      save("good/nan", "float32", nodata=float("nan"))
      save("good/least", "float32", nodata=float(np.finfo("float32").min))
      save("good/negative", "float64", nodata=-9999.9)
      save("good/palette", compress="lzw", photometric="palette",
           finish=lambda out: out.write_colormap(1, {0: (1, 2, 3)}))
      save("good/rgb-and-more", count=5, photometric="rgb", compress="deflate")
      save("good/overviews", compress="deflate", finish=lambda out: out.build_overviews([2]), **TILES)
      save("good/sparse", "int16", nodata=-1, sparse_ok=True, **TILES)
      save("good/sparse-zero", sparse_ok=True, **TILES)
      for bits in [1, 2, 4]:
          save(f"good/bits-{bits}", most=2**bits, nbits=bits, compress="deflate", **TILES)
      save("good/bits-plain", most=2, nbits=1)
      save("large", "int16", 2, (700, 500), compress="deflate", tiled=True, blockxsize=64, blockysize=64)
      save("jpeg", compress="jpeg")
      save("complex", "complex64")
      """)

    %{dir: dir}
  end

  test "every layout has the types, values and coordinates that GDAL gives", %{dir: dir} do
    paths = Path.wildcard(Path.join(dir, "good/*.tif"))
    assert length(paths) == 76

    differs = fn path ->
      expected = Path.rootname(path) <> ".parquet"

      Scan.error(path) || Scan.types(path) != Scan.types(expected) ||
        read(path) !== read(expected)
    end

    assert for(path <- paths, fault <- [differs.(path)], fault, do: {path, fault}) == []
  end

  test "a raster of many stripes comes in order, and dim has no row count", %{dir: dir} do
    path = Path.join(dir, "large.tif")
    assert read(path) === read(Path.join(dir, "large.parquet"))
    assert path |> Dataset.open!() |> Query.from() |> Query.dim() == {nil, 4}
  end

  test "a window reads only its tiles", %{dir: dir} do
    window = {:and, [{:gt, "x", 150}, {:lt, "x", 160}, {:lt, "y", -280}, {:gt, "band1", 0}]}
    opts = [columns: ["band2", "x"], filter: window]
    path = Path.join(dir, "large.tif")
    result = Scan.measure!(path, opts)
    expected = Scan.run!(Path.join(dir, "large.parquet"), opts)

    assert [_ | _] = Scan.values(result, "band2")

    for name <- ["band2", "x"],
        do: assert(Scan.values(result, name) == Scan.values(expected, name))

    assert result.measurements.bytes_read < Scan.measure!(path).measurements.bytes_read / 2
  end

  test "what cannot be read is refused with the cause", %{dir: dir, tmp_dir: tmp} do
    assert Scan.error(Path.join(dir, "jpeg.tif")) =~ "gdal_translate"
    assert Scan.error(Path.join(dir, "complex.tif")) =~ "not supported"
    assert Scan.error(put(tmp, "a.tif", "text")) =~ "not a TIFF"
    assert Scan.error(Path.join(dir, "large.tif"), types: %{"x" => :int8}) =~ "does not apply"

    for name <- ["large.tif", "good/int16.tif"] do
      bytes = File.read!(Path.join(dir, name))
      path = put(tmp, "a.tif", binary_part(bytes, 0, div(byte_size(bytes), 2)))
      assert Scan.error(path) =~ "truncated"
    end
  end
end
