import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


def exit_code_of(script):
    """In a process of its own, since one with threads does not fork."""
    imports = "import os, signal\nfrom tracegrade.grading.child_process import Child, forked_children\n"
    return subprocess.run([sys.executable, "-c", imports + script], timeout=30).returncode


def test_ctrl_c_in_the_middle_of_a_fork_leaves_no_child_to_wait_for():
    script = """
import multiprocessing
signal.signal(signal.SIGINT, signal.default_int_handler)
os.register_at_fork(after_in_parent=lambda: os.kill(os.getpid(), signal.SIGINT))
try:
    with forked_children(2):
        os._exit(99)
except KeyboardInterrupt:
    os._exit(len(multiprocessing.active_children()))
"""
    assert exit_code_of(script) == 0


@pytest.mark.parametrize("closed", [(0, 1), (2,), (0, 1, 2)])
def test_children_answer_though_standard_streams_are_closed(closed):
    script = f"""
from multiprocessing.connection import Connection
for descriptor in {closed}:
    os.close(descriptor)
with forked_children(1) as children:
    children.append(Child())
    for child in children:
        child.run(Connection.send, "here")
    assert [child.pipe.recv() for child in children] == ["here", "here"]
"""
    assert exit_code_of(script) == 0
