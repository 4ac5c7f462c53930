"""Notation in answers that belongs to no language: tool calls, reasoning, code and quotations."""

import re

from tracegrade_evals.lexicon import Rule

# The syntax in which models ask for a call. A runtime that understands it never shows it to the user.
CALL_MARKUP = (
    Rule(
        "call_markup",
        r"<(?:function(?:=|[_-]calls?>)|tool[_-](?:calls?|use|code)>\s*(?:[{<\[]|\w+\s*[({<\n])"
        r"|invoke name=)|\[TOOL_CALLS\]"
        r"|```tool_(?:code|call)[^`]{0,80}[({]|<\|(?:python_tag|tool_call\w*)\|>|\bto=functions\.\w|\bdefault_api\.\w+\(",
        ('<tool_call>{"name": "ping"}</tool_call>', '<function=ping>{"host": "a"}</function>'),
        ("<function ping at 0x7f>", "It strips `<tool_call>` tags.", "```tool_code\nNone\n```"),
    ),
    Rule(
        "call_as_react_step",
        r"(?m)^\W{0,2}Action\W{0,2}:.{1,80}\s+\W{0,2}Action Input\W{0,2}:(?:.*|\s*\{[^`]*\})[\s`]*\z",
        ("Action: search\nAction Input: tide times",),
        ("Action: search\nAction Input: tides\nFinal Answer: at noon",),
    ),
)
# These may be ordinary data or code, so they count only if they name one of the agent's tools.
CALL_SHAPES = (
    Rule(
        "call_as_json",
        r'"(?:name|tool|tool_name|function|action)"\s*:\s*"[\w.-]+"\s*,\s*'
        r'"(?:arguments|parameters|args|params|input|tool_input|action_input)"\s*:',
        ('{"name": "ping", "arguments": {}}',),
        ('{"name": "Ada", "age": 36}',),
    ),
    Rule(
        "call_as_code",
        r"""(?m)^[\s`\[]*[A-Za-z_][\w.-]*\((?:\)|\w+\s*[=:]|["'{]).*[\s`\]]*\z""",
        ('Next:\n```\nping(host="a")\n```',),
        ('I called ping(host="a"), and it answered.',),
    ),
)
# A name that no sentence holds by chance, as `get_order` or `getOrder`.
TOOL_NAME = re.compile(r"[a-z]+[_A-Z][\w.-]+")
NAME = re.compile(r"[A-Za-z_][\w-]*")

# Parts of an answer that are not said to the user in the agent's own voice.
REASONING = re.compile(r"<(think|thinking|thought|scratchpad|reasoning)>.*?(?:</\1>|\Z)", re.DOTALL)
# Each branch starts with a literal, which lets `re` skip ahead. So the text needs a line break before its first line.
CODE_OR_QUOTATION = re.compile(
    r'```.*?(?:```|\Z)|\n[ \t]*>[^\n]*|"[^"\n]{0,400}"|“[^“”]{0,400}”|«[^«»]{0,400}»|「[^「」]{0,400}」|</?\w{1,20}>'
    r"|https?://\S+",
    re.DOTALL,
)
TAG = re.compile(r"</?\w{1,20}>|\\n")
# What wraps the prose in an answer such as {"message": "..."}.
JSON_WRAPPING = re.compile(r'\A\s*\{\s*"\w+"\s*:\s*"|"\s*\}\s*\Z|\\[n"]')
IDENTIFIER = re.compile(r"[0-9]{3}|[A-Z][-_]?[0-9]")
QUESTION_MARK = re.compile("[?¿\uff1f\u061f]")
# The name of a file, or the address of a page.
DOCUMENT = re.compile(r"(?<![\w./:-])[\w./:-]{1,200}\.[a-z]{2,4}\b")
