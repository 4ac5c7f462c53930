"""CrewAI under OpenLLMetry."""

from __future__ import annotations

from tracegrade.assembly.dialects.emitters.span import Emitter, EmitterSpan
from tracegrade.assembly.dialects.model import SpanKind
from tracegrade.ingest.otlp.spans import Span


class CrewAISpan(EmitterSpan):
    """A span from OpenLLMetry's CrewAI instrumentation."""

    emitter = Emitter(
        "crewai",
        scopes=("opentelemetry.instrumentation.crewai", "opentelemetry.instrumentation.crewai.instrumentation"),
        keys=("crewai.crew.id", "crewai.task.id", "crewai.agent.role"),
        kind_key="traceloop.span.kind",
        kinds={"agent": "agent", "task": "agent"},
        names={
            "agent": {
                "gen_ai.agent.name": "crewai.agent.role",
                "gen_ai.prompt": "crewai.task.description",
                "gen_ai.completion": "crewai.crew.result",
            }
        },
        metadata=("traceloop.association.properties.",),
    )

    @classmethod
    def kind_of(cls, span: Span) -> SpanKind | None:
        return "agent" if span.name == "crewai.workflow" else super().kind_of(span)

    def adapt(self) -> None:
        if self.kind == "agent":
            self.input_tokens = self.output_tokens = None  # they run on across turns
