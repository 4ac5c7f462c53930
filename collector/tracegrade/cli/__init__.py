"""The `tracegrade` command. Each subcommand imports what it needs when it runs, so that `--help` is quick."""

from __future__ import annotations

from typing import Any

import click

from tracegrade.cli.calibrate import calibrate
from tracegrade.cli.compare import compare
from tracegrade.cli.demo.command import demo
from tracegrade.cli.doctor import doctor
from tracegrade.cli.evaluators import evaluators
from tracegrade.cli.export import export
from tracegrade.cli.failures import failures
from tracegrade.cli.forget import forget
from tracegrade.cli.gate import gate
from tracegrade.cli.regressions import regressions
from tracegrade.cli.rescore import rescore
from tracegrade.cli.rules import rules
from tracegrade.cli.score import score
from tracegrade.cli.send import send
from tracegrade.cli.serve import serve
from tracegrade.cli.train import train
from tracegrade.errors import InputError
from tracegrade.service.access.tokens import take_token_variables


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(2)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tracegrade")
def main() -> None:
    """Grade AI agents from their OpenTelemetry traces."""
    click.get_current_context().obj = take_token_variables()


main.add_command(calibrate)
main.add_command(compare)
main.add_command(demo)
main.add_command(doctor)
main.add_command(evaluators)
main.add_command(export)
main.add_command(failures)
main.add_command(forget)
main.add_command(gate)
main.add_command(regressions)
main.add_command(rescore)
main.add_command(rules)
main.add_command(score)
main.add_command(send)
main.add_command(serve)
main.add_command(train)
