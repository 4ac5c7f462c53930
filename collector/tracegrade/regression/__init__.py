"""Finds regressions in the scores and behaviour of each agent, and explains them."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tracegrade.regression.detector.stream import Detector

__all__ = ["Detector"]


def __getattr__(name: str) -> object:
    """Loaded on first use, so that importing one module of this package does not import the rest."""
    if name != "Detector":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from tracegrade.regression.detector.stream import Detector

    return Detector
