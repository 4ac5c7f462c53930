import json
import re
from contextlib import closing
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt

from tests.support import otlp
from tests.support.pipeline import Pipeline
from tests.support.service import run
from tests.support.spans import agent, chat, lookup_turn, says, user
from tracegrade.cli import main
from tracegrade.store.migrate import open_store

CASE = {
    "query": "Where is order 7?",
    "reference": "In Oslo.",
    "expected_tool_use": [{"tool_name": "lookup", "tool_input": {"id": 7}}],
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "suite").mkdir()
    (tmp_path / "suite/order.test.json").write_text(json.dumps([CASE]))
    (tmp_path / "good.pb").write_bytes(otlp.traces(otlp.in_trace("good", lookup_turn(), service_version="1")))
    (tmp_path / "bad.pb").write_bytes(otlp.traces(answered("bad", "No idea.")))
    return tmp_path


def answered(name, answer, prompt=CASE["query"]):
    return otlp.in_trace(name, [agent(1), chat(2, 1, [user(prompt)], says(answer))], service_version="2")


def gate(*args):
    return CliRunner().invoke(main, ["gate", "suite", *args], catch_exceptions=False)


def test_a_good_run_ships_and_a_bad_one_shows_its_difference():
    assert gate("--traces", "good.pb").exit_code == 0
    done = gate("--traces", "bad.pb")
    assert done.exit_code == 1
    for shown in ("Where is order 7?", "In Oslo.", "No idea.", 'missing: lookup({"id": 7})', otlp.trace_id("bad")):
        assert shown in done.stdout


@pytest.mark.parametrize("flags", [("--traces", "good.pb", "bad.pb"), ("--traces=good.pb", "bad.pb")])
def test_several_files_follow_one_flag_and_their_runs_are_averaged(flags):
    [case] = json.loads(gate(*flags, "--json", "-").stdout)["cases"]
    assert (case["runs"], case["score"], case["turns"][0]["actual"]) == (2, 0.5, "No idea.")


def test_filters_and_runs_choose_among_traces():
    assert gate("--traces", "good.pb", "bad.pb", "--version", "1", "--agent-name", "helper").exit_code == 0
    assert "no invocation matches" in gate("--traces", "good.pb", "--agent-name", "other").stdout
    done = gate("--traces", "good.pb", "--runs", "2")
    assert (done.exit_code, "1 of the 2 runs" in done.stdout) == (1, True)


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("order.test.json", {"eval_set_id": "s", "eval_cases": []}, "is empty"),
        ("test_config.json", {"response_match_score": 0.5, "tool_trajectory_avg_scor": 1}, "did you mean"),
        ("test_config.json", {"criteria": {"response_match_score": 0.5, "safety_v1": 0.8}}, "needs a model"),
        ("test_config.json", {"criteria": {"tool_call_count_v1": 3}}, "takes no threshold"),
    ],
)
def test_an_unusable_suite_exits_2(folder, file, content, cause):
    (folder / "suite" / file).write_text(json.dumps(content))
    done = gate("--traces", "good.pb")
    assert (done.exit_code, cause in done.stderr, file in done.stderr) == (2, True, True)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "exactly one source"),
        ("--traces good.pb --agent a:b", "exactly one source"),
        ("--traces absent.pb", "absent.pb"),
        ("--store sqlite:///absent.db", "absent.db"),
        ("--agent nowhere_at_all:run", "nowhere_at_all"),
        ("--agent json", "MODULE:FUNCTION"),
        ("--agent json:dumps --version 1", "does not go with an agent"),
        ("--traces good.pb --outcome pass", "needs a store"),
        ("--traces good.pb --since soon", "--since"),
        ("--traces good.pb --baseline suite/order.test.json", "not a JSON report"),
        ("--traces good.pb --max-drop 0.1", "needs a baseline"),
        ("--traces good.pb --json - --junit -", "a file of its own"),
    ],
)
def test_bad_usage_exits_2(flags, cause):
    done = gate(*flags.split())
    assert (done.exit_code, cause in done.stderr) == (2, True), done.stderr


def test_a_baseline_shows_what_got_worse_and_can_fail_the_suite(folder):
    (folder / "suite/test_config.json").write_text('{"criteria": {"response_match_score": 0.4}}')
    gate("--traces", "good.pb", "--json", "out/base.json")
    later = ("--traces", "good.pb", "bad.pb", "--baseline", "out/base.json")
    done = gate(*later)
    assert (done.exit_code, "response_match_score went from 1.000 to 0.500" in done.stdout) == (0, True)
    assert gate(*later, "--max-drop", "0.5").exit_code == 0
    assert gate(*later, "--max-drop", "0.4", "--junit", "j.xml").exit_code == 1
    assert ElementTree.parse("j.xml").getroot().get("failures") == "1"


def test_the_first_format_of_baseline_is_still_read(folder):
    metric = {"name": "response_match_score", "score": 1.0, "threshold": 0.8, "outcome": "pass", "gating": True}
    case = {"file": None, "status": "passed", "score": 1, "runs": 1, "problems": [], "metrics": [metric], "turns": []}
    cases = [{"id": "order:order", **case}, {"id": "gone", **case}]
    (folder / "b.json").write_text(
        json.dumps({"format": 1, "passed": True, "score": 1, "problems": [], "cases": cases})
    )
    found = json.loads(gate("--traces", "bad.pb", "--baseline", "b.json", "--json", "-").stdout)["baseline"]
    assert [change["metric"] for change in found["worse"]] == [None, "response_match_score"]
    assert found["removed"] == ["gone"]


def test_users_text_stays_text_in_every_form(folder):
    text = "]]> a|b `c` ``d <b>x</b> [l](u) \x1b[2J\x00\ufffe\n::error::x ##[error]y [/red] e\\|f"
    cases = [{"name": "::stop-commands::" + text, "data": [CASE]}]
    (folder / "suite/order.test.json").write_text(json.dumps(cases))
    (folder / "odd.pb").write_bytes(otlp.traces(answered("odd", text)))
    log = gate("--traces", "odd.pb", "--json", "r.json", "--junit", "r.xml", "--markdown", "r.md").stdout
    assert not re.search(r"(?m)^\s*::|##\[|[\x00\x1b]", log)
    assert "[/red]" in log
    assert json.loads((folder / "r.json").read_text())["cases"][0]["turns"][0]["actual"] == text
    assert "]]> a|b" in ElementTree.parse("r.xml").find(".//failure").text
    html = MarkdownIt("commonmark").enable("table").render((folder / "r.md").read_text())
    assert set(re.findall(r"<(\w+)", html)) <= {"h2", "h3", "table", "thead", "tbody", "tr", "th", "td", "code", "br"}
    assert "<td><code>]]&gt; a|b `c` ``d &lt;b&gt;x&lt;/b&gt; [l](u) \\x1b[2J" in html


def test_a_staging_version_is_gated_from_the_store(folder):
    url = f"sqlite:///{folder}/store.db"
    with closing(open_store(url)) as database:
        pipeline = Pipeline(database)
        pipeline.send(otlp.in_trace("good", lookup_turn(), service_version="1") + answered("bad", "No idea."))
        pipeline.wait()
        codes = [gate("--store", url, "--version", version).exit_code for version in "123"]
    assert codes == [0, 1, 1]


def test_the_command_ends_although_the_agent_hangs_in_a_thread_pool(folder):
    (folder / "stuck.py").write_text(
        "import asyncio, time\nasync def run(prompt):\n print('noise')\n await asyncio.to_thread(time.sleep, 600)"
    )
    done = run("gate", "suite", "--agent", "stuck:run", "--timeout", "0.3", "--json", "-")
    assert done.returncode == 1
    assert json.loads(done.stdout)["cases"][0]["problems"] == ["turn 1: the agent did not finish within 0.3 s"]
