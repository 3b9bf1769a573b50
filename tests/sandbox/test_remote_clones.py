"""Carrying a clone's state from one folder to another, as it goes between a pod and the worker's copy."""

import os
import shutil
import subprocess

import msgspec
import pytest

from beespace.git import conversions
from beespace.git.errors import GitError
from beespace.protocol.errors import Refused
from beespace.sandbox import backends
from beespace.sandbox.interface import Reader, ReaderNeeds
from beespace.sandbox.limits import Exceeded, Limits
from beespace.sandbox.remote import local_copy, piping, placing, repository
from beespace.sandbox.remote.capturing import Capturer
from beespace.sandbox.remote.local_copy import LocalCopy
from beespace.sandbox.remote.state import State
from beespace.worker.snapshots import confined_program, reading
from beespace.worker.snapshots.exact_files import Hints

LIMITS = Limits(memory_bytes=1, processes=1, disk_bytes=5_000_000)
IDENTITY = {f"GIT_{who}_{what}": "a" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
START = """
    git init -q -b main library; (cd library; echo library > code; git add .; git commit -qm Library)
    git init -q -b main origin; cd origin; mkdir folder; echo one > a; echo two > folder/b; echo .env > .gitignore
    git -c protocol.file.allow=always submodule -q add ../library library; git add .; git commit -qm Start; cd ..
    git clone -q --bare origin history; git clone -q --shared history clone
    git clone -q library clone/library; echo secret > clone/.env
"""
# All that git shows of a repository, and then each file with its mode.
DESCRIBE = r"""
    for git_dir in $(find . -name .git -prune | sort); do (
        cd "$(dirname "$git_dir")"; git status --porcelain --branch; git ls-files --stage -v; git stash list
        git for-each-ref refs/heads; git diff --cached; cat "$(git rev-parse --git-path MERGE_HEAD)" || :
    ) done 2>/dev/null
    find . -name .git -prune -o -type f -exec sh -c 'echo "$1"; test ! -x "$1" || echo runs; cat "$1"' sh {} \; \
        -o -type l -exec readlink {} \; | sort
"""
CONFLICT = (
    "git switch -qc side; echo side > a; git commit -qam Side; git switch -q main; echo main > a; git commit -qam Main"
)
WORK = {
    "edits": "echo more >> a; rm folder/b; echo new > 'new file'; chmod +x a; ln -s a link; echo other > .env",
    "staged": "echo staged > a; git add a; echo later > a; git rm -q --cached folder/b",
    "commits": "git switch -qc side; echo x > x; git add x; git commit -qm X; git branch -qD main; git branch main/x",
    "detached": "git checkout -q --detach; echo x > a; git commit -qam X",
    "stashes": "echo 1 > a; git stash -q; echo 2 > new; git stash -qu -m Second",
    "merge": f"{CONFLICT}; git merge side || :",
    "rebase": f"{CONFLICT}; git rebase side || :",
    "flags": "git update-index --assume-unchanged a; git update-index --skip-worktree folder/b; echo hidden > a",
    "line endings": "echo '* text=auto' > .gitattributes; printf 'a\\r\\n' > windows.txt",
    "forced": "echo '*.log' >> .gitignore; echo kept > kept.log; git add -f kept.log",
    "a folder becomes a file": "rm -r folder a; echo file > folder; mkdir a; echo inner > a/inner",
    "submodule": "cd library; echo more >> code; git commit -qam More; echo draft > draft",
    "submodule emptied": "rm -rf library; mkdir library",
    "inner repository": "git init -q -b main inner; cd inner; echo x > x; git add x; git commit -qm X; echo y > y",
    "inner repository with no commit": "git init -q -b main inner; echo x > inner/x",
    "inner worktree": "git worktree add -q -b helper inner; echo draft > inner/a",
    "a worktree becomes a repository": (
        "git worktree add -q -b helper inner; CAPTURE; git worktree remove inner; git init -q -b main inner"
    ),
    "pruned": "echo draft > draft; CAPTURE; git gc -q --prune=now; echo more > a",
}


def shell(folder, lines):
    done = subprocess.run(["sh", "-ec", lines], cwd=folder, env=os.environ | IDENTITY, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


class Pair:
    def __init__(self, folder):
        shell(folder, START)
        self.clone = folder / "clone"
        self.pod = folder / "pod"
        shutil.copytree(self.clone, self.pod, symlinks=True)
        self.copy = LocalCopy(self.clone, folder / "history")
        self.first_state = self.copy.state()
        Capturer(self.pod, takes_ignored=True).capture()
        self.capturer = Capturer(self.pod)

    def work(self, lines):
        for part in lines.split("; CAPTURE; "):
            shell(self.pod, part)
            self.take(self.capturer.capture())

    def take(self, state):
        """As the worker does: what comes from a pod is decoded first."""
        return self.copy.take(msgspec.msgpack.decode(msgspec.msgpack.encode(state), type=State), self.fetch, LIMITS)

    def fetch(self, path, wanted, known, sink):
        piping.send_pack(repository.at(self.pod / os.fsdecode(path)), wanted, known, sink)

    def with_top(self, **changes):
        top, *others = self.capturer.capture().repositories
        return State([msgspec.structs.replace(top, **changes), *others], [])


@pytest.fixture
def pair(tmp_path):
    return Pair(tmp_path.resolve())


@pytest.mark.parametrize(
    "name", [name if name == "edits" else pytest.param(name, marks=pytest.mark.slow) for name in WORK]
)
def test_the_copy_becomes_as_the_pods_clone_is_and_back(pair, name):
    before = shell(pair.clone, DESCRIBE)
    pair.work(WORK[name])
    assert shell(pair.clone, DESCRIBE) == shell(pair.pod, DESCRIBE) != before
    pair.copy.take(pair.first_state, lambda path, *more: piping.send_pack(pair.copy.git, *more), LIMITS)
    assert shell(pair.clone, DESCRIBE) == before


def test_what_git_ignores_and_what_git_would_run_stay_in_the_pod(pair):
    pair.work("""
        echo build >> .gitignore; mkdir build; echo large > build/output; git config core.fsmonitor 'touch escaped'
        mkdir -p .git/hooks; echo 'touch escaped' > .git/hooks/post-checkout
        git -C library config core.pager 'touch escaped'
    """)
    assert not (pair.clone / "build").exists()
    assert not (pair.clone / ".git/hooks/post-checkout").exists()
    assert "escaped" not in shell(pair.clone, "git config --local --list; git -C library config --local --list; ls")


@pytest.mark.slow
@pytest.mark.parametrize("has_conversions", [False, True])
def test_a_pods_attributes_start_none_of_the_users_filters_in_the_copy(pair, tmp_path, monkeypatch, has_conversions):
    pair.work(f"""
        cd library; echo 'code filter=tidy' > .gitattributes; echo 'touch {tmp_path}/ran; cat' > tidy.sh
        echo LIBRARY > code
    """)
    (tmp_path / "settings").write_text('[filter "tidy"]\nclean = sh ./tidy.sh\n')
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "settings"))
    of_user = conversions.read(tmp_path / "origin") if has_conversions else None
    needs = ReaderNeeds(pair.clone, pair.copy.history, conversions=of_user)
    with (tmp_path / "answer").open("wb") as answer:
        reader = Reader(confined_program.__name__, ["nested"], b"", 60)
        assert backends.load("kubernetes").read_clone(needs, reader, answer).code == 0
    assert "uncommitted changes" in (tmp_path / "answer").read_text()
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["PATH", "PYTHONPATH"])
def test_a_relative_search_path_finds_none_of_a_pods_programs(pair, tmp_path, monkeypatch, name):
    pair.work(f"""
        printf '#!/bin/sh\\n: > {tmp_path}/ran\\n' > git; chmod +x git
        echo 'open("{tmp_path}/ran", "w")' > json.py
    """)
    monkeypatch.setenv(name, f".:{os.environ.get(name, '')}")
    with (tmp_path / "answer").open("wb") as answer:
        reader = Reader(confined_program.__name__, ["ignored"], b"", 60)
        backends.load("kubernetes").read_clone(ReaderNeeds(pair.clone, pair.copy.history), reader, answer)
    assert not (tmp_path / "ran").exists()
    assert ".env" in (tmp_path / "answer").read_text()


def test_a_worktree_in_the_clone_is_no_submodule_of_its_work(pair, tmp_path):
    pair.work("git worktree add -q -b helper inner; echo new > new")
    (tmp_path / "objects/info").mkdir(parents=True)
    (tmp_path / "objects/info/alternates").write_text(f"{pair.clone}/.git/objects")
    content = reading.read(pair.clone, tmp_path / "index", lambda parents: None, Hints())
    added = shell(pair.clone, f"GIT_OBJECT_DIRECTORY={tmp_path}/objects git diff --name-only HEAD {content.tree}")
    assert added.split() == ["new"]


@pytest.mark.slow
def test_an_inner_repository_that_cannot_be_carried_is_named_and_all_else_is_saved(pair, tmp_path):
    shell(tmp_path, "git init -q other; cd other; for n in 1 2; do git commit -q --allow-empty -m $n; done")
    shell(pair.pod, f"git clone -q --depth 1 file://{tmp_path}/other inner; echo saved > a")
    assert pair.take(pair.capturer.capture()) == [b"inner"]
    shell(pair.pod, f"cd library; git fetch -q --depth 1 file://{tmp_path}/other HEAD:cut; echo later > ../new")
    assert pair.take(pair.capturer.capture()) == [b"inner", b"library"]
    assert shell(pair.clone, "cat a new library/code; ls inner").split() == ["saved", "later", "library"]
    shell(pair.pod, "git -C inner fetch -q --unshallow; git -C library branch -qD cut")
    shell(pair.pod, "git -C inner branch --unset-upstream")
    pair.copy.forget_refusals()
    assert pair.take(pair.capturer.capture()) == []
    assert shell(pair.clone, DESCRIBE) == shell(pair.pod, DESCRIBE)


@pytest.mark.slow
def test_the_copy_does_not_keep_every_version_of_a_file(pair, monkeypatch):
    monkeypatch.setattr(local_copy, "_SWEEPING_BYTES", 0)
    pair.work(f"{WORK['stashes']}; {CONFLICT}; git merge side || :; echo draft > library/draft")
    for _ in range(3):
        pair.work("head -c 600000 /dev/urandom | base64 | tr -d '\\n' > log")
    assert sum(file.stat().st_size > 500_000 for file in pair.clone.glob(".git/objects/??/*")) == 1
    assert set(pair.copy.git.kinds(pair.copy.state().objects()).values()) == {"commit", "tree", "blob"}
    shell(pair.clone, "git fsck --no-dangling; git -C library fsck --no-dangling")
    assert shell(pair.clone, DESCRIBE) == shell(pair.pod, DESCRIBE)


def test_no_entry_of_the_copys_index_lies_beyond_a_link(pair, tmp_path):
    (tmp_path / "private").mkdir()
    (tmp_path / "private/b").write_text("private")
    pair.work(f"rm -r folder; ln -s {tmp_path}/private folder")
    assert "folder/b" not in shell(pair.clone, "git ls-files")
    assert (tmp_path / "private/b").read_text() == "private"


def test_files_in_a_submodule_that_is_not_set_up_are_named(pair):
    shell(pair.pod, "rm -rf library/.git")
    assert pair.capturer.capture().left_out == [b"library"]


@pytest.mark.slow
def test_a_state_that_git_could_not_have_made_changes_nothing(pair):
    before = shell(pair.clone, DESCRIBE)
    top, library = pair.capturer.capture().repositories
    into_git_folder = shell(
        pair.pod,
        r"""blob=$(echo x | git hash-object -w --stdin); inner=$(printf "100644 blob $blob\tconfig" | git mktree)
        printf "040000 tree $inner\t.git" | git mktree""",
    ).strip()
    states = [
        pair.with_top(files=into_git_folder),
        pair.with_top(refs={"refs/heads/main": "1" * 40}),
        pair.with_top(notes={"MERGE_HEAD": b"--all\n"}),
        *(
            State([top, msgspec.structs.replace(library, path=path)], [])
            for path in (b"../out", b"folder", b".git", b"")
        ),
    ]
    for state in states:
        with pytest.raises(GitError):
            pair.take(state)
    for changes in ({"notes": {"config": b""}}, {"refs": {"refs/replace/x": top.files}}, {"head": "--orphan"}):
        with pytest.raises(msgspec.ValidationError):
            pair.take(pair.with_top(**changes))
    assert (shell(pair.clone, DESCRIBE), pair.copy.state()) == (before, pair.first_state)


def test_work_that_is_past_the_limit_once_it_is_unpacked_is_refused(pair):
    with pytest.raises(Exceeded, match="pod_disk_megabytes"):
        pair.work("head -c 6000000 /dev/zero > zeros")
    assert not (pair.clone / "zeros").exists()


def test_names_that_the_disk_cannot_tell_apart_are_refused(pair):
    shell(pair.clone, "git config core.ignorecase true")
    inner = repository.for_files(repository.at(pair.pod))
    blob = shell(pair.pod, "git rev-parse HEAD:folder/b").strip()
    inner.output("-c", "core.ignorecase=false", "update-index", "--add", "--cacheinfo", f"100644,{blob},A")
    with pytest.raises(Refused, match="can't tell 'A' from 'a'"):
        pair.take(
            State([msgspec.structs.replace(pair.first_state.repositories[0], files=inner.output("write-tree"))], [])
        )


def test_a_copy_that_a_crash_left_half_written_is_finished_before_it_is_read(pair, monkeypatch):
    def crash(git, wanted):
        (git.git_dir / "index.lock").touch()
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(placing, "_place_refs", crash)
        pair.work("echo x > a; git commit -qam X")
    with LocalCopy(pair.clone, pair.copy.history).still():
        assert shell(pair.clone, DESCRIBE) == shell(pair.pod, DESCRIBE)
