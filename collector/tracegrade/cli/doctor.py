"""`tracegrade doctor`."""

from __future__ import annotations

from pathlib import Path

import click
from click.core import ParameterSource

from tracegrade.cli.options import config_option, url_option


@click.command(short_help="Say why traces are not scored, and how to fix it.")
@click.argument("files", nargs=-1, metavar="[FILE...]")
@url_option
@config_option
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
def doctor(files: tuple[str, ...], url: str, config_path: Path | None, as_json: bool) -> None:
    """Say what arrives from each service, what is missing, and which setting fixes it.

    Examines the trace files given, or with none, a running service. A configured judge is tried once.
    """
    from tracegrade.cli.api_client import call_api
    from tracegrade.cli.doctor_view import print_report
    from tracegrade.cli.terminal import console
    from tracegrade.grading.plan import load_config
    from tracegrade.ingest.files import read_exports
    from tracegrade.workflows.doctor.examination import examine
    from tracegrade.workflows.doctor.judge import try_judges
    from tracegrade.workflows.doctor.report import DoctorReport
    from tracegrade.workflows.invocation_json import encode_json
    from tracegrade.workflows.score import graded_store

    if any(name.startswith(("http://", "https://")) for name in files):
        raise click.UsageError("FILE is a trace file; name a running service with --url")
    if files:
        config = load_config(config_path)
        with graded_store(read_exports(map(Path, files)), config, slow=False) as graded:
            report = examine(graded.database)
        try_judges(config, report)
    elif click.get_current_context().get_parameter_source("config_path") is ParameterSource.COMMANDLINE:
        raise click.UsageError("--config applies to files; a running service is examined under its own config")
    else:
        report = call_api(url, "/api/v1/doctor", DoctorReport, {})
    if as_json:
        click.echo(encode_json(report))
    else:
        print_report(console(), report)
