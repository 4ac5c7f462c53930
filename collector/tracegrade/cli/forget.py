"""`tracegrade forget`."""

from __future__ import annotations

import click

from tracegrade.cli.options import filter_from, store_option


@click.command()
@store_option
@click.option("--trace-id", "trace_ids", multiple=True, metavar="ID", help="A trace to erase. Repeatable.")
@click.option("--session-id", metavar="ID", help="A conversation to erase, with every trace of it.")
@click.option("--user-id", metavar="ID", help="An end user to erase, with their conversations.")
@click.option("--service", metavar="NAME", help="The service of that session or user. By default, all are searched.")
def forget(
    store_url: str, trace_ids: tuple[str, ...], session_id: str | None, user_id: str | None, service: str | None
) -> None:
    """Erase a user, session or trace from the store, with its reviews and scores. It works beside a running service."""
    from tracegrade.store.migrate import existing_store
    from tracegrade.text import counted
    from tracegrade.workflows.forget import ownership
    from tracegrade.workflows.forget.erasure import forget as erase

    if not (session_id or user_id or (trace_ids and not service)):
        raise click.UsageError("give --trace-id, or --session-id or --user-id and perhaps --service")
    traces = {bytes.fromhex(filter_from({"trace_id": each}).trace_id or "") for each in trace_ids}
    with existing_store(store_url, "It is safe to run this again") as database:
        found = {
            (name, typed): find(database, typed, service)
            for name, typed, find in (
                ("session_id", session_id, ownership.of_session),
                ("user_id", user_id, ownership.of_user),
            )
            if typed
        }
        traces = traces.union(*(each.traces for each in found.values()))
        done = erase(database, sorted(traces), *(name for each in found.values() for name in each.ids))
        alike = {key: ownership.masked_lookalikes(database, *key, service) for key in found}
    if not done.purged:
        raise click.ClickException(
            "erasing is unfinished: the rows are deleted, but their bytes stay in the store's files while another "
            "program, such as a backup, is reading it. Run this again when that has ended"
        )
    erased = f"{counted(done.traces, 'trace')} and {counted(done.invocations, 'invocation')}"
    for (name, typed), values in alike.items():
        doubt = (
            f"The store holds masked ids that may be this one under another key, or someone else's: {_listed(values)}. "
            "Run this with TRACEGRADE_MASK_KEY set to each key that the service has used, "
            f"or give such an id as --{name.replace('_', '-')}"
        )
        if values and not (found[name, typed].was_masked and all(map(ownership.may_be_chance, values))):
            raise click.ClickException(f"erasing may be unfinished, after {erased}. {doubt}")
        if values:
            click.echo(f"{doubt}.", err=True)
    click.echo(f"Erased {erased}.")
    if shared := {session for each in found.values() for session in each.shared}:
        advice = "They may repeat this user's words; --session-id erases a conversation whole."
        click.echo(f"Other users' turns were kept in these conversations: {_listed(shared)}. {advice}", err=True)


def _listed(ids: set[str]) -> str:
    return ", ".join(map(repr, sorted(ids)[:10])) + (f" and {len(ids) - 10} more" if len(ids) > 10 else "")
