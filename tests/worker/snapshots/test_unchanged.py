"""The quick look at a workspace never passes over a change that a full reading finds."""

import os

import pytest

from beespace.git import conversions
from beespace.worker.snapshots import reading, taking, user_settings
from tests.support.repos import Checkout


@pytest.fixture
def work(tmp_path):
    """A worktree with each kind of uncommitted change."""
    files = {"clean": "c\n", "edited": "e\n", "deleted": "d\n", ".gitignore": "*.log\n"}
    work = Checkout.new(tmp_path / "main", files).worktree("work")
    work.write({"edited": "1\n", "new folder/é \n": "n\n", "staged": "s\n", "ignored.log": "i\n"})
    work.git("add", "staged")
    (work.path / "deleted").unlink()
    (work.path / "link").symlink_to("clean")
    return work


def take_as_if_unchanged(checkout):
    return taking.take(checkout.store, checkout.agent, is_routine=True, seems_unchanged=True)


def test_a_workspace_that_is_as_it_was_is_not_read_again(work, monkeypatch):
    last = work.snapshot()
    monkeypatch.delattr(reading, "read")
    assert take_as_if_unchanged(work.write({"ignored.log": "other\n"})) == last


def edit_with_same_size_and_time(work):
    before = (work.path / "edited").stat()
    work.write({"edited": "2\n"})
    os.utime(work.path / "edited", ns=(before.st_atime_ns, before.st_mtime_ns))


def point_link_elsewhere(work):
    (work.path / "link").unlink()
    (work.path / "link").symlink_to("edited")


def edit_overlooked_file(work):
    work.git("update-index", "--assume-unchanged", "clean")
    work.write({"clean": "hidden\n"})


def begin_merge(work):
    other = work.git("commit-tree", "HEAD^{tree}", "-p", "HEAD", "-m", "Other")
    (work.path / work.git("rev-parse", "--git-path", "MERGE_HEAD")).write_text(f"{other}\n")


CHANGES = {
    "same size and time": edit_with_same_size_and_time,
    "a clean file edited": lambda work: work.write({"clean": "edited\n"}),
    "an edit undone": lambda work: work.write({"edited": "e\n"}),
    "a deletion undone": lambda work: work.write({"deleted": "d\n"}),
    "a new file": lambda work: work.write({"new folder/other": ""}),
    "a new file deleted": lambda work: (work.path / "link").unlink(),
    "a new file ignored": lambda work: work.write({"../main/.git/info/exclude": "link\n"}),
    "an ignored file staged": lambda work: work.git("add", "-f", "ignored.log"),
    "a tracked file's mode": lambda work: (work.path / "edited").chmod(0o755),
    "a new file's mode": lambda work: (work.path / "new folder/é \n").chmod(0o755),
    "a link's target": point_link_elsewhere,
    "an overlooked file": edit_overlooked_file,
    "a commit": lambda work: work.git("commit", "-qm", "Nothing", "--only", "--allow-empty"),
    "another branch": lambda work: work.git("switch", "-qc", "other"),
    "a merge": begin_merge,
    "an inner repository": lambda work: Checkout.new(work.path / "inner", {"a": "a\n"}),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_that_no_watch_told_of_is_found(work, name):
    last = work.snapshot()
    assert take_as_if_unchanged(work) == last
    CHANGES[name](work)
    snapshot = take_as_if_unchanged(work)
    assert snapshot != last
    assert snapshot == work.snapshot()


def test_new_settings_give_the_same_bytes_another_blob(work):
    last = work.write({"crlf": "x\r\n"}).snapshot()
    work.git("config", "core.autocrlf", "true")
    user_settings.save(work.store, conversions.read(work.path))
    os.utime(work.store.path / "conversions.json", ns=(0, (last.taken_at + 1) * 1000))  # A disk's clock is coarse.
    assert take_as_if_unchanged(work).tree != last.tree
