"""What of a workspace may be shown beyond this machine's store: to the hub, or in a brief."""

import re

from beespace.snapshots.store import Store, fields

LARGEST_BYTES = 1_000_000
_LOOKS_SECRET = re.compile(r"(^|/)(\.env|id_(rsa|ed25519|ecdsa)|\.npmrc|\.netrc)|secret|credential|\.(pem|key)$", re.I)


def looks_secret(path: str) -> bool:
    return bool(_LOOKS_SECRET.search(path))


def withheld(store: Store, commit: str, tree: str) -> list[str]:
    """The files that a tree adds to a commit, and that look like secrets or are very large."""
    listed = fields(store.git("diff-tree", "-r", "-z", "--no-renames", "--diff-filter=A", commit, tree))
    added = {path: facts.split()[3] for facts, path in zip(listed[::2], listed[1::2], strict=True)}
    sizes = store.git("cat-file", "--batch-check=%(objectsize)", stdin="".join(f"{blob}\n" for blob in added.values()))
    return [
        path
        for path, size in zip(added, sizes.splitlines(), strict=True)
        if looks_secret(path) or (size.isdigit() and int(size) > LARGEST_BYTES)
    ]


def patch(store: Store, commit: str, tree: str, most: int) -> str:
    """A summary of every file, then as much of the diff as fits in `most` characters."""
    hidden = withheld(store, commit, tree)
    shown = ["--", *(f":(exclude,literal){path}" for path in hidden[:1000])]
    options = ["-r", "-M", "--no-ext-diff", "--no-textconv", "--stat=100", "--stat-count=100"]
    done = store.run("diff-tree", *options, *["--patch"] * (len(hidden) <= 1000), commit, tree, *shown)
    note = f"Not shown, as they look secret or are very large: {', '.join(hidden[:10])}\n" * bool(hidden)
    text = note + done.stdout[: 4 * most].decode(errors="replace").replace("\0", "")
    return text if len(text) <= most else text[: most - 20].rpartition("\n")[0] + "\n… (cut short)"
