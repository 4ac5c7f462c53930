"""Koog, JetBrains' agent framework."""

from __future__ import annotations

from tracegrade.assembly.dialects.emitters.span import Emitter, EmitterSpan


class KoogSpan(EmitterSpan):
    """A span from Koog's OpenTelemetry feature."""

    emitter = Emitter(
        "koog",
        scopes=("ai.koog",),
        keys=("koog.event.id",),
        names={
            "agent": {"gen_ai.agent.name": "gen_ai.agent.id"},
            "model": {"gen_ai.system_instructions": "system_instructions"},
        },
    )
