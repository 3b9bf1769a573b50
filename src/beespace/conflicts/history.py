"""How each side's commits stand to the base branch."""

from collections.abc import Collection
from typing import NamedTuple

from beespace.snapshots.store import Store

_MOST_COMMITS_COMPARED = 30
_MOST_BASE_COMMITS = 500


class Descent(NamedTuple):
    # Where it left the base, and that commit's tree. None if they share no history.
    fork: str | None
    fork_tree: str | None
    # Its commits that the base lacks.
    own: frozenset[str]


def descents(store: Store, base: str, heads: Collection[tuple[str, ...]]) -> dict[tuple[str, ...], Descent]:
    """For many sides at once. A side has several heads in the middle of a merge."""
    tips = "".join(f"{tip}\n" for head in heads for tip in head)
    lines = store.git("rev-list", "--parents", "--stdin", stdin=f"{tips}^{base}\n").splitlines()
    parents = {commit: rest for commit, *rest in map(str.split, lines)}
    found = {}
    for head in heads:
        reached = set(head)
        for commit in (pending := list(head)):
            pending += [parent for parent in parents.get(commit, []) if parent not in reached]
            reached.update(parents.get(commit, []))
        edge = sorted(reached - parents.keys())
        if len(edge) > 1:  # It merged the base in since.
            edge = store.git("merge-base", "--independent", *edge).split()
        found[head] = (edge[0] if edge else None, frozenset(reached & parents.keys()))
    forks = sorted({fork for fork, _ in found.values() if fork})
    trees = dict(zip(forks, store.git("rev-parse", *(f"{fork}^{{tree}}" for fork in forks)).split(), strict=True))
    return {head: Descent(fork, trees.get(fork or ""), own) for head, (fork, own) in found.items()}


def squashed(store: Store, base: str, fork: str, head: str) -> str | None:
    """The latest of a side's commits whose whole change since the fork is one commit of the base."""
    options = ["-p", "--no-renames", "--no-ext-diff", "--no-textconv", "--full-index"]
    commits = store.git("rev-list", f"-{_MOST_COMMITS_COMPARED}", "--first-parent", f"{fork}..{head}").split()
    landed = store.git("rev-list", f"-{_MOST_BASE_COMMITS}", "--no-merges", f"{fork}..{base}").split()
    asked = "".join([*(f"{commit} {fork}\n" for commit in commits), *(f"{commit}\n" for commit in landed)])
    patches = store.run("diff-tree", "--stdin", *options, stdin=asked.encode()).stdout
    ids = {
        commit: patch
        for patch, commit in map(
            str.split, store.run("patch-id", "--stable", stdin=patches).stdout.decode().splitlines()
        )
    }
    on_base = {ids[commit] for commit in landed if commit in ids}
    return next((commit for commit in commits if ids.get(commit) in on_base), None)
