import math
import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.postgres import Postgres
from tracegrade.store.migrate import open_store

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Nothing that a test starts may reach beyond loopback.
for name in [name for name in os.environ if name.startswith(("OTEL_", "TRACEGRADE_")) and "TEST" not in name]:
    del os.environ[name]
os.environ.update(NO_PROXY="127.0.0.1,localhost", no_proxy="127.0.0.1,localhost", DO_NOT_TRACK="1")
# The one exception is the download of the models that the tests name.
os.environ.update(HF_HUB_DISABLE_TELEMETRY="1")


@pytest.fixture(autouse=True)
def searches_ignore_the_clock(monkeypatch):
    """A busy machine would end a page early. Tests of that set their own limit."""
    monkeypatch.setattr("tracegrade.store.search._SEARCH_SECONDS", math.inf)


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    yield server
    server.remove()


@pytest.fixture(params=["sqlite", "postgresql"])
def store_url(request, tmp_path):
    """An empty store of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'store.db'}"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def database(store_url):
    opened = open_store(store_url)
    yield opened
    opened.close()
