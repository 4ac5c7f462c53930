"""Reads the docstrings under an evaluator's fields. Pydantic can, but at import, which would slow every start."""

from __future__ import annotations

import ast
import inspect
import textwrap
from itertools import pairwise


def option_docs(kind: type) -> dict[str, str]:
    docs = {}
    for each in reversed(kind.__mro__):
        try:
            definition = ast.parse(textwrap.dedent(inspect.getsource(each))).body[0]
        except (OSError, TypeError, SyntaxError):  # It was made from a function, or has no source.
            continue
        for pair in pairwise(getattr(definition, "body", ())):
            match pair:
                case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                    docs[name] = inspect.cleandoc(text)
    return docs
