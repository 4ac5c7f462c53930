"""Measures the `learned` evaluator's AUROC against the number of labels, and its time for a turn.

    python -m benchmarks.learned FOLDER [--sets NAME...] [--draws N]

FOLDER holds NAME.jsonl.gz, with one run on each line: `{"id", "label": {"success", "group"}, "turns": [{"user",
"response", "tool_calls": [{"name", "args", "result", "error"}]}]}`. `group` names the task. A run's label is put on its
last turn. Each draw tests on a fifth of the runs, or of the tasks, and trains on some of the rest.
"""

import argparse
import gzip
import json
import random
import tempfile
import time
from pathlib import Path
from statistics import fmean, stdev

from sklearn.metrics import roc_auc_score

from tracegrade.workflows.train.fitting import Example, cross_validate, fit
from tracegrade.workflows.train.labels import Labelled
from tracegrade_evals import Invocation, Learned, ToolCall, Turn
from tracegrade_evals.learned import Training, features_of

SIZES = (50, 100, 200, 300, 1000)
UNMEASURED = Training(source="success", auroc=(0.5, 0, 1), traces=())


def parsed(value):
    """Read JSON that was recorded as text, as assembly does."""
    try:
        return json.loads(value) if isinstance(value, str) and value.lstrip().startswith(("{", "[")) else value
    except ValueError:
        return value


def read(path):
    """Yield each run's task and its labelled last turn."""
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        for row in map(json.loads, lines):
            *earlier, last = (
                {
                    "user_text": turn["user"],
                    "final_response": turn["response"],
                    "tool_calls": tuple(
                        ToolCall(call["name"], parsed(call["args"]), parsed(call["result"]), error=call.get("error"))
                        for call in turn["tool_calls"]
                    ),
                }
                for turn in row["turns"]
            )
            invocation = Invocation(**last, history=tuple(Turn(**each) for each in earlier), session_id=row["id"])
            yield row["label"]["group"], Labelled(invocation, bool(row["label"]["success"]))


def split(tasks, by_task, seed):
    """Return the positions of the runs to train on, in random order, and of those to test on."""
    draw = random.Random(seed)
    units = tasks if by_task else range(len(tasks))
    distinct = sorted(set(units))
    tested = set(draw.sample(distinct, len(distinct) // 5))
    order = draw.sample(range(len(tasks)), len(tasks))
    return [at for at in order if units[at] not in tested], [at for at in order if units[at] in tested]


def milliseconds(model, turns):
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "model.json")).write_text(model.model_dump_json())
        evaluator = Learned(model=file)
    began = time.process_time()
    for turn in turns:
        evaluator(turn.invocation)
    return 1000 * (time.process_time() - began) / len(turns)


def measure(path, draws):
    tasks, turns = zip(*read(path), strict=True)
    examples, features = [Example.of(turn) for turn in turns], [features_of(turn.invocation) for turn in turns]
    for by_task in (False, True):
        splits = [split(tasks, by_task, seed) for seed in range(draws)]
        for size in (size for size in SIZES if all(len(seen) >= size for seen, _ in splits)):
            areas = []
            for seen, unseen in splits:
                chosen = [examples[at] for at in seen[:size]]
                model = fit(chosen, cross_validate(chosen)[0], UNMEASURED)
                chances = [model.probability(model.effects(features[at])) for at in unseen]
                areas.append(roc_auc_score([turns[at].good for at in unseen], chances))
            figure = f"AUROC {fmean(areas):.3f}, standard error {stdev(areas) / draws**0.5:.3f}"
            print(f"{path.name}, {'new' if by_task else 'known'} tasks, {size} labels: {figure}", flush=True)
    longest = sorted(turns, key=lambda turn: len(turn.invocation.final_response or ""))[-50:]
    times = (
        f"{milliseconds(model, turns):.2f} ms a turn, {milliseconds(model, longest):.2f} ms on the 50 longest answers"
    )
    print(f"{path.name}: {times}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", nargs="+", default=["dojo_benign", "tau2"], metavar="NAME")
    parser.add_argument("--draws", type=int, choices=range(2, 101), default=10, metavar="N")
    args = parser.parse_args()
    for name in args.sets:
        measure(args.folder / f"{name}.jsonl.gz", args.draws)


if __name__ == "__main__":
    main()
