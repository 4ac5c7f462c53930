import json
import subprocess

from msgspec.structs import replace

from tests.support import otlp
from tests.support.service import COMMAND, run
from tests.support.spans import agent, lookup_turn, span, span_id
from tests.support.trace_files import jaeger, json_lines
from tests.support.turns import quote, turn


def write(folder, name, spans):
    (folder / name).write_bytes(otlp.traces(spans))
    return folder / name


def test_the_table_shows_each_failure_with_its_reason_and_exits_0(tmp_path):
    done = run("score", write(tmp_path, "a.pb", quote("good") + quote("bad", "$95")))
    assert done.returncode == 0
    assert "grounding: $95 appears in no tool result" in done.stdout
    [totals] = [line.split() for line in done.stdout.splitlines() if line.startswith("  grounding")]
    assert totals[:7] == ["grounding", "1", "1", "0", "0", "0", "50%"]


def test_trace_text_is_neither_markup_nor_a_control_code(tmp_path):
    done = run("score", write(tmp_path, "a.pb", turn("a", "[/red] :smile: \x1b[2J")))
    assert "[/red] :smile: \ufffd[2J" in done.stdout


def test_files_are_one_pool_in_any_order(tmp_path):
    verify = turn("1", calls=[("verify", {}, "ok")], session="s", content=False)
    refund = turn("2", calls=[("refund", {}, "ok")], session="s", content=False, later=60)
    (tmp_path / "config.yaml").write_text("evaluators: {tool_policy: {before: {refund: [verify]}}}")
    files = [write(tmp_path, "a.pb", refund[2:]), write(tmp_path, "b.pb", refund[:2] + verify)]
    done = run("score", "--json", "--config", tmp_path / "config.yaml", *files)
    first, second = map(json.loads, done.stdout.splitlines())
    assert (first["trace_id"], second["partial"]) == (otlp.trace_id("1"), False)
    assert {r["evaluator"]: r["outcome"] for r in second["results"]}["tool_policy"] == "pass"


def test_a_missing_file_exits_2_and_is_named(tmp_path):
    done = run("score", tmp_path / "absent.json")
    assert (done.returncode, done.stdout, "absent.json" in done.stderr) == (2, "", True)


def test_a_jaeger_export_without_the_agents_parent_is_whole_from_standard_input():
    root, *rest = lookup_turn()
    export = jaeger([replace(root, parent_id=span_id(99)), *rest])
    invocation = json.loads(run("score", "--json", "-", input=json.dumps(export)).stdout)
    assert (invocation["partial"], invocation["final_response"]) == (False, "In Oslo.")


def test_a_file_with_no_agent_spans_says_what_it_held(tmp_path):
    done = run("score", write(tmp_path, "web.pb", [span(1, name="GET /")]))
    assert (done.returncode, done.stdout) == (0, "")
    assert "web.pb has no agent spans. It holds 1 span; services 'support'; span names 'GET /'" in done.stderr


def test_agent_spans_that_make_no_invocation_are_explained():
    assert "No invocation was found. No span shows" in run("score", "-", input=json_lines([agent(1)])).stderr


def test_a_closed_pipe_is_quiet(tmp_path):
    for options in ([], ["--json"]):
        command = [COMMAND, "score", *options, write(tmp_path, "a.pb", turn("a"))]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            process.stdout.close()
            assert process.stderr.read() == b""
