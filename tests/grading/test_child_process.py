import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX descriptors")


@pytest.mark.parametrize("closed", [(0, 1), (2,), (0, 1, 2)])
def test_a_child_answers_though_standard_streams_are_closed(closed):
    script = f"""
import os
from multiprocessing.connection import Connection
from tracegrade.grading.child_process import Child
for descriptor in {closed}:
    os.close(descriptor)
child = Child()
child.run(Connection.send, "here")
assert child.pipe.recv() == "here"
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=30).returncode == 0
