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
from tracegrade_evals.lexicon.common.pseudonyms import PSEUDONYM


def main(path: str, half: str = "held-out") -> None:
    total, partly, wholly, numbers = (Counter[str]() for _ in range(4))
    with gzip.open(path) as lines:
        rows = [json.loads(line) for line in lines]
    for row in rows:
        if zlib.crc32(row["label"]["group"].encode()) % 2 != (half == "held-out"):
            continue
        text = row["turns"][0]["response"]
        # The pseudonyms' own words, such as "Street", are not left over from the original.
        masked = re.sub(PSEUDONYM, " ", Pseudonymiser.of([Turn(user_text=text)]).text(text), flags=re.IGNORECASE)
        left = set(re.findall(r"\w+", masked))
        for entity in row["label"]["pii"]:
            gone = [word not in left for word in re.findall(r"\w{2,}|\d", entity["text"])]
            total[entity["type"]] += 1
            partly[entity["type"]] += any(gone)
            wholly[entity["type"]] += all(gone)
            numbers[entity["type"]] += any(gone) and left.isdisjoint(re.findall(r"\d+", entity["text"]))
    for kind in ("PERSON", "STREET_ADDRESS", "GPE", "ORGANIZATION"):
        print(f"{kind}: of {total[kind]}, {partly[kind]} replaced at least in part, {wholly[kind]} in every word")
    print(f"STREET_ADDRESS: {numbers['STREET_ADDRESS']} with no house number, flat or postcode left")


if __name__ == "__main__":
    main(*sys.argv[1:])
