"""Reads a span by the GenAI conventions, after giving an emitter's own attributes the conventions' names."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from msgspec.structs import replace

from tracegrade.assembly.dialects import genai
from tracegrade.assembly.dialects.model import SpanKind, Toolset, Transcript
from tracegrade.assembly.dialects.openllmetry import flattened
from tracegrade.assembly.dialects.values import label, session_under
from tracegrade.ingest.otlp.spans import Span, SpanEvent


@dataclass(frozen=True)
class Emitter:
    """How to recognise an emitter's spans, and what it calls things."""

    framework: str
    scopes: tuple[str, ...]
    keys: tuple[str, ...] = ()
    """Attributes that identify its spans under any other scope."""
    kind_key: str = "gen_ai.operation.name"
    kinds: Mapping[str, SpanKind] = field(default_factory=dict)
    """The kind for each value of `kind_key`. The conventions decide for any other."""
    names: Mapping[SpanKind, Mapping[str, str]] = field(default_factory=dict)
    """For each kind of span, the conventions' names and the emitter's names for the same."""
    metadata: tuple[str, ...] = ()
    """Prefixes of the attributes among which the session id may be."""


class EmitterSpan(genai.GenAISpan):
    """A span of the emitter that a subclass describes. The subclass overrides what a table cannot say."""

    emitter: ClassVar[Emitter]

    @classmethod
    def kind_of(cls, span: Span) -> SpanKind | None:
        return cls.emitter.kinds.get(label(span.attributes.get(cls.emitter.kind_key)) or "") or genai.kind_of(span)

    def __init__(self, span: Span, kind: SpanKind, logs: Sequence[SpanEvent]) -> None:
        emitter, attributes = self.emitter, span.attributes
        if renamed := {new: attributes[own] for new, own in emitter.names.get(kind, {}).items() if own in attributes}:
            span = replace(span, attributes={**renamed, **attributes})
        super().__init__(span, kind, logs)
        self.framework = emitter.framework
        if emitter.metadata:
            self.session = session_under(attributes, *emitter.metadata)
        self.adapt()

    def adapt(self) -> None:
        """Correct the fields for the emitter's quirks."""

    def input(self) -> Transcript | None:
        return super().input() or flattened.prompt(self.span)

    def output(self) -> Transcript | None:
        return super().output() or flattened.completion(self.span)

    def toolset(self) -> Toolset | None:
        return super().toolset() or flattened.functions(self.span)
