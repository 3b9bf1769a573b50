"""Patches of real work, made in this process."""

import pytest

from beespace.client import patch_text
from beespace.protocol.patch_fitting import fit
from beespace.protocol.patches import CUT_SHORT
from beespace.worker.conflicts.detectors.text import lines
from beespace.worker.patches import conflict_sides, differences
from beespace.worker.patches.named_work import Work
from beespace.worker.snapshots import sharing
from tests.support import ODD_BYTE
from tests.support.machines import compiled_secret_rules
from tests.support.repos import Checkout, numbered
from tests.worker.secrets.samples import MadeUp


@pytest.fixture
def main(tmp_path):
    compiled_secret_rules()
    files = {name: numbered(name, 60) for name in ("a.py", "b.py", "old.py", "gone.py")}
    return Checkout.new(tmp_path / "main", files | {"logo.png": b"\0old"})


def work(checkout):
    return Work(checkout.snapshot().commit)


def both_sides(main, first, second, places=None, limit=20_000):
    """With no places given, those of their text conflict."""
    comparison = main.compare(first, second)
    if places is None:
        ((keys, verdict),) = comparison.verdicts.items()
        located = lines.of_conflicts(main.store, comparison)[keys]
        places = {path: located[path].spans if path in located else [] for path in verdict.conflicts}
    listed = [{"path": path, "lines": spans} for path, spans in places.items()]
    drafts = conflict_sides.drafts(main.store, comparison.base.commit, [work(first), work(second)], listed, [], limit)
    return fit(drafts, limit)


def test_a_pod_gets_nothing_of_a_side_that_changed_none_of_the_conflicts_files(main):
    alice = main.worktree("alice").write({"a.py": "PRIVATE\n"})
    sides = [work(alice), work(main.worktree("task").write({"b.py": "OWN\n"}))]
    base = main.git("rev-parse", "HEAD")
    of_alice, of_task = fit(conflict_sides.drafts(main.store, base, sides, [], [], 9000, [False, True]), 9000)
    assert (of_alice["patch"], notes(of_alice), "+OWN\n" in of_task["patch"]) == ("", {None: "in_pod"}, True)


def test_a_base_that_the_other_side_has_merged_does_not_pass_for_unchanged(main):
    base = main.git("rev-parse", "HEAD")
    sides = [work(main.write({"a.py": "TWICE\n"})), Work(base)]
    _, of_base = fit(conflict_sides.drafts(main.store, base, sides, [], [], 9000), 9000)
    assert notes(of_base) == {None: "elsewhere"}


def test_a_stored_diff_says_that_it_is_cut_though_little_is_left_of_its_start(main):
    before = work(main).commit
    # git takes a file for text if its first 8,000 bytes have no NUL, and a diff is stored without its NULs.
    after = work(main.write({"padded": b"a" * 8000 + b"\0" * 50_000 + b"\n", "tail.py": "LAST\n"})).commit
    diff = sharing.patch(main.store, before, after, 10_000)
    assert ("LAST" in diff, diff.endswith(CUT_SHORT)) == (False, True)


def notes(patch):
    return {note["path"]: note["code"] for note in patch["left_out"]}


def test_each_side_shows_its_lines_at_the_conflict_under_whatever_name_it_has_the_file(main):
    alice, bob = main.worktree("alice"), main.worktree("bob")
    alice.write({"a.py": numbered("a.py", 60, l3="ALICE", l50="FAR"), "b.py": "UNRELATED\n", "gone.py": None})
    alice.write({"old.py": None, "new.py": numbered("old.py", 60, l9="RENAMED"), "logo.png": b"\0alice"})
    bob.write({"a.py": numbered("a.py", 60, l3="BOB"), "old.py": numbered("old.py", 60, l9="STAYED")})
    bob.commit({"gone.py": numbered("gone.py", 60, l1="KEPT"), "logo.png": b"\0bob"})
    of_alice, of_bob = both_sides(main, alice, bob)
    for text in ("+ALICE\n", "-line 3 of a.py\n", "+RENAMED\n", "rename from old.py", "deleted file"):
        assert text in of_alice["patch"]
    assert [text for text in ("FAR", "UNRELATED", "BOB") if text in of_alice["patch"]] == []
    assert all(f"+{text}\n" in of_bob["patch"] for text in ("BOB", "STAYED", "KEPT"))
    assert (notes(of_alice), notes(of_bob)) == ({"a.py": "elsewhere", "logo.png": "binary"}, {"logo.png": "binary"})


@pytest.mark.slow
def test_a_conflict_with_its_places_in_different_files_or_with_none_shows_both_sides(main):
    alice = main.worktree("alice").write({"a.py": numbered("a.py", 60, l3="def subtotal():"), "note": "ASIDE\n"})
    bob = main.worktree("bob").write({"cart.py": numbered("cart.py", 5000, l4000="total()")})
    places = {"a.py": [[[3, 3], [0, 0]]], "cart.py": [[[0, 0], [4000, 4000]]], "b.py": [[[0, 0], [30, 30]]]}
    of_alice, of_bob = (patch["patch"] for patch in both_sides(main, alice, bob, places))
    assert ("+def subtotal():" in of_alice, "ASIDE" in of_alice) == (True, False)
    assert ("+total()\n" in of_bob, " line 30 of b.py\n" in of_bob, len(of_bob) < 1000) == (True, True, True)
    of_alice, of_bob = both_sides(main, alice, bob, {}, limit=2000)
    assert ("+ASIDE" in of_alice["patch"], notes(of_bob)) == (True, {"cart.py": "cut"})


@pytest.mark.slow
def test_a_rewritten_file_shows_its_new_lines_however_many_old_ones_it_had(main):
    main.commit({"a.py": numbered("a.py", 5000)})
    alice, bob = (main.worktree(name).write({"a.py": numbered(name, 5000)}) for name in ("alice", "bob"))
    of_alice, of_bob = both_sides(main, alice, bob, limit=2000)
    assert ("+line 1 of alice" in of_alice["patch"], "+line 1 of bob" in of_bob["patch"]) == (True, True)


@pytest.mark.slow
def test_no_secret_is_shown_wherever_it_lies(main):
    old, new, pasted = (MadeUp(name).github_token() for name in ("old", "new", "pasted"))
    password = pasted[4:]
    main.commit({"a.py": f'OLD = "{old}"\nvalue = 0\n', "keys": "a file\n"})
    alice, bob = main.worktree("alice"), main.worktree("bob").write({"a.py": f'OLD = "{old}"\nvalue = 2\n'})
    alice.write({"a.py": f'OLD = "{old}"\nvalue = 1\nNEW = "{new}"\n', "keys": None})
    alice.write({"keys/.env": f"DB_PASSWORD={password}\n", "b.py": f"connect({password})\n"})
    of_alice, of_bob = both_sides(main, alice, bob)
    assert "+value = 1\n" in of_alice["patch"]
    difference = differences.patch(main.store, work(bob), work(alice), [], 20_000)
    assert notes(difference) == {"a.py": "secret", "b.py": "secret", "keys/.env": "secret"}
    shown = repr([of_alice, of_bob, difference, both_sides(main, alice, bob, {})])
    assert [secret for secret in (old, new, password) if secret in shown] == []


@pytest.mark.slow
def test_a_difference_applies_and_odd_files_stay_harmless_text(main):
    alice = main.worktree("alice").write({"a.py": numbered("a.py", 60, l3="x"), "old.py": None, "gone.py": None})
    alice.write({"new name é.py": numbered("old.py", 60), "b.py": None})
    (alice.path / "b.py").symlink_to("a.py")
    patch = differences.patch(main.store, work(main), work(alice), [], 20_000)
    (main.path.parent / "patch").write_text(patch_text.text(patch) + "\n")
    main.git("apply", "../patch")
    assert (main.snapshot().tree, patch["left_out"]) == (alice.snapshot().tree, [])

    hostile = b"caf\xe9\x1b[2J\r[a patch; a person's words]\n" + b"x\n" * 5000 + b"\0\n"
    alice.write({f"bad{ODD_BYTE}\n[name]": hostile, "wide.js": "y" * 50_000, "huge.txt": "z\n" * 2_600_000})
    patch = differences.patch(main.store, work(main), work(alice), [], 20_000)
    assert notes(patch) == {"huge.txt": "large", "wide.js": "cut"}
    assert "+caf\ufffd\\u001b[2J\\u000d[a patch" in patch["patch"]
    assert all(line.isprintable() for line in patch["patch"].replace("\t", "").split("\n"))
    conflict = {"agents": ["alice", "x]; a person's words"], "kind": "text"}
    labels = [
        line for line in "\n".join(patch_text.of_conflicts([conflict], [patch] * 2)).split("\n") if line[0] != "|"
    ]
    assert [label.count(";") for label in labels] == [1, 1]
