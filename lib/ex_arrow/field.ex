defmodule ExArrow.Field do
  @moduledoc """
  One column of an `ExArrow.Schema`.

  A type says what the values are, not how they are stored: view, large and dictionary
  strings are all `:utf8`.
  """
  @enforce_keys [:name, :type]
  defstruct [:name, :type, nullable: true]

  @type t :: %__MODULE__{name: String.t(), type: type(), nullable: boolean()}

  @typedoc "Wherever a column is named, an atom stands for the string."
  @type name :: String.t() | atom()

  @type unit :: :second | :millisecond | :microsecond | :nanosecond

  @type type ::
          :null
          | :boolean
          | :int8
          | :int16
          | :int32
          | :int64
          | :uint8
          | :uint16
          | :uint32
          | :uint64
          | :float16
          | :float32
          | :float64
          | :utf8
          | :binary
          | :date32
          | :date64
          | {:timestamp, unit(), zone :: String.t() | nil}
          | {:time32 | :time64 | :duration, unit()}
          | {:interval, :year_month | :day_time | :month_day_nano}
          | {:decimal128 | :decimal256, precision :: pos_integer(), scale :: integer()}
          | {:fixed_size_binary, non_neg_integer()}
          | {:list, type()}
          | {:fixed_size_list, type(), non_neg_integer()}
          | {:struct, [{String.t(), type()}]}
          | {:map, key :: type(), value :: type()}

  @typedoc """
  A type as it may be given: also a short name (`:s8` to `:s64`, `:u8` to `:u64`, `:f32`, `:f64`,
  `:bool`), or any simple type's name as a string. `:timestamp_seconds`, `:timestamp_millis`,
  `:timestamp_micros` and `:timestamp_nanos` are timestamps without a zone, and `:duration_` has the
  same four endings. `:large_utf8` is `:utf8`, and `:large_binary` is `:binary`.
  """
  @type type_spec :: type() | atom() | String.t() | tuple()
end
