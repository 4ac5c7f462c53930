"""What has been released stays: Python names, commands, config keys, reason codes, routes and metrics."""

import pytest

from tests.support.surface import RECORDED, surface


@pytest.fixture(scope="module")
def today():
    return set(surface())


@pytest.fixture(scope="module")
def released():
    return set(RECORDED.read_text(encoding="utf-8").splitlines())


def test_nothing_released_is_gone_or_changed(today, released):
    lost = "\n".join(sorted(released - today))
    assert not lost, f"Users rely on these. Restore them, and add what is new beside them:\n{lost}"


def test_every_addition_is_recorded(today, released):
    added = "\n".join(sorted(today - released))
    assert not added, f"If these are meant to be public, record them with `python -m tests.support.surface`:\n{added}"
