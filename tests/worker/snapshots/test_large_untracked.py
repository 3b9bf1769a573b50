"""A large untracked file is not read again while it stays as it is, and a snapshot is the same as if it had been."""

import os

import pytest

from beespace.git import conversions
from beespace.worker.snapshots import catalogue, exact_files, large_untracked, taking, user_settings
from tests.support.repos import Checkout

pytestmark = pytest.mark.slow

LARGE = "data/[é] *.csv"
CONTENT = "a,b\r\n" * 100


@pytest.fixture
def work(tmp_path, monkeypatch):
    """Its last snapshot holds a file that counts as large and as old."""
    monkeypatch.setattr(large_untracked, "_SMALLEST_BYTES", len(CONTENT))
    monkeypatch.setattr(large_untracked, "_LEAST_BYTES_IN_ALL", len(CONTENT))
    monkeypatch.setattr(large_untracked, "_SETTLING_SECONDS", 0)
    work = Checkout.new(tmp_path / "main", {"small": "0\n"})
    take_routinely(work.write({LARGE: CONTENT, f"other-{LARGE}": CONTENT.upper()}))
    take_routinely(work.write({"small": "1\n"}))
    return work


def take_routinely(work, **options):
    return taking.take(work.store, work.agent, is_routine=True, **options)


def assert_as_a_full_reading(work, snapshot):
    stranger = Checkout(work.path, work.store)
    assert snapshot._replace(agent_id="", taken_at=0, commit="") == stranger.snapshot()._replace(
        agent_id="", taken_at=0, commit=""
    )


def blob_file(work):
    blob = work.git("hash-object", LARGE)
    return work.store.path / "objects" / blob[:2] / blob[2:]


def test_an_edit_beside_it_reads_neither_the_file_nor_its_blob(work):
    """git would fail on the one, and would write the other anew if it read the file."""
    blob_file(work).unlink()
    blob_file(work).touch()
    os.utime(blob_file(work), (0, 0))
    snapshot = take_routinely(work.write({"small": "2\n"}))
    assert (snapshot.files, snapshot.lines, snapshot.omitted) == (3, 201, {})
    assert (blob_file(work).stat().st_size, blob_file(work).stat().st_mtime) == (0, 0)


def test_a_quick_look_does_not_read_it_either(work, monkeypatch):
    last = work.snapshot()
    hashed = []
    id_of_file = exact_files.id_of_file
    monkeypatch.setattr(
        exact_files, "id_of_file", lambda file, like: hashed.append(file.name) or id_of_file(file, like)
    )
    assert (take_routinely(work, seems_unchanged=True), hashed) == (last, ["small"])


def edit_with_same_size_and_time(work):
    before = (work.path / LARGE).stat()
    work.write({LARGE: CONTENT.replace("a", "x")})
    os.utime(work.path / LARGE, ns=(before.st_atime_ns, before.st_mtime_ns))


def swap_its_folder(work):
    (work.path / "data").rename(work.path / "../aside")
    (work.path / "other-data").rename(work.path / "data")


def convert_by_setting(work):
    work.git("config", "core.autocrlf", "true")
    user_settings.save(work.store, conversions.read(work.path))


CHANGES = {
    "same size and time": edit_with_same_size_and_time,
    "another file by a folder's move": swap_its_folder,
    "deleted": lambda work: work.write({LARGE: None}),
    "its mode": lambda work: (work.path / LARGE).chmod(0o755),
    "ignored": lambda work: work.write({".git/info/exclude": "/data\n"}),
    "inside a new repository": lambda work: Checkout(work.path / "data", work.store).git("init", "-q"),
    "converted by an attribute": lambda work: work.write({".gitattributes": "*.csv text\n"}),
    "converted by a setting": convert_by_setting,
    "committed": lambda work: work.commit(),
    "another file committed": lambda work: work.git("commit", "-qam", "Small"),
}


@pytest.mark.parametrize("name", CHANGES)
def test_no_change_is_missed(work, name):
    last = take_routinely(work)
    CHANGES[name](work)
    snapshot = take_routinely(work, seems_unchanged=True)
    assert snapshot != last
    assert_as_a_full_reading(work, snapshot)


def test_a_converted_file_keeps_its_exact_bytes(work):
    take_routinely(work.write({".gitattributes": "*.csv text\n"}))
    snapshot = take_routinely(work.write({"small": "2\n"}))
    assert large_untracked.look(work.store, work.agent, snapshot).unchanged().keys() == {LARGE, f"other-{LARGE}"}
    assert snapshot.exact_tree != snapshot.tree
    assert_as_a_full_reading(work, snapshot)


def test_its_loss_counts_as_lost_work(work):
    last = take_routinely(work)
    take_routinely(work.write({LARGE: None}))
    assert catalogue.kept(work.store) == {last.ref: 100}


def test_a_file_that_has_just_changed_is_read_again(work, monkeypatch):
    monkeypatch.setattr(large_untracked, "_SETTLING_SECONDS", 3600)
    snapshot = take_routinely(work.write({"small": "2\n"}))
    assert large_untracked.look(work.store, work.agent, snapshot).unchanged() == {}


def test_a_snapshot_that_was_asked_for_reads_it(work):
    blob_file(work).unlink()
    work.snapshot()
    assert blob_file(work).exists()
