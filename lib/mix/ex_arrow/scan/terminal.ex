defmodule Mix.ExArrow.Scan.Terminal do
  @moduledoc false
  # What the task knows of the terminal, and how it keeps a file's text from commanding it.

  # Controls, line separators, and the marks that reorder the text around them.
  defguardp is_control(char)
            when char < 0x20 or char in 0x7F..0x9F or char in 0x2028..0x202E or
                   char in 0x2066..0x2069

  @doc "Spells out control characters, and bytes that are not UTF-8."
  @spec escape(binary()) :: String.t()
  def escape(text), do: escape(text, "")

  @doc "The columns of a device, or `:infinity` if it is not a terminal."
  @spec width(:io.device()) :: pos_integer() | :infinity
  def width(device \\ :standard_io) do
    case :io.columns(device) do
      {:ok, columns} -> columns
      {:error, _reason} -> :infinity
    end
  end

  defp escape(<<>>, done), do: done

  defp escape(<<char::utf8, rest::binary>>, done) when is_control(char),
    do: escape(rest, done <> "\\u" <> hex(char, 4))

  defp escape(<<char::utf8, rest::binary>>, done), do: escape(rest, done <> <<char::utf8>>)
  defp escape(<<byte, rest::binary>>, done), do: escape(rest, done <> "\\x" <> hex(byte, 2))

  defp hex(number, digits), do: number |> Integer.to_string(16) |> String.pad_leading(digits, "0")
end
