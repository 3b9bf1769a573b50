"""Running git in one repository of a clone that is carried between machines. Both ends use this."""

import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from beespace.git.runner import IMPORT_SECONDS, WRITING, Runner, fields, output_of
from beespace.git.submodules import GITLINK

_GIT = WRITING._replace(
    seconds=IMPORT_SECONDS,
    settings=(*WRITING.settings, "core.protectHFS=true", "core.protectNTFS=true", "core.splitIndex=false"),
    variables={**WRITING.variables, "GIT_NO_REPLACE_OBJECTS": "1"},
    may_enter_pods=True,
)
_NO_CONVERSIONS = "* -text !eol -filter -ident !working-tree-encoding\n"


class Entry(NamedTuple):
    """A line of an index."""

    # As `git ls-files -v` gives it.
    tag: str
    mode: str
    object_id: str
    stage: int
    path: str


class Git:
    """git with one git folder, which is named outright so that no other is ever found."""

    def __init__(self, root: Path, git_dir: Path, variables: dict[str, str] | None = None) -> None:
        self.root = root
        self.git_dir = git_dir
        self._variables = {"GIT_DIR": str(git_dir), "GIT_WORK_TREE": str(root), **(variables or {})}

    def having(self, variables: dict[str, str]) -> "Git":
        return Git(self.root, self.git_dir, self._variables | variables)

    @property
    def runner(self) -> Runner:
        return partial(_GIT.run, self.root, variables=self._variables)

    def run(self, *arguments: str, stdin: str = "") -> subprocess.CompletedProcess[bytes]:
        return self.runner(*arguments, stdin=os.fsencode(stdin))

    def output(self, *arguments: str, stdin: str = "") -> str:
        return output_of(self.run(*arguments, stdin=stdin))

    def start(self, *arguments: str) -> subprocess.Popen[bytes]:
        return _GIT.start(self.root, *arguments, variables=self._variables)

    def entries(self) -> Iterator[Entry]:
        for line in fields(self.output("ls-files", "--stage", "-v", "-z")):
            facts, _, path = line.partition("\t")
            tag, mode, object_id, stage = facts.split()
            yield Entry(tag, mode, object_id, int(stage), path)

    def gitlinks(self) -> list[str]:
        listed = self.output("ls-files", "-z", "--format=%(objectmode) %(path)")
        return re.findall(rf"(?:\A|\0){GITLINK} ([^\0]+)", listed)

    def update_index(self, *options: str, lines: Iterable[str]) -> None:
        """The last option must be the one that reads the lines: `--stdin` or `--index-info`."""
        if text := "".join(f"{line}\0" for line in lines):
            self.output("update-index", "-z", *options, stdin=text)

    def refs(self, *prefixes: str) -> dict[str, str]:
        """Symbolic refs are left out."""
        lines = self.output("for-each-ref", "--format=%(refname) %(objectname) %(symref)", *prefixes).split("\n")
        return {parts[0]: parts[1] for line in lines if len(parts := line.split(" ")) == 3 and not parts[2]}

    def kinds(self, object_ids: Iterable[str]) -> dict[str, str]:
        """For each, `commit`, `tree`, `blob`, `tag` or `missing`."""
        asked = "".join(f"{object_id}\n" for object_id in object_ids)
        if not asked:
            return {}
        lines = self.output("cat-file", "--batch-check=%(objectname) %(objecttype)", stdin=asked).splitlines()
        return dict(line.split() for line in lines)


def at(root: Path) -> Git:
    """`root/.git` may also be a file that names the git folder."""
    if (root / ".git").is_dir():
        return Git(root, root / ".git")
    return Git(root, Path(Git(root, root / ".git").output("rev-parse", "--absolute-git-dir")))


def bare(git_dir: Path) -> Git:
    return Git(git_dir, git_dir)


def create(git_dir: Path, object_format: str) -> None:
    """A git folder for the files beside it. It is no error if there is one."""
    git_dir.mkdir(parents=True, exist_ok=True)
    Git(git_dir.parent, git_dir).output("init", "--quiet", "--template=", f"--object-format={object_format}")


def link(root: Path, clone: Path) -> None:
    """Make `root` a worktree of the clone's, with no files yet. It is no error if it is one."""
    if (root / ".git").exists():
        return
    name = hashlib.sha256(os.fsencode(root.relative_to(clone))).hexdigest()[:16]
    git_dir = clone / ".git/worktrees" / name
    shutil.rmtree(git_dir, ignore_errors=True)  # An earlier worktree in that place has left it.
    git_dir.mkdir(parents=True)
    (git_dir / "commondir").write_text("../..\n")
    (git_dir / "HEAD").write_text(f"ref: refs/heads/{name}\n")
    (git_dir / "gitdir").write_bytes(os.fsencode(f"{root}/.git\n"))
    root.mkdir(parents=True, exist_ok=True)
    (git_dir / "link").write_bytes(os.fsencode(f"gitdir: {os.path.relpath(git_dir, root)}\n"))
    (git_dir / "link").rename(root / ".git")


def own_folder(git: Git) -> Path:
    return git.git_dir / "beespace"


def for_files(git: Git) -> Git:
    """A second git folder for the same files and objects. Its index has the files byte for byte."""
    git_dir = own_folder(git) / ".git"
    common_dir = common_dir_of(git)
    attributes = git_dir / "info/attributes"
    if not attributes.exists():
        create(git_dir, git.output("rev-parse", "--show-object-format"))
        attributes.parent.mkdir(exist_ok=True)
        attributes.write_text(_NO_CONVERSIONS)
    variables = {
        "GIT_OBJECT_DIRECTORY": str(common_dir / "objects"),
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": "core.excludesFile",
        "GIT_CONFIG_VALUE_0": str(common_dir / "info/exclude"),
    }
    return Git(git.root, git_dir, variables)


def common_dir_of(git: Git) -> Path:
    link = git.git_dir / "commondir"
    return (git.git_dir / link.read_text().strip()).resolve() if link.exists() else git.git_dir


def borrow_objects(git: Git, lender: Path) -> None:
    """`lender` is another git folder."""
    (git.git_dir / "objects/info").mkdir(parents=True, exist_ok=True)
    way = os.path.relpath(lender / "objects", git.git_dir / "objects")  # The clone may be moved.
    (git.git_dir / "objects/info/alternates").write_bytes(os.fsencode(way))
