"""Whether two globs can match the same path, decided from the patterns alone.

A glob is a row of segments in which `**` stands for any run of them. A segment is a row of characters in which `*`
stands for any run of them. One function, `_meet`, decides both levels, and it never backtracks.
"""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeVar

from beespace.hub.reservations import folding
from beespace.protocol.errors import Invalid

T = TypeVar("T")

# The characters in all of a glob's readings together. It bounds the cost of a comparison.
MAX_EXPANSION = 2048
MAX_STEPS = 500_000
# A set that reaches beyond ASCII may hold every letter that has a case, and folding it looks at each.
_STEPS_TO_FOLD_A_SET = 3000
_LAST = "\U0010ffff"
_SPECIAL = re.compile(r"[*?[{\\]")
_TOKEN = re.compile(r"\\.|\[[!^]?\]?[^]/]*\]|.", re.DOTALL)

Characters = tuple[tuple[str, str], ...]  # Inclusive ranges.
Spelling = tuple[Characters | None, ...]  # None is `*`.
Segment = tuple[Spelling, ...]
Pattern = tuple[Segment | None, ...]  # None is `**`.

_ANY: Characters = (("\x01", _LAST),)
_ANY_SEGMENT: Segment = ((None,),)


@dataclass(frozen=True)
class Branch:
    """One choice among a glob's braces."""

    pattern: Pattern
    names: tuple[str, ...]  # The plain names that it starts with.

    @property
    def is_plain(self) -> bool:
        return len(self.names) == len(self.pattern)


@lru_cache(maxsize=4096)
def parse(glob: str, ignores_case: bool) -> tuple[Branch, ...]:
    branches = []
    room = MAX_EXPANSION
    for tokens in _without_braces(list(_tokens(glob))):
        parts = [list(part) for is_slash, part in itertools.groupby(tokens, "/".__eq__) if not is_slash]
        room -= sum(map(_expanded_length, parts)) + 1
        if room < 0:
            raise _too_intricate()
        if tokens[-1:] == ["/"]:
            parts.append(["*", "*"])
        pattern = [None if part == ["*", "*"] else _segment(part, ignores_case) for part in parts]
        if pattern and pattern[-1] is None:
            pattern.append(_ANY_SEGMENT)  # `src/**` is what lies in src, not a file of that name.
        plain = itertools.takewhile(lambda part: not any(map(_is_wild, part)), parts)
        names = ["".join(token[-1] for token in part) for part in plain]
        branches.append(Branch(tuple(pattern), tuple(map(folding.fold, names) if ignores_case else names)))
    return tuple(branches)


def _expanded_length(tokens: list[str]) -> int:
    """The characters in all readings of a segment. Each pair of brackets has two readings."""
    readings: int = 2 ** sum(map(_is_bracket, tokens))
    return len("".join(tokens)) * readings


class Comparer:
    """Decides overlaps for one request, within a budget, so that no request can hold up the hub's writer."""

    def __init__(self) -> None:
        self._steps_left = MAX_STEPS
        self._folded: set[str] = set()

    def overlap(self, first: str, second: str, *, ignores_case: bool = False) -> bool:
        return any(
            _holds(a, b) or _holds(b, a) or self._meet(a.pattern, b.pattern, self._segments_meet)
            for a, b in itertools.product(self._parse(first, ignores_case), self._parse(second, ignores_case))
        )

    def _parse(self, glob: str, ignores_case: bool) -> tuple[Branch, ...]:
        if ignores_case and not glob.isascii() and glob not in self._folded:
            self._folded.add(glob)
            wide_sets = [token for token in _tokens(glob) if _is_bracket(token) and not token.isascii()]
            self._spend(_STEPS_TO_FOLD_A_SET * len(wide_sets))
        return parse(glob, ignores_case)

    def _segments_meet(self, a: Segment, b: Segment) -> bool:
        return any(self._meet(first, second, self._characters_meet) for first, second in itertools.product(a, b))

    def _characters_meet(self, a: Characters, b: Characters) -> bool:
        self._spend(len(a) * len(b))
        return any(low <= other_high and other_low <= high for low, high in a for other_low, other_high in b)

    def _meet(self, a: Sequence[T | None], b: Sequence[T | None], agree: Callable[[T, T], bool]) -> bool:
        self._spend(3 + (len(a) + len(b)) // 16)
        return _meet(a, b, agree)

    def _spend(self, steps: int) -> None:
        self._steps_left -= steps
        if self._steps_left < 0:
            raise Invalid(
                "These scopes are too intricate to compare with those already held. Reserve a folder instead.",
                code="bad_scope",
            )


def stem(glob: str) -> str:
    """The plain start of all that a glob matches, with its case folded.

    Of two globs that overlap, whether or not case is ignored, one's stem starts the other's.
    """
    if not _SPECIAL.search(glob):  # Every edited file is asked about, and `parse` would remember each.
        return folding.fold("".join(f"{name}/" for name in glob.split("/") if name))
    columns = zip(*(branch.names for branch in parse(glob, False)), strict=False)
    shared = itertools.takewhile(lambda names: len(set(names)) == 1, columns)
    return folding.fold("".join(f"{names[0]}/" for names in shared))


def _holds(folder: Branch, other: Branch) -> bool:
    """`src/auth` could be a file, but beside `src/auth/login.py` it is that file's folder."""
    return folder.is_plain and other.names[: len(folder.names)] == folder.names


def _meet(a: Sequence[T | None], b: Sequence[T | None], agree: Callable[[T, T], bool]) -> bool:
    """Whether some row fits both. None stands for any run of items."""

    def fits(left: Sequence[T], right: Sequence[T]) -> bool:
        return all(map(agree, left, right))

    runs, others = sorted((_runs(a), _runs(b)), key=len, reverse=True)
    if len(runs) == 1:
        return len(runs[0]) == len(others[0]) and fits(runs[0], others[0])
    if not (fits(runs[0], others[0]) and fits(runs[-1][::-1], others[-1][::-1])):
        return False
    if len(others) > 1:
        return True  # Each one's wildcard can swallow the other's middle.
    row = others[0]
    start = len(runs[0])
    end = len(row) - len(runs[-1])
    for run in runs[1:-1]:  # Each goes to the first place that it fits, which leaves the most room for the rest.
        places = range(start, end - len(run) + 1)
        start = next((at + len(run) for at in places if fits(run, row[at : at + len(run)])), end + 1)
    return start <= end


def _runs(row: Sequence[T | None]) -> list[list[T]]:
    """The items between the wildcards."""
    runs: list[list[T]] = [[]]
    for item in row:
        if item is None:
            runs.append([])
        else:
            runs[-1].append(item)
    return runs


def _tokens(glob: str) -> Iterator[str]:
    return (match.group() for match in _TOKEN.finditer(glob))


def _is_bracket(token: str) -> bool:
    return len(token) > 1 and token[0] == "["


def _is_wild(token: str) -> bool:
    return token in ("*", "?") or _is_bracket(token)


def _without_braces(tokens: list[str]) -> Iterator[list[str]]:
    pending = [tokens]
    while pending:
        tokens = pending.pop()
        if marks := _braces(tokens):
            before = tokens[: marks[0]]
            after = tokens[marks[-1] + 1 :]
            pending += [before + tokens[start + 1 : end] + after for start, end in itertools.pairwise(marks)]
        else:
            yield tokens


def _braces(tokens: list[str]) -> list[int]:
    """Where the first outermost choice opens, divides and closes. Braces with no comma are plain text."""
    unclosed: list[list[int]] = []
    choices = []
    for at, token in enumerate(tokens):
        if token == "{":
            unclosed.append([at])
        elif token == "," and unclosed:
            unclosed[-1].append(at)
        elif token == "}" and unclosed and len(marks := unclosed.pop()) > 1:
            choices.append([*marks, at])
    return min(choices, default=[])


def _segment(tokens: list[str], ignores_case: bool) -> Segment:
    readings = [_readings(token, ignores_case) for token in tokens]
    return tuple(tuple(itertools.chain(*choice)) for choice in itertools.product(*readings))


@lru_cache(maxsize=1024)
def _readings(token: str, ignores_case: bool) -> list[Spelling]:
    """Cached so that parsed globs share their characters, which would take 100 bytes each."""
    if token == "*":
        return [(None,)]
    if token == "?":
        return [(_ANY,)]
    text = folding.fold(token) if ignores_case else token
    if not _is_bracket(token):
        only_that_character = ((text[-1], text[-1]),)
        return [(only_that_character,)]
    # `[id]` is a set of characters to a shell and a folder's name to a web framework. It stands for both.
    as_name = tuple(((character, character),) for character in text)
    characters = _character_set(token[1:-1], ignores_case)
    return [as_name, (characters,)] if characters else [as_name]


@lru_cache(maxsize=1024)
def _character_set(body: str, ignores_case: bool) -> Characters:
    negated = body[:1] in ("!", "^")
    pairs = re.findall(r"(.)(?:-(.))?", body[1:] if negated else body, re.DOTALL)
    ranges = sorted((low, high or low) for low, high in pairs if low <= (high or low))
    if ignores_case:  # Before negating, as git does: `[!a]` then matches neither `a` nor `A`.
        others = {other for low, high in _merged(ranges) for other in folding.other_cases(low, high)}
        ranges = _merged(ranges + [(other, other) for other in others])
    return _complement(ranges) if negated else tuple(ranges)


def _complement(ranges: list[tuple[str, str]]) -> Characters:
    """The characters outside some ranges, which must be in order."""
    gaps = []
    start = 1
    for low, high in ranges:
        if start < ord(low):
            gaps.append((chr(start), chr(ord(low) - 1)))
        start = max(start, ord(high) + 1)
    if start <= ord(_LAST):
        gaps.append((chr(start), _LAST))
    return tuple(gaps)


def _merged(ranges: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """The same characters in order, in as few ranges as can hold them."""
    merged: list[tuple[str, str]] = []
    for low, high in sorted(ranges):
        if merged and ord(low) <= ord(merged[-1][1]) + 1:
            merged[-1] = (merged[-1][0], max(high, merged[-1][1]))
        else:
            merged.append((low, high))
    return merged


def _too_intricate() -> Invalid:
    return Invalid(
        f"This glob is too intricate: its braces and brackets expand to over {MAX_EXPANSION:,} characters. "
        "Reserve a folder, or several simpler globs.",
        code="bad_scope",
    )
