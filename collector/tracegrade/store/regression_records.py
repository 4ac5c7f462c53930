"""Regressions, and what is watched for them. These are stored: fields may be added, with defaults, but not renamed."""

from __future__ import annotations

from enum import StrEnum

import msgspec

from tracegrade.text import UNKNOWN

# Behaviour is watched under these names, where an evaluator's would be. No evaluator's name holds a colon.
BEHAVIOUR = "behaviour:"
STEPS = "behaviour:steps"
TOKENS = "behaviour:tokens"
LATENCY = "behaviour:latency"
COST = "behaviour:cost"
UNFINISHED = "behaviour:unfinished"
TOOL = "behaviour:tool:"
NEW_KIND = "behaviour:new_kind:"
# This watch pages, and its scores are treated as an evaluator's.
USUAL_TOOLS = "usual_tools"


class AgentKey(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """Identifies an agent. None stands for a label that its traces do not give."""

    service: str | None
    environment: str | None
    agent: str | None

    @classmethod
    def of(cls, *labels: str | None) -> AgentKey:
        """Take labels as they were sent. Metrics cannot tell an absent one from the word that stands for it."""
        return cls(*[None if label in ("", UNKNOWN) else label for label in labels])


class Measure(StrEnum):
    """The statistic that a watch follows."""

    PASS_RATE = "pass_rate"
    MEAN_SCORE = "mean_score"
    CALL_RATE = "call_rate"
    """The share of invocations that call a tool."""
    STEPS = "steps"
    """This and the next five are defined in `store.behaviours`."""
    FEWER_STEPS = "fewer_steps"
    TOKENS = "tokens"
    LATENCY = "latency_seconds"
    COST = "cost_usd"
    UNFINISHED = "unfinished_rate"


RATES = (Measure.PASS_RATE, Measure.CALL_RATE, Measure.UNFINISHED)


class Ending(StrEnum):
    """How a regression ended."""

    RECOVERED = "recovered"
    ACCEPTED = "accepted"
    WITHDRAWN = "withdrawn"
    """The release at fault no longer serves traffic."""
    SUPERSEDED = "superseded"
    """The evaluator was switched off or seeded anew, or a new version of it sees no drop."""


class Level(msgspec.Struct, frozen=True):
    """A measure's value, its 95% interval, and how many invocations it rests on."""

    value: float
    low: float
    high: float
    count: int


class Effect(StrEnum):
    """What a release did to a regressed measure."""

    WORSE = "worse"
    NO_CLEAR_CHANGE = "no_clear_change"
    BETTER = "better"


class ReleasePeriod(msgspec.Struct, frozen=True, kw_only=True):
    """A time for which one release served at one level."""

    release: str | None
    first_at: float
    last_at: float
    level: Level
    effect: Effect | None = None
    """None unless the period began with the release's deployment, and that bears on the regression."""
    compared_with: str | None = None
    """The release that it replaced, or else the busiest beside it."""
    compared_level: Level | None = None
    inherited: bool = False
    """Whether the level that it is compared with had already fallen."""


class KindDrop(msgspec.Struct, frozen=True):
    """A kind of request that does badly: its level, and the one that was expected."""

    id: int
    name: str
    """The words that most such requests share."""
    before: Level
    after: Level


class Drop(msgspec.Struct, frozen=True, kw_only=True):
    """A change for the worse, as the detectors see it."""

    measure: Measure
    began_at: float
    detected_at: float
    before: Level
    after: Level
    """The level that it fell to: from the onset until the level next changed."""
    release: str | None = None
    """Set when it was found in this release alone, by comparison with the others."""
    now: Level | None = None
    """The present level. None in a regression that an earlier release stored."""
    now_release: str | None = None
    """Set when `now` is one release's, beside others that are healthy. Accepting then sets its baseline alone."""
    count: int = 0
    """The invocations since the onset."""
    timeline: tuple[ReleasePeriod, ...] = ()
    kinds: tuple[KindDrop, ...] = ()
    """The kinds of request that fell while the rest held."""
    dropped_tools: tuple[str, ...] = ()
    """For `usual_tools`, the tools that are missing most often."""


class WatchStatus(msgspec.Struct, frozen=True, kw_only=True):
    """The status of one watch: an evaluator's scores, or a kind of behaviour, for one agent."""

    name: str
    version: str | None = None
    """The evaluator's."""
    warmup: float
    """From 0 to 1. Nothing is detected before it reaches 1."""
    baselines: dict[Measure, float] = {}
    drop: Drop | None = None
    ending: Ending | None = None
    """How the last drop ended."""
    undoable: float | None = None
    """The `detected_at` of the regression whose acceptance can still be undone."""


class Activity(msgspec.Struct, frozen=True, gc=False):
    """How busy an agent is."""

    count: float
    """Its invocations up to `at`, each counting half as much after a day."""
    at: float
    pause: float
    """Its longest recent silence, in seconds."""


class AgentStatus(msgspec.Struct, frozen=True):
    """The status of every watch of one agent."""

    agent_key: AgentKey = msgspec.field(name="subject")
    seen_at: float
    watches: tuple[WatchStatus, ...]
    activity: Activity | None = None
    watched: bool = True
    """False while it has no place among `limits.label_sets`."""
    missed_at: float | None = None
    """When an invocation last came while it had none."""


class Finding(StrEnum):
    """What an explanation concluded."""

    SUSPECT = "suspect"
    TRAFFIC_MIX = "traffic_mix"
    """The mix of traffic shifted while each part of it held steady."""
    NOTHING_STANDS_OUT = "nothing_stands_out"


class Suspect(msgspec.Struct, frozen=True, kw_only=True):
    """An attribute that a regression goes with."""

    attribute: str
    """`version`, `model`, `instructions`, `tool`, or one that the config lists."""
    value: str
    explains: float
    """The share of the change that goes with it, from 0 to 1."""
    share_before: float
    """Of the traffic."""
    share_after: float
    level_with: Level | None = None
    """The measure since the onset, on invocations that have it."""
    level_without: Level | None = None
    release: str | None = None
    """Set when the timeline blames this release. The two levels are then its own and its predecessor's."""


class Reason(msgspec.Struct, frozen=True):
    """One kind of failure during a regression."""

    code: str | None
    share: float
    """Of the failures since the onset."""
    example: str | None


class Explanation(msgspec.Struct, frozen=True, kw_only=True):
    """What a regression goes with, why its invocations fail, and which ones to read."""

    finding: Finding = Finding.NOTHING_STANDS_OUT
    summary: str = ""
    """The finding, in a sentence."""
    suspects: tuple[Suspect, ...] = ()
    """The likeliest first."""
    reasons: tuple[Reason, ...] = ()
    """The commonest first."""
    examples: tuple[str, ...] = ()
    """Invocation ids."""
    read_before: int = 0
    """How many invocations from before the onset the finding rests on."""
    kinds: frozenset[int] = frozenset()
    """The ids of the kinds of request that it was confined to, if any."""


class Regression(msgspec.Struct, frozen=True, kw_only=True):
    """A drop in one watch of one agent, from its detection to its end."""

    id: str
    agent_key: AgentKey = msgspec.field(name="subject")
    evaluator: str
    evaluator_version: str | None = None
    drop: Drop
    explanation: Explanation = Explanation()
    explained_count: int = 0
    """`drop.count` when it was last explained."""
    explained_at: float = 0.0
    ended_at: float | None = None
    ending: Ending | None = None

    @property
    def measured(self) -> str:
        """The evaluator or behaviour whose values it is about."""
        return self.evaluator.removeprefix(NEW_KIND)

    @property
    def active(self) -> bool:
        return self.ended_at is None
