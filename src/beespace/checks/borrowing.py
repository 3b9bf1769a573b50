"""Lending installed dependencies to a check that has no pod, so that it still tests its own code.

An editable install, or a linked package, names someone's workspace. Each such name is pointed at the check's copy.
"""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from beespace.pods import dependencies

_PASSED = ("PATH", "HOME", "USER", "LANG", "TZ", "TMPDIR", "JAVA_HOME", "GOROOT", "RUSTUP_HOME")


def lend(work: Path, checkout: Path, workspaces: Sequence[Path], environment: Mapping[str, str]) -> dict[str, str]:
    """Link them into `work`, and return the check's variables."""

    def copy_of(path: Path) -> Path | None:
        root = max(filter(path.is_relative_to, workspaces), key=lambda root: len(root.parts), default=None)
        return work / path.relative_to(root) if root else None

    def link(source: Path, target: Path) -> None:
        if source.name == "node_modules" or (source.name.startswith("@") and not source.is_symlink()):
            target.mkdir()
            for entry in source.iterdir():
                link(entry, target / entry.name)
        else:
            is_linked_package = source.is_symlink() and "node_modules" in source.parts
            own = is_linked_package and "node_modules" not in source.resolve().parts and copy_of(source.resolve())
            target.symlink_to(own or source)

    names = dependencies.installed(checkout)
    for name in names:
        if not os.path.lexists(target := work / name) and target.parent.is_dir() and target.resolve() == target:
            link(checkout / name, target)
    variables = {name: value for name, value in (dict(os.environ) | dict(environment)).items() if name in _PASSED}
    variables.setdefault("PATH", os.defpath)
    prefixes = [
        *(checkout / name for name in names),
        *(Path(entry).parent for entry in variables["PATH"].split(os.pathsep)),
    ]
    found = (copy_of(folder) for prefix in prefixes for folder in _editable(prefix))
    first = os.pathsep.join(dict.fromkeys(str(folder) for folder in found if folder))
    return variables | ({"PYTHONPATH": first} if first else {})


def _editable(prefix: Path) -> Iterator[Path]:
    """The folders that a Python installation imports from, by .pth files or by setuptools' finders."""
    for file in prefix.glob("lib/python*/site-packages/*.pth"):
        yield from (
            Path(line).resolve() for line in file.read_text(errors="replace").splitlines() if line.startswith("/")
        )
    for file in prefix.glob("lib/python*/site-packages/__editable__*.py"):
        for mapping in re.findall(r"(?m)^MAPPING\b.*", file.read_text(errors="replace")):
            yield from (Path(package).resolve().parent for package in re.findall(r"'(/[^']+)'", mapping))
