"""A monitor's state is stored by field name, and a decoder skips unknown names without an error."""

import msgspec
import pytest

from tracegrade.regression.agent_monitor import _State
from tracegrade.regression.detector.active_regression import ActiveRegression
from tracegrade.regression.detector.conversations import Conversations, _Conversation
from tracegrade.regression.detector.e_detector import Component, EDetector
from tracegrade.regression.detector.moments import Moments
from tracegrade.regression.detector.series import ReleaseComparison, Series
from tracegrade.regression.detector.version_series import VersionSeries
from tracegrade.regression.detector.watch_monitor import WatchMonitor

RELEASED_FIELDS = {
    _State: "tracks conversations releases",
    Conversations: "recent invocations turns openings repeats",
    _Conversation: "day_began_at turns_today turns failed",
    WatchMonitor: "versions at passed_over detected_at measure ending",
    VersionSeries: "name series live",
    Series: "measure seen anchor at week_began_at before_week evidence trials slump",
    ReleaseComparison: "own others at evidence",
    ActiveRegression: (
        "began_at before after trough latest before_latest upturn release release_seen_at others others_since"
    ),
    EDetector: "bets",
    Component: "wealth streak since marks",
    Moments: "count weight total squares",
}


@pytest.mark.parametrize("struct", RELEASED_FIELDS)
def test_released_fields_keep_their_stored_names_and_places(struct):
    released = RELEASED_FIELDS[struct].split()
    assert [field.encode_name for field in msgspec.structs.fields(struct)][: len(released)] == released
