"""Seeded traffic. Ids hold a stamp that is replaced on each use, so one load can be sent many times over."""

from __future__ import annotations

import gzip
import itertools
import json
import random
import secrets
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support import otlp
from tests.support.spans import agent, asks, chat, says, shown, span, tool, user
from tracegrade.ingest.otlp.spans import Span

_STAMP = b"@stamp@@"
_TOOLS = ("lookup_order", "search_policy", "check_stock", "get_customer", "track_parcel", "quote_refund")
_WORDS = (  # noqa: SIM905
    "the a of to and in for on with is was are has will can not it this that your our from by at after before if "
    "order refund parcel invoice customer account delivery warehouse carrier address payment card balance policy "
    "warranty return exchange discount receipt item stock supplier shipped delayed cancelled confirmed pending "
    "approved damaged missing replaced charged credited updated arrived tracking please thanks today tomorrow week "
    "blue large wireless leather kitchen garden laptop jacket lamp cable eligible available standard express label "
    "support ticket reference number status estimate depot customs signature renewal billing plan credit voucher"
).split()
_WEIGHTS = [1 / (rank + 8) for rank in range(len(_WORDS))]
_INSTRUCTIONS = json.dumps([{"type": "text", "content": "You are a shop's support agent. Answer from tool results."}])


class Request(NamedTuple):
    signal: str
    body: bytes
    spans: int


def stamped(load: Sequence[Request]) -> list[Request]:
    """Return the load under new trace and session ids."""
    stamp = secrets.token_hex(4).encode()
    return [each._replace(body=each.body.replace(_STAMP, stamp)) for each in load]


def packed(traces: Iterable[list[Span]], spans_a_request: int = 512) -> list[Request]:
    spans = [each for trace in traces for each in trace]
    batches = (spans[start : start + spans_a_request] for start in range(0, len(spans), spans_a_request))
    return [Request("traces", otlp.traces(batch), len(batch)) for batch in batches]


def agent_traces(
    count: int, *, result_words: int = 72, calls: int = 3, turns: int = 1, resend: bool = True
) -> Iterator[list[Span]]:
    """By default 8 spans and 12 KB. The answers' numbers are invented, so `grounding` takes its slower path."""
    rng = random.Random(1)
    history: list[object] = []
    for number in range(count):
        if number % turns == 0 or not resend:
            history = []
        history.append(user(prose(rng, 45)))
        session = {"gen_ai.conversation.id": f"{_STAMP.decode()}-{number // turns}"}
        common = {**session, "gen_ai.system_instructions": _INSTRUCTIONS, "gen_ai.request.model": "model-1"}
        spans = []
        for step in range(calls):
            name, call_id = rng.choice(_TOOLS), f"call-{number}-{step}"
            args = {"id": f"A-{rng.randrange(10**6):06}", "query": prose(rng, 4)}
            result = {"status": "ok", "amount": rng.randrange(50_000) / 100, "detail": prose(rng, result_words)}
            request = asks((call_id, name, args))
            # A very long run trims its context, or its trace would grow with the square of its length.
            sent = history if calls < 10 else [history[0], *history[1:][-4:]]
            spans.append(chat(2 + 2 * step, 1, sent, request, tokens=(400, 40), attributes=common))
            spans.append(tool(3 + 2 * step, 1, name, args, result, call_id=call_id))
            history += [request, shown(call_id, result)]
        answer = says(prose(rng, 100))
        sent = history if calls < 10 else [history[0], *history[-4:]]
        spans.append(chat(2 + 2 * calls, 1, sent, answer, tokens=(700, 150), attributes=common))
        said = {
            "gen_ai.input.messages": json.dumps([history[-1 - 2 * calls]]),
            "gen_ai.output.messages": json.dumps([answer]),
        }
        spans.append(agent(1, until=4 + 2 * calls, attributes={**session, **said}))
        history.append(answer)
        yield _in_own_trace(rng, spans, number * 200)


def heavy_turns(turns: int, conversations: int, kilobytes: int) -> Iterator[list[Span]]:
    """Interleaved conversations, whose every turn has one large result and an answer with an invented total."""
    rng = random.Random(3)
    for number in range(turns * conversations):
        session = {"gen_ai.conversation.id": f"{_STAMP.decode()}-{number % conversations}"}
        result, request = _large_result(rng, number % 5, kilobytes), asks(("call", "read", {"page": number}))
        asked, answer = [user(f"Sum page {number}.")], says(f"The total of order B-77{number:04} is $9,120,234.17.")
        spans = [
            chat(2, 1, asked, request, attributes=session),
            tool(3, 1, "read", {"page": number}, result, call_id="call"),
            chat(4, 1, [*asked, request, shown("call", result)], answer, attributes=session),
            agent(1, until=6, attributes=session),
        ]
        yield _in_own_trace(rng, spans, number * 200)


def _large_result(rng: random.Random, kind: int, kilobytes: int) -> object:
    """JSON rows, CSV, a log, source code or prose."""
    rows = [(f"A-{rng.randrange(10**7):07}", rng.randrange(10**6) / 100) for _ in range(kilobytes * 15)]
    if kind == 0:
        return [{"id": key, "amount": amount, "note": "left at the depot"} for key, amount in rows]
    if kind == 4:
        return prose(rng, kilobytes * 140)
    line = (
        "{},2025-03-14,{},left at the depot,standard parcel,paid",
        "2025-03-14T09:30:00Z INFO GET /orders/{} took {}ms",
        '    orders.append(Order(key="{}", amount=Decimal({})))',
    )[kind - 1]
    return "\n".join(line.format(*row) for row in rows)


def ordinary_traces(count: int) -> Iterator[list[Span]]:
    """A web request and seven queries."""
    rng = random.Random(2)
    query = {"db.system.name": "postgresql", "db.query.text": "SELECT * FROM orders WHERE id = $1", "server.port": 5432}
    served = {"http.request.method": "GET", "http.route": "/orders/{id}", "http.response.status_code": 200}
    for number in range(count):
        spans = [span(child, 1, "SELECT orders", attributes=query) for child in range(2, 9)]
        yield _in_own_trace(rng, [*spans, span(1, None, "GET /orders/{id}", until=10, attributes=served)], number)


def recorded(folder: Path) -> list[Request]:
    """One load of all `*.traces.pb` and `*.logs.pb` under a folder, whose every subfolder is a conversation."""
    merged = {"traces": ExportTraceServiceRequest(), "logs": ExportLogsServiceRequest()}
    for path in sorted(folder.rglob("*.pb")):
        signal = path.suffixes[0][1:]
        request = type(merged[signal]).FromString(path.read_bytes())
        for item in _items(request):
            item.trace_id = item.trace_id and item.trace_id[:8] + _STAMP
            for pair in item.attributes:
                if pair.value.string_value and (
                    "session" in pair.key or "conversation" in pair.key or "thread_id" in pair.key
                ):
                    pair.value.string_value += f"{_STAMP.decode()}{path.parent}"
        merged[signal].MergeFrom(request)
    spans = sum(1 for _ in _items(merged["traces"]))
    return [Request(signal, each.SerializeToString(), spans * (signal == "traces")) for signal, each in merged.items()]


def real_runs(folder: Path, runs_a_set: int = 40) -> Iterator[list[Span]]:
    """A sample of each `*.jsonl.gz` in a folder, in the form that `benchmarks.learned` describes, a trace to a turn."""
    rng, number = random.Random(4), itertools.count()
    for path in sorted(folder.glob("*.jsonl.gz")):
        with gzip.open(path, "rt", encoding="utf-8") as lines:
            runs = [run for run in map(json.loads, lines) if "turns" in run]
        for run in rng.sample(runs, min(runs_a_set, len(runs))):
            for spans in _run_traces(run, f"{_STAMP.decode()}-{next(number)}", path.name.partition(".")[0]):
                yield _in_own_trace(rng, spans, next(number) * 200)


def _run_traces(run: dict, session: str, name: str) -> Iterator[list[Span]]:
    common = {
        "gen_ai.conversation.id": session,
        "gen_ai.system_instructions": run.get("system") and [{"type": "text", "content": run["system"]}],
        "gen_ai.tool.definitions": [{"type": "function", **each} for each in run.get("tools") or ()] or None,
    }
    history: list[object] = []
    for turn in run["turns"]:
        history.append(user(turn["user"]))
        spans = []
        for step, call in enumerate(turn["tool_calls"]):
            call_id, at = f"call-{len(history)}", 2 + 2 * step
            request, failed = asks((call_id, call["name"], call["args"])), bool(call.get("error"))
            spans.append(chat(at, 1, history, request, attributes=common))
            spans.append(tool(at + 1, 1, call["name"], call["args"], call["result"], call_id=call_id, failed=failed))
            history += [request, shown(call_id, call["result"])]
        spans.append(chat(len(spans) + 2, 1, history, says(turn["response"]), attributes=common))
        history.append(says(turn["response"]))
        yield [*spans, agent(1, name=name, until=len(spans) + 3, attributes={"gen_ai.conversation.id": session})]


def _items(request: ExportTraceServiceRequest | ExportLogsServiceRequest) -> Iterator:
    if isinstance(request, ExportTraceServiceRequest):
        return (each for group in request.resource_spans for scope in group.scope_spans for each in scope.spans)
    return (each for group in request.resource_logs for scope in group.scope_logs for each in scope.log_records)


def _in_own_trace(rng: random.Random, spans: list[Span], later: int) -> list[Span]:
    trace_id = (rng.randbytes(8) + _STAMP).hex()
    moved = otlp.in_trace("", spans, later=later, service_version="1.0.0")
    return [replace(each, trace_id=trace_id) for each in moved]


def prose(rng: random.Random, words: int) -> str:
    tokens = rng.choices(_WORDS, _WEIGHTS, k=words)
    for _ in range(words // 15):
        tokens[rng.randrange(words)] = str(rng.randrange(10, 99_999))
    return " ".join(" ".join(tokens[at : at + 12]).capitalize() + "." for at in range(0, words, 12))
