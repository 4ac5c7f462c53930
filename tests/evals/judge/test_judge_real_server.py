"""The client against a real model server. The model is too small to judge, so this proves the protocol alone."""

import os
import subprocess
import sysconfig
import urllib.request
from importlib.util import find_spec

import pytest

from tests.support.programs import free_port, program, wait_for
from tracegrade_evals import Judge, JudgeError
from tracegrade_evals.judge import metering

pytestmark = pytest.mark.slow

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTION = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "What is the capital of France?"}]


@pytest.fixture
def base_url(tmp_path):
    missing = [name for name in ("transformers", "accelerate", "openai") if not find_spec(name)]
    if missing and not os.environ.get("TRACEGRADE_TEST_REQUIRE_PROGRAMS"):
        pytest.skip(f"the model server needs {', '.join(missing)}")
    transformers = program("transformers", folders=[sysconfig.get_path("scripts")])
    port, log = free_port(), tmp_path / "server.log"
    options = f"--host 127.0.0.1 --port {port} --device cpu --dtype float32"
    quiet = {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1", "OMP_NUM_THREADS": "1"}
    with log.open("w") as output:
        server = subprocess.Popen(
            [transformers, "serve", MODEL, *options.split()], env=os.environ | quiet, stdout=output, stderr=output
        )

    def ready():
        assert server.poll() is None, log.read_text()
        try:
            with urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=5):
                return True
        except OSError:
            return False

    try:
        wait_for(ready, seconds=400)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.kill()
        server.wait()


@pytest.mark.timeout(600)
def test_a_real_server_answers_and_its_failures_are_understood(base_url):
    def judge(**options):
        return Judge(**{"base_url": base_url, "model": MODEL, "timeout_seconds": 120, "max_tokens": 60, **options})

    with metering() as requests:
        reply = judge().ask(QUESTION, {"type": "object"})
    assert "Paris" in reply.text
    assert reply.model.startswith(MODEL)
    assert requests[-1].outcome == "ok"
    # The server's count includes the chat template, which an estimate from the text would not reach.
    assert requests[-1].input_tokens > 20
    assert 0 < requests[-1].output_tokens < 60

    for options, code in [({"max_tokens": 2}, "truncated"), ({"base_url": f"{base_url}/wrong"}, "rejected")]:
        with pytest.raises(JudgeError) as caught:
            judge(**options).ask(QUESTION)
        assert (caught.value.code, caught.value.transient) == (code, False)
