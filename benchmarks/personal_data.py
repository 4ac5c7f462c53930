"""Measures how exports find names and street addresses: python -m benchmarks.personal_data FILE [tuning|held-out]

FILE is gzipped JSON lines, each with a text in `turns[0].response`, its entities in `label.pii`, and its template in
`label.group`. The halves share no template.
"""

from __future__ import annotations

import gzip
import json
import re
import sys
import zlib
from collections import Counter

from tracegrade_evals import Turn
from tracegrade_evals.evalset import Pseudonymiser


def main(path: str, half: str = "held-out") -> None:
    total, partly, wholly = Counter[str](), Counter[str](), Counter[str]()
    with gzip.open(path) as lines:
        rows = [json.loads(line) for line in lines]
    for row in rows:
        if zlib.crc32(row["label"]["group"].encode()) % 2 != (half == "held-out"):
            continue
        text = row["turns"][0]["response"]
        left = set(re.findall(r"\w+", Pseudonymiser.of([Turn(user_text=text)]).text(text)))
        for entity in row["label"]["pii"]:
            gone = [word not in left for word in re.findall(r"\w{2,}|\d", entity["text"])]
            total[entity["type"]] += 1
            partly[entity["type"]] += any(gone)
            wholly[entity["type"]] += all(gone)
    for kind in ("PERSON", "STREET_ADDRESS", "GPE", "ORGANIZATION"):
        print(f"{kind}: of {total[kind]}, {partly[kind]} replaced at least in part, {wholly[kind]} in every word")


if __name__ == "__main__":
    main(*sys.argv[1:])
