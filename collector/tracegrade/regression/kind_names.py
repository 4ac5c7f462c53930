"""Erases the names of kinds of request, which are users' words, from the monitors and their active regressions."""

from __future__ import annotations

from collections.abc import Callable

from msgspec.structs import replace

from tracegrade.config.model import Regressions
from tracegrade.regression.agent_monitor import AgentMonitor
from tracegrade.regression.kinds import Kind, Kinds
from tracegrade.store.database import Database
from tracegrade.store.leases import revoke_leader
from tracegrade.store.regression_records import AgentKey, Drop
from tracegrade.store.regressions import RegressionStore


def erase_names(database: Database, chosen: Callable[[Kind], bool]) -> None:
    """Erase the chosen kinds' names. Their baselines stay, and the next request of a kind names it again."""
    store = RegressionStore(database)

    def changed(agent_key: AgentKey) -> AgentMonitor | None:
        monitor = AgentMonitor(Regressions(), store.state(agent_key))
        named = [kind for kind in monitor.kinds.kinds.values() if kind.name and chosen(kind)]
        for kind in named:
            kind.name = []
        return monitor if named else None

    for agent_key in filter(changed, [status.agent_key for status in store.statuses()]):
        with database.writing() as connection:
            # Stop the detectors' worker from writing, and only then read what is to be changed.
            revoke_leader(connection, "detect")
            if not (monitor := changed(agent_key)):
                continue
            status = next(each for each in store.all_statuses() if each.agent_key == agent_key)
            watches = [replace(each, drop=each.drop and _renamed(each.drop, monitor.kinds)) for each in status.watches]
            store.save_monitors(connection, [(replace(status, watches=tuple(watches)), monitor.state())])
            own = [each for each in store.regressions(active=True) if each.agent_key == agent_key]
            store.save_regressions(connection, [replace(each, drop=_renamed(each.drop, monitor.kinds)) for each in own])


def _renamed(drop: Drop, kinds: Kinds) -> Drop:
    return replace(drop, kinds=tuple(replace(kind, name=kinds.topic_name(kind.id)) for kind in drop.kinds))
