"""`tracegrade gate`."""

from __future__ import annotations

import os
import shutil
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from tracegrade.cli.options import config_option, filter_from, filter_options_with_agent_name
from tracegrade.errors import InputError

_SHARE = click.FloatRange(0, 1)
_REPORT = click.Path(path_type=Path, dir_okay=False, allow_dash=True)


class _ManyTraces(click.Command):
    """Lets one `--traces` take all the files that follow it, as a shell's `*` gives them."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spread: list[str] = []
        among_files = False
        for arg in args:
            if arg.startswith("-") and arg != "-":
                among_files = arg.partition("=")[0] == "--traces"
            elif among_files and spread[-1] != "--traces":
                spread.append("--traces")
            spread.append(arg)
        return super().parse_args(ctx, spread)


@click.command(
    cls=_ManyTraces, options_metavar="", short_help="Say whether a release may ship, by a suite of test cases."
)
@click.argument("suite", type=click.Path(path_type=Path), metavar="SUITE [OPTIONS]")
@click.option("--traces", multiple=True, metavar="FILE...", help="Take the runs from trace files or folders.")
@click.option("--store", metavar="URL", help="Take the runs from a store: sqlite:///PATH or postgresql://...")
@click.option("--agent", metavar="MODULE:FUNCTION", help="Make the runs by calling this with each prompt.")
@config_option
@click.option(
    "--runs",
    type=click.IntRange(1),
    metavar="N",
    help="Require N runs of each case; --agent makes that many. By default, the suite's num_runs, or 1.",
)
@click.option(
    "--timeout",
    type=float,
    default=120,
    show_default=True,
    metavar="SECONDS",
    help="The time limit for one turn of --agent.",
)
@click.option("--case-threshold", type=_SHARE, default=0, metavar="SCORE", help="Fail if a case scores under this.")
@click.option(
    "--suite-threshold", type=_SHARE, default=0, metavar="SCORE", help="Fail if the cases' mean is under this."
)
@click.option("--baseline", metavar="FILE", help="Show what got worse since this JSON report.")
@click.option("--max-drop", type=_SHARE, metavar="SCORE", help="Fail if a score fell by more since the baseline.")
@click.option("--drafts", is_flag=True, help="Include the draft cases.")
@click.option("--json", "json_path", type=_REPORT, metavar="FILE", help="Write the report as JSON; - prints it.")
@click.option("--junit", "junit_path", type=_REPORT, metavar="FILE", help="Write it as JUnit XML.")
@click.option("--markdown", "markdown_path", type=_REPORT, metavar="FILE", help="Write a summary in Markdown.")
@filter_options_with_agent_name
def gate(
    *,
    suite: Path,
    traces: tuple[str, ...],
    config_path: Path | None,
    json_path: Path | None,
    junit_path: Path | None,
    markdown_path: Path | None,
    **options: Any,
) -> None:
    """Say whether a release may ship: exit 0 if so, 1 if not, and 2 for unusable input.

    SUITE is an evalset, or a folder tree of them. The runs come from one of --traces, --store and --agent.
    The filters, from --service on, choose among recorded runs.
    """
    from tracegrade.store.filter import Filter
    from tracegrade.workflows.gate import formats
    from tracegrade.workflows.gate.caller import call_timed_out
    from tracegrade.workflows.gate.run import gate
    from tracegrade.workflows.gate.text import as_text

    filters = {name: options.pop("agent_name" if name == "agent" else name, None) for name in Filter.model_fields}
    filters = {name: value for name, value in filters.items() if value is not None}
    filter_from(filters)  # Validate here, so that errors name the flag.
    forms = ((json_path, formats.as_json), (junit_path, formats.as_junit), (markdown_path, formats.as_markdown))
    files = {path: form for path, form in forms if path}
    if len(files) < sum(path is not None for path, _ in forms):
        raise InputError("each report needs a file of its own")
    call_timed_out.clear()
    # Send what the agent prints to standard error, as standard output is for the report.
    with redirect_stdout(sys.stderr):
        report = gate(suite, traces=traces or None, filters=filters, config=config_path, **options)
    printed = files.pop(Path("-"), None)
    click.echo(as_text(report, shutil.get_terminal_size((120, 0)).columns), err=printed is not None)
    if printed:
        click.echo(printed(report).encode(errors="replace"), nl=False)
    for path, form in files.items():
        _write(path, form(report))
    if call_timed_out.is_set():
        # Exit at once. Python would otherwise wait for any thread pool that the hung call was using.
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(int(not report.passed))
    sys.exit(int(not report.passed))


def _write(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", errors="replace")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
