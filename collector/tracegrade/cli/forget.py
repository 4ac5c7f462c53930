"""`tracegrade forget`."""

from __future__ import annotations

import click

from tracegrade.cli.options import filter_from, store_option


@click.command()
@store_option
@click.option("--trace-id", "trace_ids", multiple=True, metavar="ID", help="A trace to erase. Repeatable.")
@click.option("--session-id", metavar="ID", help="A conversation to erase, with every trace of it.")
@click.option("--service", metavar="NAME", help="The service of that session. By default, all are searched.")
def forget(store_url: str, trace_ids: tuple[str, ...], session_id: str | None, service: str | None) -> None:
    """Erase a session or trace from the store, with its reviews and scores. It works beside a running service."""
    from tracegrade.store.migrate import existing_store
    from tracegrade.store.part_queue import PartQueue
    from tracegrade.text import counted
    from tracegrade.workflows import forget as forgetting

    if not (trace_ids or session_id) or (service and not session_id):
        raise click.UsageError("give --trace-id, or --session-id and perhaps --service")
    traces = [bytes.fromhex(filter_from({"trace_id": each}).trace_id or "") for each in trace_ids]
    with existing_store(store_url, "It is safe to run this again") as database:
        waiting = PartQueue(database).backlog(0).total if session_id else 0
        traces += forgetting.traces_of_session(database, session_id, service) if session_id else []
        done = forgetting.forget(database, traces, session_id)
    if not done.purged:
        raise click.ClickException(
            "erasing is unfinished: the rows are deleted, but their bytes stay in the store's files while another "
            "program, such as a backup, is reading it. Run this again when that has ended"
        )
    click.echo(f"Erased {counted(done.traces, 'trace')} and {counted(done.invocations, 'invocation')}.")
    if waiting:
        advice = "If the conversation ended only minutes ago, run this again once they are."
        click.echo(f"{counted(waiting, 'trace')} had not yet been read for a session id. {advice}", err=True)
