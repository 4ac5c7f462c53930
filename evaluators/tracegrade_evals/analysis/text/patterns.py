"""Regular expressions run by RE2, so that none, not even a user's, can take more than linear time."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Annotated, Any, Generic, NamedTuple, TypeVar

from pydantic import AfterValidator

from tracegrade_evals.lexicon import Rule

_MIN_MEMORY, _MAX_MEMORY = 8 << 20, 48 << 20
_MEMORY_PER_CHARACTER = 2 << 10
_LONG_TEXT, _NEAR = 1000, 64


def search(pattern: str, text: str, skip: int = 0) -> tuple[int, int] | None:
    """Return where the pattern first matches in the text, or None. The first `skip` characters are only context."""
    encoded = _encoded(text)
    match = _compiled(pattern).search(encoded, len(_encoded(text[:skip])) if skip else None)
    if match is None:
        return None
    start, end = match.span()
    if len(encoded) == len(text):
        return start, end
    return len(encoded[:start].decode(errors="replace")), len(encoded[:end].decode(errors="replace"))


def matches_near(pattern: re.Pattern[str], hint: str, text: str) -> Iterator[re.Match[str]]:
    """Yield what `pattern.finditer` would, given an RE2 hint that matches near the start of each match.

    Python's engine takes up to a hundred times as long to pass over the rest of a long text.
    """
    places = _places_near(hint, text) if len(text) >= _LONG_TEXT else None
    if places is None:
        yield from pattern.finditer(text)
        return
    done = 0
    for start, end in places:
        for at in range(max(start, done), end):
            if at >= done and (match := pattern.match(text, at)):
                yield match
                done = match.end()
        done = max(done, end)


def _places_near(hint: str, text: str) -> list[tuple[int, int]] | None:
    """Return the stretches of the text around the hint's matches, or None if they are too many to be of use."""
    encoded, characters, done = _encoded(text), 0, 0
    places: list[tuple[int, int]] = []
    for match in _compiled(hint).finditer(encoded):
        if len(places) * 8 * _NEAR > len(text):
            return None
        start, end = match.span()
        characters, done = characters + len(encoded[done:start].decode(errors="ignore")), start
        places.append((characters - _NEAR, characters + end - start + _NEAR // 8))
    return places


def matches_whole(pattern: str, text: str) -> bool:
    return _compiled(pattern).fullmatch(_encoded(text)) is not None


def _encoded(text: str) -> bytes:
    # RE2 reads UTF-8, which has no lone surrogates. Each becomes one "?", so offsets hold.
    return text.encode(errors="replace")


@lru_cache(maxsize=1024)
def _compiled(pattern: str) -> Any:
    import re2

    try:
        return re2.compile(_encoded(pattern), _options(len(pattern)))
    except re2.error as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error.args[0]
        raise ValueError(
            f"{pattern!r} is not a valid regular expression: {cause}"
            " (the syntax is RE2's, which has no lookaround or backreferences)"
        ) from None


def _options(length: int) -> Any:
    """Let a long pattern keep more of its automaton. RE2 is ten times slower where that outgrows its memory."""
    import re2

    options = re2.Options()
    options.log_errors = False
    options.max_mem = min(max(_MIN_MEMORY, length * _MEMORY_PER_CHARACTER), _MAX_MEMORY)
    return options


def _checked(pattern: str) -> str:
    _compiled(pattern)
    return pattern


Pattern = Annotated[str, AfterValidator(_checked)]
"""An option that holds a regular expression. It stays a string, so it can be dumped, pickled and compared."""


T = TypeVar("T")


class Prefilter(Generic[T]):
    """A set of RE2 patterns that says in one quick pass which slower searches are worth running.

    Each search has a key and a hint. A hint may match more than its search does, but never less.
    """

    def __init__(self, hints: Mapping[T, str]) -> None:
        self._keys = tuple(hints)
        self._hints = tuple(hints.values())

    def __call__(self, text: str) -> list[T]:
        """Return the keys whose hints match the text, in the order given."""
        found = self._compiled.Match(text.encode(errors="replace"))
        return [self._keys[at] for at in sorted(found)] if found else []

    @cached_property
    def _compiled(self) -> Any:
        return _compiled_set(self._hints)


class ByteSearch:
    """Says whether a pattern occurs in bytes that need not be UTF-8. In it, a class or an escape matches one byte."""

    def __init__(self, pattern: Callable[[], str]) -> None:
        """`pattern` is called at the first search."""
        self._pattern = pattern

    def __call__(self, data: bytes) -> bool:
        return bool(self._compiled.Match(data))

    @cached_property
    def _compiled(self) -> Any:
        return _compiled_set([self._pattern()], by_byte=True)


def _compiled_set(patterns: Sequence[str], *, by_byte: bool = False) -> Any:
    import re2

    options = _options(sum(map(len, patterns)))
    if by_byte:
        options.encoding = re2.Options.Encoding.LATIN1
    compiled = re2.Set.SearchSet(options)
    for pattern in patterns:
        compiled.Add(_encoded(pattern))
    compiled.Compile()
    return compiled


class RuleMatch(NamedTuple):
    """The name of a rule, and where it matched."""

    rule: str
    start: int
    end: int


class RuleSet:
    """Rules that are searched for together. Text that matches none costs one pass."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self._matching = Prefilter({rule: rule.pattern for rule in rules})

    def matches(self, text: str) -> Iterator[RuleMatch]:
        """Yield each rule's first match, in the order of the rules."""
        for rule in self._matching(text):
            if found := search(rule.pattern, text):
                yield RuleMatch(rule.name, *found)

    def names(self, text: str) -> set[str]:
        """Return the names of the rules that match. This takes one pass, as it does not ask where."""
        return {rule.name for rule in self._matching(text)}

    def first(self, text: str) -> RuleMatch | None:
        return next(self.matches(text), None)
