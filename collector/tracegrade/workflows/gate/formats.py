"""The report as a file: JSON, JUnit XML or Markdown."""

from __future__ import annotations

import json
import re
from xml.etree import ElementTree

import msgspec

from tracegrade.workflows.gate.report import CaseReport, Report
from tracegrade.workflows.gate.text import STATUS_WORDS, case_table, details, notes, one_line, verdict

# GitHub refuses a step's summary of over 1 MiB.
_MAX_MARKDOWN_BYTES = 900_000


def as_json(report: Report) -> str:
    plain = json.dumps(msgspec.to_builtins(report, enc_hook=str))
    # JSON has no NaN, which a tool's arguments may hold.
    return json.dumps(json.loads(plain, parse_constant=str), indent=2, ensure_ascii=False) + "\n"


def as_junit(report: Report) -> str:
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name="tracegrade gate")
    for case in report.cases:
        test = ElementTree.SubElement(suite, "testcase", classname="tracegrade.gate", name=one_line(case.id))
        if case.file:
            test.set("file", one_line(case.file))
        if case.status != "passed":
            kind, message = "failure" if case.status == "failed" else "error", one_line("; ".join(case.problems))
            ElementTree.SubElement(test, kind, type=case.status, message=message).text = case_table(case)
    # Add a failing test for a suite that fails only as a whole, which would otherwise show as green.
    if not report.passed and all(case.status == "passed" for case in report.cases):
        test = ElementTree.SubElement(suite, "testcase", classname="tracegrade.gate", name="the suite as a whole")
        ElementTree.SubElement(test, "failure", type="failed", message=verdict(report)).text = str(report)
    for element in (root, suite):
        for name, path in (("tests", "testcase"), ("failures", "testcase/failure"), ("errors", "testcase/error")):
            element.set(name, str(len(suite.findall(path))))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def as_markdown(report: Report) -> str:
    failing = [case for case in report.cases if case.status != "passed"]
    rows = [
        f"| {_cell(case.id)} | {STATUS_WORDS[case.status]} | {case.score:.3f} | {case.runs} |"
        for case in sorted(report.cases, key=lambda case: case.status == "passed")
    ]
    blocks = [
        f"## {verdict(report)}",
        "\n".join(["| Case | Verdict | Score | Runs |", "|---|---|--:|--:|", *rows]),
        *("\n".join([f"### {title}\n", *(f"- {_code(line)}" for line in lines)]) for title, lines in notes(report)),
        *map(_case_section, failing),
    ]
    whole = ("\n\n".join(blocks) + "\n").encode()
    if len(whole) <= _MAX_MARKDOWN_BYTES:
        return whole.decode()
    return whole[: whole.rindex(b"\n", 0, _MAX_MARKDOWN_BYTES)].decode() + "\n\nThe rest is in the JSON report.\n"


def _case_section(case: CaseReport) -> str:
    rows = [f"| {label} | {'<br>'.join(map(_cell, lines))} |" for label, lines in details(case)]
    return "\n".join([f"### {STATUS_WORDS[case.status]} {_code(case.id)}\n", "| | |", "|---|---|", *rows])


def _code(text: str) -> str:
    """Wrap a text in a code span, the only place where GitHub makes no link, mention, emoji or formula of it."""
    line = one_line(text)
    fence = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    return f"{fence} {line} {fence}" if line else ""


def _cell(text: str) -> str:
    # Renderers disagree on a pipe that follows a backslash, so the two are kept apart.
    return _code(text).replace("\\|", "\\ |").replace("|", "\\|")
