"""An invocation as `score --json` and the API give it. Keys may be added, but never removed or renamed."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import msgspec

from tracegrade.store.record import Mark, Record
from tracegrade.store.reviews import Review
from tracegrade.store.user_ids import user_in
from tracegrade_evals import Invocation, Reference, Result, ToolCall, Turn

Json = dict[str, Any]

encode_json = msgspec.json.Encoder(enc_hook=dict).encode


def record_json(record: Record) -> Json:
    invocation = record.invocation
    resent = sum(turn.id is None for turn in invocation.history)
    return {
        "id": invocation.id,
        "trace_id": invocation.trace_id,
        "span_id": invocation.span_id,
        "started_at": timestamp(invocation.started_at),
        "ended_at": timestamp(invocation.ended_at),
        "filed_at": timestamp(datetime.fromtimestamp(record.filed_at, UTC)) if record.filed_at else None,
        "backfill": record.backfill_at is not None,
        "service": invocation.service,
        "environment": invocation.environment,
        "version": invocation.version,
        "agent": invocation.agent,
        "model": invocation.model,
        "framework": invocation.framework,
        "session_id": invocation.session_id,
        "user_id": user_in(invocation),
        "partial": invocation.partial,
        "doubts": invocation.doubts,
        **_turn_json(invocation),
        "earlier_turns": record.stored_turns + resent,
        "instructions": invocation.instructions,
        "agents": invocation.agents,
        "usage": invocation.usage,
        "finish_reason": invocation.finish_reason,
        "error": invocation.error,
        "attributes": invocation.attributes,
        "eval_id": record.reference and record.reference.case_id,
        "results": [result_json(result) for result in record.results],
        "replaced_results": [result_json(result) for result in record.replaced],
        "pending": record.pending,
        "unscored": record.unscored,
    }


def history_json(invocation: Invocation) -> list[Json]:
    return [_turn_json(turn) for turn in invocation.history]


def result_json(result: Result) -> Json:
    return {
        "evaluator": result.evaluator,
        "outcome": result.outcome,
        "score": result.score,
        "reason": result.reason,
        "code": result.code,
        "threshold": result.threshold,
        "evidence": result.evidence,
        "version": result.version,
        "trigger": result.trigger,
        "details": result.details,
        "dismissed": result.dismissed,
    }


def review_json(review: Review | None, verdicts: Mapping[str, Mark]) -> Json | None:
    if review is None:
        return None
    return {
        "label": review.label,
        "note": review.note,
        "expected_response": review.expected_response,
        "expected_tool_calls": review.expected_tool_calls,
        "verdicts": verdicts,
        "reviewed_at": timestamp(review.reviewed_at),
    }


def reference_json(reference: Reference) -> Json:
    return {
        "eval_id": reference.case_id,
        "user_text": reference.user_text,
        "final_response": reference.final_response,
        "tool_calls": [{"name": call.name, "args": call.args or {}} for call in reference.tool_calls],
        "rubrics": reference.rubrics,
    }


def timestamp(moment: datetime | None) -> str | None:
    return moment.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z") if moment else None


def _turn_json(turn: Turn) -> Json:
    return {
        "id": turn.id,
        "user_text": turn.user_text,
        "final_response": turn.final_response,
        "waiting": turn.waiting,
        "interim_responses": turn.interim_responses,
        "tool_calls": [_call_json(call) for call in turn.tool_calls],
        "context": turn.context,
        "attachments": turn.attachments,
        "incomplete": sorted(turn.incomplete),
    }


def _call_json(call: ToolCall) -> Json:
    return {
        "id": call.id,
        "name": call.name,
        "args": call.args,
        "result": call.result,
        "returned_null": call.returned_null,
        "error": call.error,
        "approval": call.approval,
        "agent": call.agent,
        "delegation": call.delegation,
        "parent_call_id": call.parent_call_id,
        "step": call.step,
        "span_id": call.span_id,
        "started_at": timestamp(call.started_at),
        "ended_at": timestamp(call.ended_at),
    }
