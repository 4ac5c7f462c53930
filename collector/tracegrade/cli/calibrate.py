"""`tracegrade calibrate`."""

from __future__ import annotations

from pathlib import Path

import click
from click.core import ParameterSource

from tracegrade.cli.options import config_option, store_option
from tracegrade.errors import InputError


@click.command()
@click.argument("evaluator")
@click.argument("file", required=False, type=click.Path(path_type=Path, allow_dash=True))
@config_option
@store_option
@click.option(
    "--repeats",
    type=click.IntRange(1, 100),
    default=1,
    metavar="N",
    help="Run N times, to see if it agrees with itself.",
)
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Only N invocations, drawn at random.")
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
def calibrate(
    *,
    evaluator: str,
    file: Path | None,
    config_path: Path | None,
    store_url: str,
    repeats: int,
    limit: int | None,
    as_json: bool,
) -> None:
    """Measure an evaluator against labelled invocations.

    EVALUATOR is a name from the config, or a built-in one. FILE holds an invocation per line, as JSON with a "label"
    of "good" or "bad"; - is standard input. With no FILE, the labels are the reviews in the store.
    """
    from contextlib import closing

    from tracegrade.cli.calibrate_view import overview, with_progress
    from tracegrade.cli.terminal import console
    from tracegrade.grading.plan import load_config
    from tracegrade.ingest.files.notes import to_stderr
    from tracegrade.store.migrate import existing_store
    from tracegrade.workflows.calibrate.examples import at_most, stored_examples
    from tracegrade.workflows.calibrate.labelled_file import read_examples
    from tracegrade.workflows.calibrate.report import report_on, require_both_labels
    from tracegrade.workflows.calibrate.running import checks_for, run
    from tracegrade.workflows.invocation_json import encode_json

    if file and click.get_current_context().get_parameter_source("store_url") is ParameterSource.COMMANDLINE:
        raise InputError("give a FILE or --store, not both")
    config = load_config(config_path)
    checks = checks_for(config, evaluator)
    if file:
        labelled = read_examples(file, to_stderr)
    else:
        with existing_store(store_url) as database:
            labelled = stored_examples(database, to_stderr)
    require_both_labels(labelled, f"the {'file' if file else 'store'} has labels for")
    examples = at_most(limit, labelled)
    require_both_labels(examples, "--limit leaves")
    at_once = max((check.judge.max_concurrency for check in checks if check.judge), default=1)
    with closing(run(config, checks, examples, repeats=repeats, concurrency=at_once)) as results:
        report = report_on(checks[-1], examples, list(with_progress(results, len(examples) * repeats)))
    if as_json:
        click.echo(encode_json(report))
    else:
        console().print(overview(report))
