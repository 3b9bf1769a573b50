"""Both kinds of watches, on real folders."""

import shutil
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest

from beespace.watches import Listeners, trees
from beespace.watches.trees import TreeWatches
from tests.support import only_on_linux, until

if sys.platform == "linux":
    from beespace.watches.folders import FolderWatches

on_linux = only_on_linux("No other system has inotify.")


class Rig:
    def __init__(self, kind, root):
        self.root, self.heard, self.watched, self.free = root, set(), [], threading.Event()
        self.free.set()
        self.watches = kind(Listeners(self._hear, self.watched.append))

    def _hear(self, changes):
        self.heard |= {change.path for change in changes}
        self.free.wait()

    def follow(self):
        inner = [] if self.watches.covers_trees else [path for path in self.root.rglob("*") if path.is_dir()]
        self.watches.follow(set(map(str, [self.root, *inner])))
        until(lambda: self.watched)

    def hears(self, name):
        file = self.root / name
        self.heard.discard(str(file))
        file.write_text("changed")
        return until(lambda: str(file) in self.heard)

    def close(self):
        self.free.set()
        self.watches.close()


@pytest.fixture
def rig(request, tmp_path):
    (tmp_path / "a/b").mkdir(parents=True)
    kind = TreeWatches if getattr(request, "param", "") == "trees" else FolderWatches
    with closing(Rig(kind, tmp_path.resolve())) as made:
        made.follow()
        yield made


@pytest.mark.parametrize("rig", ["trees", pytest.param("folders", marks=on_linux)], indirect=True)
def test_a_change_deep_inside_is_heard(rig):
    assert rig.hears("a/b/file with é")


@pytest.mark.slow
@pytest.mark.parametrize("rig", ["trees"], indirect=True)
def test_a_tree_is_looked_at_anew_after_a_flood_of_changes(rig):
    assert rig.hears("a/one file")
    assert len(rig.watched) == 1
    for number in range(trees.FLOOD_CHANGES):
        (rig.root / f"a/{number}").touch()
    until(lambda: rig.watched[1:] == [{str(rig.root)}])


@pytest.mark.slow
def test_a_quiet_tree_is_looked_at_anew_now_and_then(tmp_path, monkeypatch):
    monkeypatch.setattr(trees, "LONGEST_TRUST_SECONDS", 0.1)
    with closing(Rig(TreeWatches, tmp_path.resolve())) as quiet:
        quiet.follow()
        until(lambda: len(quiet.watched) > 1)
        assert not quiet.heard


@on_linux
def test_a_new_folder_costs_one_watch(rig):
    (rig.root / "a/new").mkdir()
    rig.follow()
    assert rig.watched[1:] == [{f"{rig.root}/a/new"}]
    assert rig.hears("a/new/file")


@pytest.mark.slow
@on_linux
@pytest.mark.parametrize("remove", [shutil.rmtree, lambda folder: folder.rename(folder.with_name("moved"))])
def test_a_folder_that_takes_anothers_place_is_watched(rig, remove):
    remove(rig.root / "a")
    (rig.root / "a/b").mkdir(parents=True)
    assert rig.hears("marker")
    rig.follow()
    assert all(rig.hears(folder / "file") for folder in rig.root.glob("*/b"))


@on_linux
def test_when_the_kernel_drops_events_everything_counts_as_changed(rig):
    rig.free.clear()
    rig.hears("first")
    files = [(rig.root / name).open("wb", 0) for name in "xy"]  # The kernel merges like events that follow each other.
    for number in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())):
        files[number % 2].write(b".")
    for file in files:
        file.close()
    rig.free.set()
    until(lambda: rig.watched[1:] == rig.watched[:1])
    assert rig.hears("a/b/file")


@pytest.mark.slow
@on_linux
def test_a_move_that_is_followed_before_it_is_heard_loses_no_watch(rig):
    rig.free.clear()
    rig.hears("first")
    (rig.root / "a").rename(rig.root / "moved")
    (rig.root / "a/b").mkdir(parents=True)
    rig.follow()
    rig.free.set()
    assert rig.hears("marker")
    rig.follow()
    assert all(rig.hears(f"{folder}/file") for folder in ("a", "a/b", "moved", "moved/b"))
