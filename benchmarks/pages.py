"""Times the pages and routes on a large store: python -m benchmarks.pages [--store URL]. Exits 1 if one is slow."""

from __future__ import annotations

import argparse
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack, closing

from benchmarks.large_store import fill_large
from tests.support.postgres import Postgres
from tests.support.service import Service
from tracegrade.store.migrate import open_store

MOST_SECONDS = 0.5
_AGENT = "service=service-3&environment=unknown&agent=agent-17"
_PAGES = (
    "/",
    "/?window=30d",
    "/api/v1/overview?window=30d",
    f"/agent?{_AGENT}",
    f"/agent?{_AGENT}&window=30d",
    f"/api/v1/agent?{_AGENT}&window=7d",
    f"/invocations?{_AGENT}&kind=1",
    "/sessions/conversation-777",
)
# Each is both a page and a route.
_QUERIES = (
    "/compare?service=service-3&a=2.0&b=3.0",
    "/compare?a=gpt-4o-mini&b=gpt-4o&by=model",
    "/failures",
    "/failures?since=30d",
    "/failures?service=service-3&since=30d",
    "/sessions",
    "/sessions?service=service-3&outcome=fail",
    "/invocations",
    "/invocations?user_id=user-77",
    "/invocations?model=gpt-4o-mini",
    "/invocations?model=absent",
    "/invocations?code=call_failed",
    "/invocations?code=absent",
    "/invocations?attribute=order%3D1234",
    "/invocations?session_id=conversation-777",
    "/invocations?text=absent",
    "/invocations?model=gpt-4o",
    "/invocations?attribute=tenant%3Dnorth&release=absent",
    "/sessions?model=absent",
    "/sessions?text=absent",
)
PATHS = (*_PAGES, *(prefix + query for query in _QUERIES for prefix in ("", "/api/v1")))


def measure(store: str, only: str) -> dict[str, float]:
    """Return the median seconds of three requests for each path."""
    with tempfile.TemporaryDirectory() as folder, Service(folder, {"retention": {"days": 90}}, store) as service:
        return {path: statistics.median(_seconds(service, path) for _ in range(3)) for path in PATHS if only in path}


def _seconds(service: Service, path: str) -> float:
    started = time.monotonic()
    reply = service.get(path)
    if reply.status != 200:
        sys.exit(f"{path} answered {reply.status}: {reply.body[-300:].decode(errors='replace')}")
    return time.monotonic() - started


def _new_stores(stack: ExitStack, invocations: int) -> dict[str, str]:
    postgres = Postgres()
    stack.callback(postgres.remove)
    folder = stack.enter_context(tempfile.TemporaryDirectory())
    stores = {"SQLite": f"sqlite:///{folder}/store.db", "PostgreSQL": postgres.new_database()}
    for url in stores.values():
        with closing(open_store(url)) as database:
            fill_large(database, time.time(), invocations)
            if not database.is_sqlite:  # As autovacuum would have, over two weeks.
                with database.writing() as connection:
                    connection.exec_driver_sql("ANALYZE")
    return stores


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store", help="a store that `fill_large` has filled; by default, a new one of each kind")
    parser.add_argument("--invocations", type=int, default=200_000)
    parser.add_argument("--only", default="", help="time only the paths that hold this")
    args = parser.parse_args()
    with ExitStack() as stack:
        stores = {"Store": args.store} if args.store else _new_stores(stack, args.invocations)
        times = {name: measure(url, args.only) for name, url in stores.items()}
    print(f"| Path | {' | '.join(times)} |\n|---|{'---|' * len(times)}")
    for path in next(iter(times.values())):
        print(f"| `{path}` | {' | '.join(f'{each[path] * 1000:.0f} ms' for each in times.values())} |")
    return int(any(seconds > MOST_SECONDS for each in times.values() for seconds in each.values()))


if __name__ == "__main__":
    sys.exit(main())
