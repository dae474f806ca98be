defmodule Bench.Worker do
  @moduledoc "Answers the driver's requests. `harness/protocol.py` describes the frames."

  alias Bench.{Calls, Inputs, Queries, Result, Scans, Spills, TPCH, Writes}

  @task_modules [Scans, Queries, TPCH, Calls, Writes, Spills]

  @spec main([String.t()]) :: :ok
  def main([input_fd, output_fd]) do
    # A release loads its code at boot too, and no timed run should pay for it.
    for app <- [:ex_arrow, :ex_arrow_bench], module <- Application.spec(app, :modules) do
      Code.ensure_loaded!(module)
    end

    serve(File.open!("/dev/fd/#{input_fd}", [:read, :raw]), "/dev/fd/#{output_fd}")
  end

  defp serve(input, output_path) do
    with {:ok, <<"Q", size::64>>} <- :file.read(input, 9),
         {:ok, text} <- :file.read(input, size) do
      {:ok, tokens, _end} = text |> String.to_charlist() |> :erl_scan.string()
      {:ok, request} = :erl_parse.parse_term(tokens)

      # A new process for each request starts from the heap that any caller would have.
      {tag, payload} = fn -> answer(request, output_path) end |> Task.async() |> await()
      write_frame(output_path, tag, payload)
      serve(input, output_path)
    else
      :eof -> :ok
    end
  end

  defp await(task), do: Task.await(task, :infinity)

  defp answer(%{op: "reset"}, _output_path) do
    Inputs.forget()
    :ok = ExArrow.clear_cache()
    version = Application.spec(:ex_arrow, :vsn)
    {"R", "ExArrow #{version} on Elixir #{System.version()} and OTP #{System.otp_release()}"}
  end

  defp answer(request, output_path) do
    name = String.to_atom(request.task)
    module = Enum.find(@task_modules, &function_exported?(&1, name, 1))
    emit = &write_frame(output_path, "B", ExArrow.RecordBatch.to_ipc(&1))

    {nanoseconds, rows} =
      case request.op do
        "time" -> Result.time(fn -> apply(module, name, [request]) end)
        "send" -> {0, module |> apply(name, [request]) |> Result.emit(emit)}
      end

    {"D", <<nanoseconds::64, rows::64>>}
  catch
    kind, reason -> {"F", Exception.format(kind, reason, __STACKTRACE__)}
  end

  defp write_frame(path, tag, payload) do
    File.write!(path, [tag, <<byte_size(payload)::64>>, payload], [:raw])
  end
end
