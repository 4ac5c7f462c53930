import pytest

from tests.support import otlp
from tests.support.spans import span
from tests.support.trace_files import json_lines
from tests.support.turns import turn
from tracegrade.errors import InputError
from tracegrade.ingest.files import read_exports


def test_a_folder_is_walked_in_order_and_other_files_are_noted(tmp_path):
    (tmp_path / "b").mkdir()
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    for name in ("c", "b/z", "a"):
        (tmp_path / name).write_bytes(otlp.traces(turn(name)))
    others = {"README.md": '{"resourceSpans": [...]}', "expected.json": '{"a": 1}', ".swap": "", "new.jsonl": ""}
    for name, text in others.items():
        (tmp_path / name).write_text(text)
    notes = []
    traces = [export.chunks[0].trace_id.hex() for export in read_exports([tmp_path], notes.append)]
    assert traces == [otlp.trace_id(name) for name in ("a", "b/z", "c")]
    assert ("expected.json: not a trace file" in notes[2], notes[3:]) == (True, ["More files passed over: 1"])


def test_a_broken_trace_file_in_a_folder_is_an_error(tmp_path):
    (tmp_path / "cut.json").write_text(json_lines(turn("a"))[:50])
    with pytest.raises(InputError, match=r"cut\.json, line 1"):
        list(read_exports([tmp_path]))


@pytest.mark.parametrize("names", [[], ["notes.txt"]])
def test_a_folder_with_no_trace_files_is_an_error(tmp_path, names):
    for name in names:
        (tmp_path / name).write_text("hello")
    with pytest.raises(InputError, match="no trace files were found"):
        list(read_exports([tmp_path]))


def test_many_files_with_no_agent_spans_make_one_note(tmp_path):
    for number in range(1, 31):
        (tmp_path / f"{number}.pb").write_bytes(otlp.traces([span(number, name="GET /", scope="flask")]))
    notes = []
    list(read_exports([tmp_path], notes.append))
    [note] = notes
    assert note.startswith("30 files")
    assert note.endswith("30 spans; services 'support'; span names 'GET /'; scopes 'flask'.")
