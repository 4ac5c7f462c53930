"""Replies in the form that the judge evaluators ask for, and what they sent."""

import json

from tests.support.judge import ScriptedJudge


def verdict(choice, reason="because"):
    return {"reason": reason, "verdict": choice}


def verdicts(*numbered, **named):
    given = {**dict(enumerate(numbered, 1)), **named}
    return {"verdicts": [{"id": str(name), **verdict(choice)} for name, choice in given.items()]}


def record(request):
    """The prompt sections that a request showed."""
    return [json.loads(line) for line in request.body["messages"][-1]["content"].splitlines()]


def texts(request, kind):
    return [line["text"] for line in record(request) if line["kind"] == kind]


def judged(kind, invocation, script, reference=None, settings=None, **options):
    """Return the result and the requests made for it."""
    with ScriptedJudge(script) as server:
        return kind(judge=server.judge(**(settings or {})), **options)(invocation, reference), server.requests
