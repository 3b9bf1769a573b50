"""Following a page of docs/guides as its reader does, and comparing what the product prints with what the page shows.

A `console` block has commands, each after `$ `, and some of the lines that they print. Any other block is a file, whose
name is the last text in backticks before it. In printed lines, `…` stands for any text. An example's id stands for the
real one, which is learnt where it is first printed and used in the later commands.
"""

import re
import shlex
from collections import deque
from typing import NamedTuple

from tests.support import ROOT

GUIDES = ROOT / "docs" / "guides"
_BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
# What an id looks like in a guide, and in the product's output.
_IDS = {
    r"\bshop-[a-z]\d[a-z]\b": r"[\w-]+",
    r"\b[lm]\d+\b": r"[lm]\d+",
    r"\bs?(?=[a-f]*\d)[0-9a-f]{6,}\b": r"s?[0-9a-f]{6,}",
    r"\bbsi_\w+": r"bsi_\w+",
}
_VARYING = {
    "…": ".*",
    r"\b\d+s ago": r"\w+ ago",
    "/home/you": r"\S+",
    r"\byou/shop\b": r"\S+",
    r"https://\w+\.example\.com\S*": r"http\S+",
}
_SPECIAL = re.compile("({})".format("|".join([*_IDS, *_VARYING])))


class Command(NamedTuple):
    line: str
    shown: list[str]


class File(NamedTuple):
    name: str
    text: str


def steps_of(page):
    for block in _BLOCK.finditer(page):
        if block[1] == "console":
            for command in re.split(r"(?m)^\$ ", block[2])[1:]:
                line, *shown = command.splitlines()
                yield Command(line, shown)
        else:
            yield File(re.findall(r"`([^`\n]+)`", page[: block.start()])[-1], block[2])


class Reader:
    """`stand_ins` has what to type in place of a text of the guide, such as a local address for a public one."""

    def __init__(self, name, place, stand_ins=None):
        self.place = place
        self.stand_ins = dict(stand_ins or {})
        self._ids = {}
        self._steps = deque(steps_of((GUIDES / name).read_text()))

    def __enter__(self):
        return self

    def __exit__(self, error, *_):
        assert error or not self._steps, f"The test has not taken {self._steps[0]}"

    def real(self, text):
        for example, real in (self.stand_ins | self._ids).items():
            text = text.replace(example, real)
        return text

    def follow_to(self, beginning):
        """Take the steps before the next command that begins so."""
        while not (isinstance(self._steps[0], Command) and self._steps[0].line.startswith(beginning)):
            self._take(self._steps.popleft())

    def follow_through(self, beginning, expect=0):
        """Take the steps up to the next command that begins so, and then that one. Returns what it printed."""
        self.follow_to(beginning)
        return self._take(self._steps.popleft(), expect)

    def follow_to_the_end(self):
        while self._steps:
            self._take(self._steps.popleft())

    def start_next(self, **options):
        """Start the next command, which does not end by itself."""
        return self.place.start(*shlex.split(self.real(self._steps.popleft().line))[1:], **options)

    def _take(self, step, expect=0):
        if isinstance(step, File):
            self.place.write(step.name, step.text)
            return ""
        program, *arguments = shlex.split(self.real(step.line))
        if program == "cd":
            self.place = self.place.at((self.place.path / arguments[0]).resolve())
            return ""
        path = program if program == "beespace" else self.place.machine.bin / program
        done = self.place.run(*arguments, program=path, expect=expect)
        printed = done.stdout + done.stderr
        print(f"$ {step.line}\n{printed}", end="")
        self._compare(step, printed)
        return printed

    def _compare(self, command, printed):
        remaining = iter(" ".join(line.split()) for line in printed.splitlines())
        for shown in command.shown:
            if shown == "…":
                continue
            pattern, new_ids = self._pattern(" ".join(shown.split()))
            found = next(filter(None, (re.fullmatch(pattern, line) for line in remaining)), None)
            assert found, f"The guide shows {shown!r}, but `{command.line}` printed:\n{printed}"
            self._ids.update(zip(new_ids, found.groups(), strict=True))

    def _pattern(self, shown):
        """Each of the pattern's groups catches one of the ids that are not known yet."""
        pattern, new_ids = "", []
        for index, part in enumerate(_SPECIAL.split(shown)):
            if index % 2 == 0 or part in self._ids:
                pattern += re.escape(self._ids.get(part, part))
            elif real := _lookup(_IDS, part):
                pattern += rf"\b({real})\b"
                new_ids.append(part)
            else:
                pattern += _lookup(_VARYING, part)
        return pattern, new_ids


def _lookup(patterns, text):
    return next((real for example, real in patterns.items() if re.fullmatch(example, text)), None)
