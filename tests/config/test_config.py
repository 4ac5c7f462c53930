import pytest

from tracegrade.errors import InputError
from tracegrade.grading.checks import checks_of
from tracegrade.grading.plan import load_config


@pytest.fixture
def load(tmp_path):
    def load_text(text, encoding="utf-8"):
        (tmp_path / "config.yaml").write_text(text, encoding)
        return load_config(tmp_path / "config.yaml")

    return load_text


def names(config):
    return [check.name for check in checks_of(config)]


@pytest.mark.parametrize("text", ["", "# nothing\n", "traces:\nevaluators:\n"])
def test_an_empty_config_is_the_defaults(load, text):
    assert load(text).model_dump() == load_config(None).model_dump()


def test_entries_add_to_change_or_remove_the_defaults(load):
    config = load(
        "evaluators:\n  grounding: false\n  data_leak:\n  no_delete: {type: tool_policy, forbidden: [delete]}"
    )
    assert set(names(config)) == set(names(load_config(None))) - {"grounding"} | {"no_delete"}
    assert names(load("default_evaluators: false\nevaluators: {data_leak: true}")) == ["data_leak"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("trace: {}", "trace: unknown key; did you mean traces?"),
        ("traces: {sample_rate: 10}", "traces.sample_rate: Input should be less than or equal to 1"),
        ("traces: {grace_seconds: .nan}", "traces.grace_seconds: Input should be a finite number"),
        (
            "evaluators: {groundin: {}}",
            "evaluators.groundin: there is no evaluator 'groundin'; did you mean grounding?",
        ),
        (
            "evaluators: {grounding: {treshold: 1}}",
            "evaluators.grounding.treshold: unknown key; did you mean threshold?",
        ),
        ("evaluators: {grounding: {where: {version: 1.10}}}", "where.version: 1.1 is not text; put it in quotes"),
        ("evaluators: {'a|b': {type: grounding}}", "the name 'a|b' must be"),
        ("evaluators: {mine: {type: 'absent.py:Mine'}}", "there is no file"),
        ("evaluators: {mine: {type: 'json:Absent'}}", "json has no 'Absent'"),
        ("evaluators: [grounding]", "evaluators: expected keys and values"),
        ("traces: {}\ntraces: {}", "line 2: the key traces is repeated"),
        ("traces:\n\tgrace_seconds: 1", "YAML takes spaces, not tabs"),
        ("traces:\n  grace_seconds:\xa01\n  idle_seconds: 2", "no-break space"),
    ],
)
def test_a_fault_is_named_with_its_file_and_key(load, text, cause):
    with pytest.raises(InputError, match=r"config\.yaml: ") as error:
        load(text)
    assert cause in str(error.value)


def test_a_config_in_a_legacy_encoding_is_named_with_its_line(load):
    with pytest.raises(InputError, match="line 2: this is not UTF-8"):
        load("traces: {}\n# caf\xe9", "cp1252")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows_reads_the_same(load, encoding):
    assert load("traces:\r\n  grace_seconds: 3\r\n", encoding).traces.grace_seconds == 3
