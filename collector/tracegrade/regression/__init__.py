"""Finds regressions in the scores and behaviour of each agent, and explains them.

`reader` takes observations from the store's score queue and hands them to `monitors`, which holds one `agent_monitor`
for each agent. `detector/` has the sequential tests, and `explain/` attributes a drop to a release, a tool or a
part of the traffic.
"""

from tracegrade.regression.detector.stream import Detector

__all__ = ["Detector"]
