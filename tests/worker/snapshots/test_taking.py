import os
import shutil

import pytest

from beespace.worker.snapshots import catalogue, restoring, thinning
from beespace.worker.snapshots.catalogue import Snapshot
from tests.support import ODD_BYTE
from tests.support.kinds import files_in
from tests.support.refusals import refusal
from tests.support.repos import Checkout, numbered

MINUTE = 60_000_000
IGNORED = ("dropped.log", "private")


@pytest.fixture
def main(tmp_path):
    return Checkout.new(tmp_path / "main", {"a.txt": numbered("a"), "dir/b.txt": "b\n", ".gitignore": "*.log\n"})


def line_endings(main):
    main.git("config", "core.autocrlf", "true")
    return main.write({".gitattributes": "*.bin -text\n", "crlf.txt": "x\r\n", "kept.bin": "x\r\n"})


def a_filter(main):
    main.git("config", "filter.upper.clean", "tr a-z A-Z")
    return main.write({".git/info/attributes": "*.up filter=upper\n", "x.up": "lower\n"})


def ignored_files(main):
    main.write({"forced.log": "x", "dropped.log": "x", ".git/info/exclude": "private\n", "private": "x"})
    main.git("add", "-f", "forced.log")
    return main


def staged_and_split(main):
    main.git("config", "core.splitIndex", "true")
    main.write({"staged/deep.txt": "only in the index\n"})
    os.utime(main.path / "staged/deep.txt", (1, 1))  # So old that git trusts the index, and does not read it again.
    main.git("add", ".")
    main.git("write-tree")
    return main


def sparse(main):
    main.git("sparse-checkout", "set", "--sparse-index", "other")
    return main


def mid(operation):
    def arrange(main):
        side = main.worktree("side").commit({"a.txt": numbered("a", l3="side")})
        main.commit({"a.txt": numbered("a", l3="main")})
        assert side.git(operation, "main", check=False).returncode
        return side

    return arrange


def detached(main):
    main.git("checkout", "-q", "--detach")
    return main


def partial(main):
    main.commit({"a.txt": "second\n"}).git("config", "uploadpack.allowFilter", "true")
    return main.clone("partial", "--filter=blob:none")


def odd_names(main):
    (main.path / "outside").symlink_to("/etc")
    (main.path / "dir/b.txt").chmod(0o755)
    return main.write(dict.fromkeys(("new\nline", "-dash", 'quo"te*', "é 語", ODD_BYTE), "x"))


SET_UPS = {
    "line endings": line_endings,
    "a filter": a_filter,
    "ignored files": ignored_files,
    "staged, split index": staged_and_split,
    "sparse": sparse,
    "mid-merge": mid("merge"),
    "mid-rebase": mid("rebase"),
    "detached": detached,
    "unborn": lambda main: Checkout.new(main.path.with_name("unborn")),
    "shallow": lambda main: main.commit().clone("shallow", "--depth=1"),
    "partial": partial,
    "odd names": odd_names,
}


def state_of(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and "sharedindex" not in path.name)
    return {path: path.stat().st_mtime_ns for path in files}


@pytest.mark.parametrize("name", SET_UPS)
def test_a_snapshot_is_what_git_add_would_commit_and_outlives_its_clone(main, tmp_path, name):
    checkout = SET_UPS[name](main).write({"untracked.txt": "new\n"})
    common = checkout.path / checkout.git("rev-parse", "--git-common-dir")
    lock = checkout.path / checkout.git("rev-parse", "--git-path", "index.lock")
    lock.touch()
    os.utime(lock, (1, 1))  # A snapshot waits for a lock that is new.
    before = state_of(common)
    snapshot = checkout.snapshot()
    assert (state_of(common), snapshot.omitted, checkout.snapshot()) == (before, {}, snapshot)
    lock.unlink()
    checkout.git("add", "-A", "--sparse")
    assert snapshot.tree == checkout.git("write-tree")

    shutil.rmtree(common)
    restoring.restore(checkout.store, snapshot, tmp_path / "restored")
    restored = Checkout(tmp_path / "restored", None)
    assert "?? untracked.txt" in restored.git("status", "--porcelain")
    assert (
        files_in(restored.path).items()
        >= {n: c for n, c in files_in(checkout.path).items() if n not in IGNORED}.items()
    )
    restored.git("add", "-Af")
    assert restored.git("write-tree") == snapshot.tree


def test_a_link_is_stored_and_never_followed(main, tmp_path):
    (main.path / "link").symlink_to(Checkout.new(tmp_path / "outside").write({"secret": "x"}).path)
    assert main.store.git("ls-tree", "-r", main.snapshot().tree, "link").startswith("120000 blob")


def test_a_file_that_is_ignored_later_leaves_the_next_snapshot(main):
    main.write({".env": "KEY"}).snapshot()
    assert main.store.git("ls-tree", main.write({".gitignore": ".env\n"}).snapshot().tree, ".env") == ""


def test_what_it_cannot_hold_is_named(main, tmp_path):
    library = Checkout.new(tmp_path / "library", {"l.txt": "l\n"})
    main.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library.path))
    assert main.commit().snapshot().omitted == {}
    main.write({"library/l.txt": "edited\n"})
    Checkout.new(main.path / "nested", {"n.txt": "n\n"}).git("tag", "only-here")
    Checkout.new(main.path / "unborn").write({"u.txt": "u\n"})
    main.git("update-index", "--assume-unchanged", "a.txt")
    assert sorted(main.write({"a.txt": "hidden\n"}).snapshot().omitted) == ["a.txt", "library", "nested", "unborn"]


def test_a_restore_has_the_tags_of_its_history(main, tmp_path):
    main.git("tag", "-am", "Release", "v1")
    restoring.restore(main.store, main.snapshot(), tmp_path / "restored")
    assert main.git("-C", str(tmp_path / "restored"), "describe") == "v1"


def test_a_restore_writes_over_nothing(main):
    with refusal("exists"):
        restoring.restore(main.store, main.snapshot(), main.path)


@pytest.mark.parametrize(
    ("commands", "is_lost"),
    [(["commit -qam x"], False), (["stash -q"], True), (["reset -q --hard"], True), (["checkout -q a.txt"], True)],
)
def test_the_last_state_before_work_vanished_is_marked(main, commands, is_lost):
    before = main.write({"a.txt": numbered("a", l3="work")}).snapshot()
    for command in commands:
        main.git(*command.split())
    main.snapshot()
    assert (before.ref in catalogue.kept(main.store)) is is_lost


def test_thinning_keeps_every_loss_and_few_others():
    now = 400 * 1440 * MINUTE
    every_minute = [
        Snapshot("a", now - age * MINUTE, "", "", [], "", None, 0, 0, {}, False) for age in range(60 * 1440)
    ]
    lost = {snapshot.ref: 1 for snapshot in every_minute[::7]} | {every_minute[9999].ref: 500}
    staying = thinning.worth_keeping(every_minute, lost, now, retired_at=None)
    assert {every_minute[0].ref, *lost} <= staying
    assert len(staying - lost.keys()) <= 90


def test_work_that_lay_untouched_for_months_outlasts_the_noise_after_its_loss():
    now = 400 * 1440 * MINUTE
    noise = [Snapshot("a", now - age * MINUTE, "", "", [], "", None, 0, 0, {}, False) for age in range(30)]
    old = noise[0]._replace(taken_at=now - 100 * 1440 * MINUTE)
    lost = {snapshot.ref: 1 for snapshot in [*noise[1:], old]}
    assert old.ref in thinning.worth_keeping([*noise, old], lost, now, retired_at=None)
    assert old.ref not in thinning.worth_keeping([*noise, old], lost, now + 91 * 1440 * MINUTE, retired_at=None)


def test_the_days_of_a_retired_agents_snapshots_count_from_its_retirement(main):
    snapshot = main.write({"a.txt": "precious\n"}).snapshot()
    for day, staying in ((100, [snapshot]), (189, [snapshot]), (191, [])):
        thinning.thin(main.store, set(), snapshot.taken_at + day * 1440 * MINUTE)
        assert catalogue.listing(main.store) == staying


def test_one_line_counts_as_vanished_after_a_reset_to_a_base_that_changed_its_file(main):
    main.worktree("ahead").commit({"a.txt": numbered("a", l20="theirs")})
    before = main.write({"a.txt": numbered("a", l3="precious")}).snapshot()
    main.git("reset", "--hard", "ahead")
    main.snapshot()
    assert before.ref in catalogue.kept(main.store)


@pytest.mark.slow
def test_thinning_frees_the_disk_and_spares_lost_work(main):
    lost = main.write({"a.txt": "precious\n"}).snapshot()
    main.git("checkout", "a.txt")
    taken = [main.write({"dir/b.txt": f"version {number}\n"}).snapshot() for number in range(24)]
    thinning.thin(main.store, {main.agent.id}, taken[-1].taken_at + 31 * 1440 * MINUTE)
    assert catalogue.listing(main.store) == [*taken[:3:-1], lost]
    assert (main.store.has(taken[0].tree), main.store.git("cat-file", "blob", f"{lost.tree}:a.txt")) == (
        False,
        "precious",
    )


@pytest.mark.parametrize("was_committed", [False, True])
def test_a_purge_takes_a_secret_off_the_disk_and_keeps_the_rest(main, was_committed):
    main.write({"secret[1].env": "KEY=1\n", "work.txt": "work\n"})
    blob = main.git("hash-object", "secret[1].env")
    first = (main.commit() if was_committed else main).snapshot()
    main.git("reset", "-q", "HEAD~" if was_committed else "HEAD")
    main.write({"secret[1].env": None}).snapshot()
    assert thinning.purge(main.store, ["secret[1].env"]) == (1, False)
    (rewritten,) = (snapshot for snapshot in catalogue.listing(main.store) if snapshot.id == first.id)
    assert (main.store.has(blob), main.store.git("cat-file", "blob", f"{rewritten.tree}:work.txt")) == (False, "work")


@pytest.mark.parametrize(
    ("then", "is_lost"), [("", True), (numbered("other", 10), True), (numbered("n", 11, l2="x"), False)]
)
def test_a_file_that_was_emptied_or_overwritten_counts_as_lost(main, then, is_lost):
    before = main.write({"new.txt": numbered("n", 10)}).snapshot()
    main.write({"new.txt": then}).snapshot()
    assert (before.ref in catalogue.kept(main.store)) is is_lost


def test_a_pull_in_the_middle_of_a_snapshot_is_not_taken_for_edits(main):
    ahead = main.worktree("ahead").commit({"a.txt": "pulled\n"}).git("rev-parse", "HEAD")
    # As in a pull, the file has changed by the time that it is read, and HEAD follows.
    main.git("config", "filter.pull.clean", f"env -u GIT_OBJECT_DIRECTORY git update-ref HEAD {ahead}; cat")
    main.write({".git/info/attributes": "a.txt filter=pull\n", "a.txt": "pulled\n"})
    snapshot = main.snapshot()
    assert (snapshot.head, snapshot.files) == (ahead, 0)


def test_a_sandboxs_placeholders_are_left_out_and_other_empty_files_are_not(main):
    main.commit({".zshrc": ""})
    main.write(dict.fromkeys((".vscode", "dir/.claude/skills", ".profile", "dir/.gitkeep"), "") | {".bashrc": "text"})
    for name in (".zshrc", ".vscode", "dir/.claude/skills", "dir/.gitkeep", ".bashrc"):
        (main.path / name).chmod(0o444)
    snapshot = main.snapshot()
    changed = main.store.git("diff-tree", "-r", "--name-only", snapshot.head, snapshot.tree)
    assert (changed.split(), snapshot.omitted) == ([".bashrc", ".profile", "dir/.gitkeep"], {})
