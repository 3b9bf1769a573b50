"""The kinds of repository that people have. Each is one entry of `KINDS`, and `build` makes it."""

import os
import shlex
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from tests.support import ODD_BYTE, ROOT, lacking
from tests.support.repos import numbered

NEWEST_GIT = ROOT / ".deps/git/bin"
FILES = {"shared.txt": numbered("shared"), "src/app.txt": numbered("app"), "docs/guide.txt": numbered("guide")}
ROT13 = "tr a-zA-Z n-za-mN-ZA-M"

_ODD_ESCAPES = "".join(f"\\{byte:o}" for byte in os.fsencode(ODD_BYTE))


def git_folder(name):
    """Where the "newest" git is, or one of a given version. None for that of the "system", which is on PATH."""
    if name == "system":
        return None
    folder = NEWEST_GIT if name == "newest" else ROOT / f".deps/git-{name}/bin"
    return folder if (folder / "git").exists() else lacking("Another git", "run .ci/install-git")


@dataclass(frozen=True)
class Kind:
    """The first commit is made with `settings`, `untracked` and `files`, and after `prepare`. Then comes `arrange`."""

    files: dict = field(default_factory=dict)
    # Files of the repository's or the user's own, by their paths from the checkout or from `~`.
    untracked: dict = field(default_factory=dict)
    settings: dict = field(default_factory=dict)
    init: tuple = ()
    prepare: Callable | None = None
    # Given the checkout, it may return another to work in.
    arrange: Callable | None = None
    # Shell lines that exercise the kind. `$1` is a name that differs for each who runs them.
    edit: str = ""
    # It passes in a checkout whose files are as the user's git writes them.
    check: str = "true"
    programs: tuple = ()
    base: str = "main"
    pushes: bool = False
    needs_newest_git: bool = False
    # Its `edit` writes ignored files that are no cache, so a removal must be told to delete them.
    leaves_ignored_files: bool = False


def clone(*options, then=""):
    """The checkout becomes a bare origin with two commits, and work goes on in a clone of that."""

    def arrange(place):
        place.shell("echo more >> src/app.txt; echo more >> docs/guide.txt; git commit -qam Second")
        place.git("clone", "-q", "--bare", ".", "../origin.git")
        origin = place.at("../origin.git")
        origin.git("config", "uploadpack.allowFilter", "true")
        if (place.path / ".git/lfs").exists():
            place.git("lfs", "push", "--all", f"file://{origin.path.resolve()}")
        place.git("clone", "-q", *options, f"file://{origin.path.resolve()}", "../clone")
        cloned = place.machine.at(place.path.with_name("clone"))
        cloned.shell(then)
        return cloned

    return arrange


def shell(lines):
    return lambda place: place.shell(lines) and None


def bare_with_worktrees(place):
    place.shell("git clone -q --bare . ../top/.bare; cd ../top; echo 'gitdir: .bare' > .git; git worktree add -q main")
    return place.machine.at(place.path.with_name("top") / "main")


def within(folder, lines):
    def arrange(place):
        place.shell(lines)
        return place.machine.at((place.path / folder).resolve())

    return arrange


LIBRARIES = """
git init -q ../inner; echo inner > ../inner/inner.txt; git -C ../inner add .; git -C ../inner commit -qm Inner
git init -q ../library; cd ../library; echo library > library.txt
git -c protocol.file.allow=always submodule -q add ../inner inner; git add .; git commit -qm Library
cd "$OLDPWD"; git -c protocol.file.allow=always submodule -q add ../library vendor/library
git -c protocol.file.allow=always submodule -q update --init --recursive
"""
SUBMODULES_ARE_REGISTERED = '[ $(git submodule status --recursive | grep -c "^ ") = 2 ]'
COMMIT_IN_SUBMODULES = "git submodule -q foreach --recursive 'git commit -q --allow-empty -m Try && git reset -q HEAD~'"
LOSING = """
echo more >> docs/guide.txt; git commit -qam Second; git commit -q --allow-empty -m Third
rm .git/objects/$(git rev-parse HEAD~2:{} | sed 's,..,&/,')
"""
SSH_KEY = 'ssh-keygen -q -t ed25519 -N "" -f ../key; git config user.signingKey "$(cd ..; pwd)/key"'
LFS = {
    "files": {".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n", "model.bin": "weights\n" * 500},
    "prepare": shell("git lfs install --local"),
    "edit": "cat model.bin model.bin > $1.bin; echo $1 >> $1.bin",
    "check": "! grep -q git-lfs *.bin",
    "programs": ("git-lfs",),
}
SCRAMBLED = {
    "files": {"notes.rot": "plain words\n"},
    "edit": "{ cat notes.rot; echo $1; } > $1.rot",
    "check": "grep -q 'plain words' notes.rot",
}
WINDOWS_TEXT = r"printf 'one\r\ntwo\r\n' > $1.txt"
FAILING_HOOK = '#!/bin/sh\n[ -n "$BY_HAND" ] || { echo >> "$HOME/hook-fired"; exit 1; }\n'


def rot13(**more):
    return {"filter.rot.clean": ROT13, "filter.rot.smudge": ROT13, "filter.rot.required": "true", **more}


KINDS = {
    "plain": Kind(),
    "git-lfs": Kind(**LFS),
    "git-lfs, pushed": Kind(
        **LFS, arrange=clone("--no-checkout", then="git lfs install --local; git checkout -q main"), pushes=True
    ),
    "git-lfs, own storage": Kind(**LFS, settings={"lfs.storage": "elsewhere"}),
    "ssh signing": Kind(
        settings={"commit.gpgSign": "true", "gpg.format": "ssh"}, prepare=shell(SSH_KEY), programs=("ssh-keygen",)
    ),
    "filter": Kind(**SCRAMBLED, settings=rot13(), prepare=shell("echo '*.rot filter=rot' > .gitattributes")),
    "filter script, own attributes": Kind(
        **SCRAMBLED,
        untracked={".git/info/attributes": "*.rot filter=rot\n", "../rot.sh": ROT13},
        settings={"filter.rot.clean": "sh $ROOT/../rot.sh %f", "filter.rot.smudge": "sh $ROOT/../rot.sh"},
    ),
    "git-crypt": Kind(
        **SCRAMBLED,
        prepare=shell("git-crypt init; echo '*.rot filter=git-crypt' > .gitattributes"),
        programs=("git-crypt",),
    ),
    "filter that strips": Kind(
        files={".gitattributes": "*.nb filter=strip\n", "old.nb": "code\n"},
        settings={"filter.strip.clean": "grep -v output", "filter.strip.smudge": "cat"},
        edit="{ echo $1; echo output; } > $1.nb; echo output >> old.nb",
    ),
    "autocrlf": Kind(settings={"core.autocrlf": "true"}, edit=WINDOWS_TEXT),
    "eol attribute": Kind(
        files={".gitattributes": "*.bat text eol=crlf\n", "run.bat": "go\r\n"},
        edit=r"printf 'a\r\n' > $1.bat",
        check="[ $(wc -c < run.bat) = 4 ]",
    ),
    "user's attributes": Kind(
        untracked={"../attributes": "*.txt text\n"},
        settings={"core.attributesFile": "$ROOT/../attributes"},
        edit=WINDOWS_TEXT,
    ),
    "utf-16 and ident": Kind(
        files={
            ".gitattributes": "*.rc working-tree-encoding=UTF-16LE\n*.c ident\n",
            "a.rc": "é\n".encode("utf-16-le"),
            "a.c": "$Id$\n",
        },
        edit="cat a.rc a.rc > $1.rc; cat a.c > $1.c",
        check="grep -q 'Id: ' a.c",
    ),
    "union merge": Kind(files={".gitattributes": "NEWS merge=union\n", "NEWS": "old\n"}, edit="echo $1 >> NEWS"),
    "merge driver": Kind(
        files={
            ".gitattributes": "LIST merge=sorted\n",
            "LIST": "m\n",
            "sorted.sh": 'echo merging; sort -u "$1" "$2" -o "$1"',
        },
        settings={"merge.sorted.driver": "sh ./sorted.sh %A %B"},
        edit="echo $1 >> LIST",
    ),
    "modes and links": Kind(edit="echo > $1.sh; chmod +x $1.sh; ln -s shared.txt $1.link"),
    "no file modes": Kind(settings={"core.fileMode": "false"}, edit="echo > $1.sh; chmod +x $1.sh src/app.txt"),
    "odd names": Kind(
        files={"-dash é 語.txt": "x\n"},
        edit=f"""echo > "$1 \\"quoted\\" é*"; echo > "$(printf '%s\\n{_ODD_ESCAPES}' $1)" """,
    ),
    "ignore case": Kind(settings={"core.ignoreCase": "true"}, edit="echo > $1.TS"),
    "own excludes": Kind(
        untracked={".git/info/exclude": "*.tmp\n", "../ignore": "*.bak\n"},
        settings={"core.excludesFile": "$ROOT/../ignore"},
        edit="echo > $1.tmp; echo > $1.bak",
        leaves_ignored_files=True,
    ),
    "submodules": Kind(
        prepare=shell(LIBRARIES),
        edit=f"cat vendor/library/inner/inner.txt > $1.copy; {SUBMODULES_ARE_REGISTERED}; {COMMIT_IN_SUBMODULES}",
        check=f"test -s vendor/library/inner/inner.txt && {SUBMODULES_ARE_REGISTERED}",
    ),
    "tags": Kind(
        arrange=shell("git commit -q --allow-empty -m Second; git tag light"),
        edit="git describe --abbrev=0 > $1.version; git describe --tags --abbrev=0 >> $1.version",
        check="git describe | grep -q ^v1.0- && git describe --tags | grep -q ^light",
    ),
    "hooks": Kind(
        arrange=shell("for name in pre-commit post-merge post-index-change; do cp ../hook .git/hooks/$name; done"),
        untracked={"../hook": FAILING_HOOK},
    ),
    "hooks in settings": Kind(
        arrange=shell(
            "git config hook.x.command $PWD/../hook; "
            "for name in post-merge post-index-change; do git config --add hook.x.event $name; done"
        ),
        untracked={"../hook": FAILING_HOOK},
        needs_newest_git=True,
    ),
    "sha-256": Kind(init=("--object-format=sha256",)),
    "reftable": Kind(init=("--ref-format=reftable",), needs_newest_git=True),
    "relative worktrees": Kind(settings={"worktree.useRelativePaths": "true"}, needs_newest_git=True),
    "many files": Kind(settings={"feature.manyFiles": "true"}),
    "split index": Kind(settings={"core.splitIndex": "true"}),
    "cautious settings": Kind(
        settings={
            "merge.ff": "only",
            "pull.rebase": "true",
            "diff.noprefix": "true",
            "color.ui": "always",
            "log.showSignature": "true",
            "status.showUntrackedFiles": "no",
            "submodule.recurse": "true",
        }
    ),
    "separate git dir": Kind(init=("--separate-git-dir=../git-dir",)),
    "bare with worktrees": Kind(arrange=bare_with_worktrees),
    "within a submodule": Kind(
        arrange=within(
            "../outer/shop",
            "git init -q ../outer; cd ../outer; "
            "git -c protocol.file.allow=always submodule -q add ../shop shop; git commit -qm Outer",
        )
    ),
    "space in its path": Kind(arrange=within("../my 100% repo", "cp -a . '../my 100% repo'")),
    "detached": Kind(arrange=shell("git checkout -q --detach")),
    "jj": Kind(arrange=shell("jj git init --colocate; jj new"), programs=("jj",), needs_newest_git=True),
    "on a feature branch": Kind(arrange=clone(then="git checkout -qb feature")),
    "default branch develop": Kind(init=("--initial-branch=develop",), arrange=clone(), base="develop", pushes=True),
    "remote with another name": Kind(arrange=clone("--origin=company"), pushes=True),
    "fork": Kind(
        arrange=clone(then="git remote add upstream ../shop; git fetch -q upstream; git branch -qu upstream/main")
    ),
    "shallow": Kind(arrange=clone("--depth=1"), pushes=True),
    "blobless": Kind(arrange=clone("--filter=blob:none"), pushes=True),
    "treeless": Kind(arrange=clone("--filter=tree:0")),
    "sparse": Kind(arrange=shell("git sparse-checkout set --sparse-index src")),
    "sparse and blobless": Kind(
        arrange=clone("--filter=blob:none", "--sparse", then="git sparse-checkout set src"), pushes=True
    ),
    "an old object is missing": Kind(arrange=shell(LOSING.format("docs/guide.txt"))),
    "shared objects": Kind(arrange=within("../sharing", "git clone -q --shared . ../sharing")),
}


def combined(*parts):
    """One repository of several kinds. They must not write the same files, and only one may prepare or arrange."""
    (prepare,) = [part.prepare for part in parts if part.prepare] or [None]
    (arrange,) = [part.arrange for part in parts if part.arrange] or [None]
    (base,) = {part.base for part in parts}
    return Kind(
        files={name: content for part in parts for name, content in part.files.items()},
        untracked={name: content for part in parts for name, content in part.untracked.items()},
        settings={key: value for part in parts for key, value in part.settings.items()},
        init=tuple(option for part in parts for option in part.init),
        prepare=prepare,
        arrange=arrange,
        edit="\n".join(part.edit for part in parts),
        check=" && ".join(part.check for part in parts),
        programs=tuple(program for part in parts for program in part.programs),
        base=base,
        pushes=any(part.pushes for part in parts),
        needs_newest_git=any(part.needs_newest_git for part in parts),
        leaves_ignored_files=any(part.leaves_ignored_files for part in parts),
    )


def build(machine, kind, settings=""):
    """The checkout to run `init` in. `settings` is for beespace.toml."""
    machine.install("tr", "sort", "wc", "cp", "chmod", "grep", "ln")
    for program in kind.programs:
        is_beside_git = (machine.bin / "git").resolve().is_relative_to(NEWEST_GIT.resolve().parent)
        machine.install(program, folder=NEWEST_GIT if is_beside_git and (NEWEST_GIT / program).exists() else None)
    place = machine.project_folder()
    place = place.at(ROOT=str(place.path), BY_HAND="1")
    place.git("init", "-q", *kind.init)
    for key, value in kind.settings.items():
        place.git("config", key, value.replace("$ROOT", str(place.path)))
    toml = f"check = '''{kind.check}'''\npush = {str(kind.pushes).lower()}\n{settings}"
    for name, content in (FILES | kind.files | kind.untracked | {"beespace.toml": toml}).items():
        place.write(name, content).chmod(0o755 if content == FAILING_HOOK else 0o644)
    if kind.prepare:
        kind.prepare(place)
    place.git("add", "-A")
    place.git("commit", "-qm", f"Start {uuid.uuid4()}")
    place.git("tag", "-am", "The first release", "v1.0")
    arranged = (kind.arrange and kind.arrange(place)) or place
    return machine.at(arranged.path)


def edit_line(kind, who):
    """One shell line that makes the kind's edits, and an ordinary one."""
    lines = f"set -e\necho $1 > src/$1.txt\n{kind.edit}"
    return shlex.join(["sh", "-c", lines, "sh", who])


def files_in(folder: Path):
    """What a person would see there, apart from git's and Beespace's own files."""
    files = {}
    for path in folder.iterdir():
        if path.name in (".git", ".jj", ".beespace"):  # What is in these may vanish while it is being listed.
            continue
        if path.is_symlink():
            files[path.name] = path.readlink()
        elif path.is_dir():
            files |= {f"{path.name}/{name}": content for name, content in files_in(path).items()}
        else:
            files[path.name] = path.read_bytes()
    return files
