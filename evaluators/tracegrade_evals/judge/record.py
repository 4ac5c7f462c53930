"""Writes exhibits into a prompt so that they fit, and so that none can leave its place."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence

from tracegrade_evals.analysis.text.passages import GAP, relevant_passages
from tracegrade_evals.judge.exhibits import Exhibit
from tracegrade_evals.judge.masking import Masks

# Model servers read text such as <|im_end|>, </s> or [INST] as the end of a message, and JSON leaves some line
# breaks and invisible letters as they are.
_STRUCTURAL = re.compile(r"<(?=[^\s\d=])|\[(?=/?[A-Z_]{3,}\])|[\x85\u2028\u2029\U000e0000-\U000e007f]")
_LONGEST_NAME = 80
_LEAST_TEXT = 40


def masks_for(exhibits: Sequence[Exhibit], *more: str) -> Masks:
    return Masks([*(text for each in exhibits for text in (each.text, each.name)), *more])


def masked(exhibits: Sequence[Exhibit], masks: Masks) -> list[Exhibit]:
    return [each._replace(text=masks.apply(each.text), name=masks.apply(each.name)) for each in exhibits]


def written(exhibits: Sequence[Exhibit]) -> str:
    """One JSON object to a line."""
    return "\n".join(map(_line, exhibits))


def fitted(exhibits: Sequence[Exhibit], room: int) -> list[Exhibit]:
    """Return the exhibits, cut so that they are written in `room` characters. They must be masked already."""
    kept, allowed = list(exhibits), room
    while len(written(kept)) > room:
        kept = _cut(exhibits, allowed)
        # Escapes lengthen a text by an amount that is known only once it has been chosen.
        allowed = int(allowed * min(0.95, room / max(len(written(kept)), 1)))
    return kept


def _cut(exhibits: Sequence[Exhibit], room: int) -> list[Exhibit]:
    chosen = _with_room_for_labels(exhibits, room)
    room -= sum(_label_length(exhibits[at]) for at in chosen)
    central = [at for at in chosen if exhibits[at].central]
    claim = "\n".join(exhibits[at].text for at in central)
    others = sum(len(exhibits[at].text) for at in chosen) - sum(len(exhibits[at].text) for at in central)
    texts = _shared(exhibits, central, claim, room - min(others, room // 3))
    room -= sum(map(len, texts.values()))
    texts |= _shared(exhibits, [at for at in chosen if at not in texts], claim, room)
    return [exhibits[at]._replace(text=texts[at] or GAP * bool(exhibits[at].text)) for at in chosen]


def _with_room_for_labels(exhibits: Sequence[Exhibit], room: int) -> list[int]:
    """When there are too many to list, keep the central ones, those that bear on them, and then the latest."""
    order = list(range(len(exhibits)))
    if sum(_label_length(each) + min(len(each.text), _LEAST_TEXT) for each in exhibits if not each.central) > room // 2:
        claim = "\n".join(each.text for each in exhibits if each.central)
        bearing = relevant_passages(claim, ["" if each.central else each.text for each in exhibits], room // 4)
        order.sort(key=lambda at: bool(bearing[at]))
    chosen, left = [], room * 2 // 3
    order.sort(key=lambda at: exhibits[at].central)
    for at in reversed(order):
        left -= _label_length(exhibits[at]) + min(len(exhibits[at].text), _LEAST_TEXT)
        if left < 0:
            break
        chosen.append(at)
    return sorted(chosen)


def _shared(exhibits: Sequence[Exhibit], group: Sequence[int], claim: str, room: int) -> dict[int, str]:
    """Short texts, such as the question and a call's arguments, stay whole; long ones compete for the rest."""
    texts = {at: exhibits[at].text for at in group if len(exhibits[at].text) <= room // (2 * len(group))}
    long = [at for at in group if at not in texts]
    passages = relevant_passages(claim, [exhibits[at].text for at in long], room - sum(map(len, texts.values())))
    return texts | dict(zip(long, passages, strict=True))


def _label_length(exhibit: Exhibit) -> int:
    return len(_line(exhibit._replace(text=GAP))) + 1


def _line(exhibit: Exhibit) -> str:
    labels = {"kind": exhibit.kind, "id": exhibit.number, "name": exhibit.name[:_LONGEST_NAME]}
    line = json.dumps(
        {key: value for key, value in labels.items() if value} | {"text": exhibit.text}, ensure_ascii=False
    )
    return _STRUCTURAL.sub(_escaped, line)


def _escaped(match: re.Match[str]) -> str:
    return f"\\u{ord(match[0]):04x}" if match[0].isascii() else json.dumps(match[0])[1:-1]
