"""Finds the outside programs that some tests need."""

import os
import shutil
import socket
import time

import pytest


def program(*names, folders=()):
    """Return the first of these programs that is installed. Without one, skip; or fail, where CI requires them all."""
    path = os.pathsep.join([os.environ["PATH"], *map(str, folders)])
    for name in names:
        if found := shutil.which(name, path=path):
            return found
    give_up = pytest.fail if os.environ.get("TRACEGRADE_TEST_REQUIRE_PROGRAMS") else pytest.skip
    return give_up(f"{names[0]} is not installed")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=60, what=None):
    """Return the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what or condition}"
        time.sleep(0.05)
    return value
