defmodule ExArrow.Options.Location do
  @moduledoc false
  # Paths and `s3://` URLs. Errors and telemetry show them, so a string that holds a file's
  # contents or credentials is refused here, in words that do not repeat it.

  @type refusal :: :error | {:refused, reason :: String.t()}

  # The longest path and file name that Linux takes.
  @most_path_bytes 4096
  @most_name_bytes 255

  @contents "this has line breaks, tabs, JSON, raw bytes or a great length, as a file's contents " <>
              "do, so give the path of a file that holds them"
  @credentials "write s3://bucket/prefix, and give credentials in :storage"

  @doc "An `s3://` URL as it is, or else what `local/1` gives."
  @spec any(term()) :: {:ok, String.t()} | refusal()
  def any("s3://" <> rest = url) do
    [bucket | _key] = :binary.split(rest, "/")

    cond do
      not text?(url) -> {:refused, @contents}
      String.contains?(bucket, [":", "@"]) or signed?(url) -> {:refused, @credentials}
      true -> {:ok, url}
    end
  end

  def any(path), do: local(path)

  @doc "An absolute local path."
  @spec local(term()) :: {:ok, String.t()} | refusal()
  # An empty string would name the working directory, and a URL a directory inside it.
  def local(path) when is_binary(path) and path != "" do
    cond do
      not text?(path) -> {:refused, @contents}
      url?(path) -> {:refused, "this is another kind of URL"}
      true -> path |> Path.expand() |> unless_contents()
    end
  end

  def local(_other), do: :error

  defp unless_contents(path),
    do: if(contents?(path), do: {:refused, @contents}, else: {:ok, path})

  defp text?(path), do: byte_size(path) <= @most_path_bytes and String.valid?(path)

  # `Path.join/2` leaves one slash of the two.
  defp url?(path), do: path =~ ~r{\A([^/\n]*://|s3:/)}

  defp signed?(url),
    do: url =~ ~r/[?&][\w-]*(credential|signature|secret|token|access[_-]?key)[\w-]*=/i

  # What exists is a path, however odd its name. Only the part that does not is judged.
  defp contents?(path) do
    names = Path.split(path)

    case names |> Enum.reverse() |> Enum.drop_while(&name?/1) do
      [] -> false
      up_to_odd_name -> not File.exists?(up_to_odd_name |> Enum.reverse() |> Path.join())
    end
  end

  # Lines and tabs tell a table, and `":` tells JSON. A glob's `{a,b}` may be longer than a name.
  defp name?(name) do
    not String.contains?(name, ["\n", "\r", "\t", "\0", ~s(":)]) and
      (byte_size(name) <= @most_name_bytes or String.contains?(name, ["{", "}"]))
  end
end
