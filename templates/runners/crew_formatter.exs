defmodule CrewFormatter do
  @moduledoc "Has ExUnit write each test's result to the file that CREW_REPORT names, a line of JSON each."
  use GenServer

  @impl true
  def init(_options) do
    write(~s({"event": "start", "runner": "mix test"}))
    {:ok, true}
  end

  @impl true
  def handle_cast({:test_finished, test}, is_complete) do
    name = quoted("#{inspect(test.module)} #{test.name}")
    file = quoted(Path.relative_to(test.tags.file, root()))
    {status, reason} = result(test.state)

    write(
      ~s({"event": "case", "name": #{name}, "function": #{name}, "file": #{file}, ) <>
        ~s("status": "#{status}", "reason": #{quoted(reason)}})
    )

    {:noreply, is_complete}
  end

  def handle_cast(:max_failures_reached, _is_complete), do: {:noreply, false}

  def handle_cast({:suite_finished, _times}, is_complete) do
    write(~s({"event": "end", "is_complete": #{is_complete}}))
    {:noreply, is_complete}
  end

  def handle_cast(_event, is_complete), do: {:noreply, is_complete}

  defp result(nil), do: {"passed", ""}
  defp result({:failed, [{:error, %kind{}, _stack} | _]}), do: {"failed", inspect(kind)}
  defp result({state, _details}) when state in [:skipped, :excluded], do: {"skipped", ""}
  defp result(_failure), do: {"failed", ""}

  defp root, do: Path.expand("../..", __DIR__)

  defp quoted(text) do
    escaped = String.replace(text, ["\\", "\""], &("\\" <> &1))
    "\"" <> String.replace(escaped, ~r/[[:cntrl:]]/, " ") <> "\""
  end

  defp write(line), do: File.write!(System.fetch_env!("CREW_REPORT"), line <> "\n", [:append])
end
