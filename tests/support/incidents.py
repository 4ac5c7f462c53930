"""Simulated regressions whose cause is known. `python -m tests.support.incidents` measures the explanations."""

import random
from statistics import fmean

from tracegrade.regression.explain.explanation import explain_samples
from tracegrade.regression.explain.samples import Attribute, Sample, loss_of, value_of
from tracegrade.store.regression_records import Drop, Finding, Level, Measure

MIX, NOTHING = Finding.TRAFFIC_MIX, Finding.NOTHING_STANDS_OUT
CAUSES = {
    "rollout": ("version", "2"),
    "gradual rollout": ("version", "2"),
    "canary": ("version", "2"),
    "canary found by the detector": ("version", "2"),
    "instructions": ("instructions", "new"),
    "model": ("model", "new"),
    "tool": ("tool", "refund"),
    "tenant": ("tenant", "t1"),
    "tenant with no past": ("tenant", "t1"),
    "mix": MIX,
    "everything": NOTHING,
    "everything with no past": NOTHING,
    "harmless canary": NOTHING,
    "harmless earlier rollout": NOTHING,
    "companion tool": NOTHING,
    "one conversation": NOTHING,
}


def incident(kind, seed, measure=Measure.PASS_RATE, after=300, before=1000):
    """Return samples, one a second with the change at 0, and a drop whose onset is off by up to 30% of `after`.

    The pass rate falls from 92% to 72% where all traffic is hit, and to 42% where a part is.
    """
    rng = random.Random(f"{kind} {seed}")
    samples, at = [], 0 if "no past" in kind else -before
    while at < after:
        stuck = kind == "one conversation" and at >= after / 2 and not any(c.session == -1 for c in samples[-200:])
        labels, session = _conversation(kind, rng, at, after), -1 if stuck else len(samples) + 1
        mood = rng.random()
        for _ in range(80 if stuck else rng.choice([1, 1, 2, 4])):
            tools = [name for name, share in (("search", 0.6), ("refund", 0.25), ("mail", 0.1)) if rng.random() < share]
            risk = 1 if stuck else _risk(kind, labels, tools, at >= 0)
            failed = (mood if rng.random() < 0.5 else rng.random()) < risk
            if kind == "companion tool" and rng.random() < (0.85 if failed else 0.03):
                tools.append("handoff")
            attributes = [*labels.items(), *(("tool", name) for name in tools)]
            samples.append(
                Sample(
                    id=str(len(samples)),
                    at=at,
                    loss=loss_of(measure, _value(measure, failed, rng)),
                    attributes=frozenset(Attribute(*each) for each in attributes),
                    session=session,
                    release=labels.get("version"),
                    failed=failed,
                    code=rng.choice(["wrong", "wrong", "wrong", "empty"]) if failed else None,
                )
            )
            at += 1
    usual = value_of(measure, fmean(loss_of(measure, _value(measure, n < 80, rng)) for n in range(1000)))
    level = Level(usual, usual, usual, before)
    onset = 0 if "no past" in kind else rng.uniform(-0.3, 0.3) * after
    release = "2" if "detector" in kind else None
    return samples, Drop(measure=measure, began_at=onset, detected_at=after, before=level, after=level, release=release)


def _conversation(kind, rng, at, after):
    late = at >= 0
    share = {
        "rollout": late,
        "gradual rollout": 2 * at / after,
        "canary": 0.2 * late,
        "canary found by the detector": 0.1 * late,
        "harmless canary": 0.3 * late,
        "harmless earlier rollout": at > -2 * after,
    }.get(kind, 0)
    released = rng.random() < share
    labels = {
        "version": "2" if released else "1",
        "model": "new" if kind == "model" and late else "old",
        "instructions": "new" if released or (kind == "instructions" and late) else "old",
        "tenant": "t1" if rng.random() < (0.6 if kind == "mix" and late else 0.2) else f"t{rng.randint(2, 9)}",
        "region": "eu",
        "user": f"u{int(rng.paretovariate(0.4))}",
    }
    if kind == "instructions":
        del labels["version"]
    return labels


def _risk(kind, labels, tools, late):
    cause = CAUSES[kind]
    if cause is MIX:
        return 0.5 if labels["tenant"] == "t1" else 0.04
    if cause is NOTHING:
        return 0.28 if late and kind != "one conversation" else 0.08
    if not late or not (labels.get(cause[0]) == cause[1] or cause[1] in tools):
        return 0.08
    return 0.28 if kind in ("rollout", "gradual rollout", "instructions", "model") else 0.58


def _value(measure, failed, rng):
    if measure is Measure.MEAN_SCORE:
        return rng.betavariate(2, 4) if failed else rng.betavariate(8, 1)
    if measure in (Measure.STEPS, Measure.TOKENS):
        return round(rng.lognormvariate(0, 0.3) * (12 if failed else 3) * (1 if measure is Measure.STEPS else 500))
    return float(not failed)


def verdict(kind, seed, **options):
    explanation = explain_samples(*incident(kind, seed, **options))
    top = explanation.suspects[:1]
    return (top[0].attribute, top[0].value) if top else explanation.finding


if __name__ == "__main__":
    RUNS = 50
    for size in (300, 100):
        for kind, cause in CAUSES.items():
            verdicts = [verdict(kind, seed, after=size) for seed in range(1000, 1000 + RUNS)]
            wrong = sum(isinstance(each, tuple) and each != cause for each in verdicts)
            print(f"{size:4} {kind:30} right {verdicts.count(cause) / RUNS:4.0%}  false suspect {wrong / RUNS:4.0%}")
