"""Saves a DeBERTa model the work that is the same for every text."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


def project_positions_once(model: Any) -> None:
    """Each layer projects all 512 relative positions at every call, which costs more than a short text does.

    The outputs do not change. A model that is built in any other way is left alone.
    """
    encoder = getattr(model.base_model, "encoder", None)
    if encoder is None or not hasattr(encoder, "get_rel_embedding"):
        return
    if (positions := encoder.get_rel_embedding()) is None:
        return
    encoder.get_rel_embedding = lambda: positions
    for name, module in encoder.named_modules():
        if name.endswith(("query_proj", "key_proj")):
            module.forward = _remembering(module.forward, positions)


def _remembering(project: Callable[[Any], Any], positions: Any) -> Callable[[Any], Any]:
    projected = {}

    def forward(states: Any) -> Any:
        if states.data_ptr() != positions.data_ptr():
            return project(states)
        if states.shape not in projected:
            projected[states.shape] = project(states)
        return projected[states.shape]

    return forward
