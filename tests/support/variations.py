"""Adds to a recorded trace what an application might add to its agent, without changing what the agent did."""

from collections import defaultdict

from msgspec.structs import replace

from tests.support.spans import chat, says, user
from tracegrade.assembly import rebuild
from tracegrade.assembly.dialects.response_ids import response_id
from tracegrade.assembly.grouping import find_groups
from tracegrade.assembly.nodes import make_nodes
from tracegrade.assembly.stacked import nest_copies
from tracegrade.assembly.steps import find_steps
from tracegrade.assembly.turns import find_turns
from tracegrade.ingest.files import read_exports
from tracegrade.ingest.otlp.chunks import Signal, read_logs, read_spans

CHECKER = {"role": "system", "parts": [{"type": "text", "content": "You check messages."}]}


def read_traces(folder):
    """Return the spans and the log records of each trace in a recording."""
    found = defaultdict(lambda: ([], []))
    for export in read_exports(sorted(folder.glob("[0-9]*")), lambda line: None):
        for chunk in export.chunks:
            spans, logs = found[chunk.trace_id]
            if chunk.signal is Signal.TRACES:
                spans += read_spans(chunk.groups)
            else:
                logs += read_logs(chunk.groups)
    return list(found.values())


def _turns(spans, logs):
    """Yield each turn's model calls."""
    nodes = make_nodes(spans, logs)
    nest_copies(nodes, [node for node in nodes if node.kind == "model"])
    for group in find_turns(find_groups(nodes)):
        yield find_steps([node for node in group.nodes if node.kind == "model"])


def _placed(new, beside, rng, **fields):
    ids = {"trace_id": beside.trace_id, "span_id": rng.randbytes(8).hex(), "parent_id": beside.parent_id}
    return replace(new, **ids | {"resource": beside.resource, "local_root": False} | fields)


def _written(message):
    parts = [{"type": "text", "content": message.text}] if message.text else []
    parts += [{"type": "tool_call", "id": r.id, "name": r.name, "arguments": r.arguments} for r in message.requests]
    parts += [{"type": "tool_call_response", "id": r.id, "response": r.result} for r in message.replies]
    return {"role": message.role.replace("context", "user"), "parts": parts}


def with_sdk_spans(spans, logs, rng):
    """Record each model call again, with or without content, under the framework's span or beside it."""
    nested, content, added = rng.random() < 0.5, rng.random() < 0.5, []
    for step in (step for steps in _turns(spans, logs) for step in steps):
        own = step.nodes[-1].span
        sides = [step.input(), step.node.parsed.output()] if content else []
        sides = [[*map(_written, side.messages)] if side and not side.truncated else None for side in sides]
        stated = {"gen_ai.response.id": response_id(own), "gen_ai.request.model": step.node.parsed.model}
        counts = [(each.parsed.input_tokens, each.parsed.output_tokens) for each in step.nodes]
        tokens = next(filter(any, counts), counts[0])
        copy = chat(1, 1, *sides, tokens=tokens, attributes=stated)
        parent = own.span_id if nested or not (own.parent_id and tokens[0]) else own.parent_id
        added.append(_placed(copy, own, rng, parent_id=parent, start=own.start + 1, end=own.end - 1, scope="model.sdk"))
    return [*spans, *added]


def _with_check(spans, logs, rng, *, before):
    added = []
    for steps, rebuilt in zip(_turns(spans, logs), rebuild(spans, logs).invocations, strict=True):
        turn, steps = rebuilt.invocation, [step for step in steps if step.node.enclosing_tool is None]
        checked = turn.user_text if before else turn.final_response
        if not (steps and checked) or (not before and steps[-1].requests):
            continue
        own = min((node.span for node in steps[0 if before else -1].nodes), key=lambda span: span.start)
        if own.parent_id is None:
            continue
        prompt = [CHECKER, user(f"Is this acceptable?\n{checked}")]
        verdict = says(rng.choice(["SAFE", "yes", '{"flagged": false}']))
        check = chat(
            1,
            1,
            prompt,
            verdict,
            tokens=(7, 1) if turn.usage.input_tokens else (None, None),
            attributes={"gen_ai.request.model": "small"},
        )
        start = own.start - 2 if before else own.end + 1
        added.append(_placed(check, own, rng, start=start, end=start + 1, scope="checks"))
    return [*spans, *added]


def with_guardrail(spans, logs, rng):
    return _with_check(spans, logs, rng, before=True)


def with_grader(spans, logs, rng):
    return _with_check(spans, logs, rng, before=False)


def with_other_operation(spans, logs, rng):
    key, name = "gen_ai.operation.name", rng.choice(["acompletion", "chat.completions", "call_llm"])
    return [replace(s, attributes={**s.attributes, key: name}) if s.attributes.get(key) == "chat" else s for s in spans]


def under_request_span(spans, logs, rng):
    roots = [span for span in spans if span.parent_id is None]
    if len(roots) != 1:
        return spans
    [root] = roots
    times = {"start": root.start - 9, "end": root.end + 9}
    outer = _placed(root, root, rng, name="POST /chat", attributes={}, events=(), scope="web", local_root=True, **times)
    inner = replace(root, parent_id=outer.span_id, local_root=False)
    return [outer, *(inner if span is root else span for span in spans)]
