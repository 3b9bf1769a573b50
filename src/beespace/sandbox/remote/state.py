"""All that is carried of a clone, beside the objects that it names. Decoding a pod's answer checks these patterns."""

from collections.abc import Iterator
from typing import Annotated, Literal

from msgspec import Meta, Struct

from beespace.git.submodules import GITLINK

ObjectId = Annotated[str, Meta(pattern=r"\A([0-9a-f]{40}|[0-9a-f]{64})\Z")]
RefName = Annotated[str, Meta(pattern=r"\Arefs/(heads|remotes)/[^\x00-\x20]+\Z")]
# The files of a git folder that tell of a merge, a rebase or the like. None of them makes git run anything unasked.
NOTE_FILES = ("MERGE_HEAD", "MERGE_MSG", "MERGE_MODE", "ORIG_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD")
NOTE_FOLDERS = ("rebase-merge", "rebase-apply", "sequencer")
NOTE_NAME = rf"\A({'|'.join(NOTE_FILES)}|({'|'.join(NOTE_FOLDERS)})/[a-z0-9][a-z0-9._-]*)\Z"


class Unmerged(Struct, frozen=True):
    mode: Literal["100644", "100755", "120000", "160000"]
    object_id: ObjectId
    stage: Literal[1, 2, 3]
    path: bytes


class Index(Struct, frozen=True):
    # What is staged, apart from the unmerged paths.
    tree: ObjectId
    unmerged: list[Unmerged]
    # The paths with the flags `assume-unchanged` and `skip-worktree`.
    assumed: list[bytes]
    skipped: list[bytes]


class Stash(Struct, frozen=True):
    commit: ObjectId
    message: bytes


class Repository(Struct, frozen=True):
    # From the top of the clone, for which it is empty.
    path: bytes
    # Whether it is a worktree of the clone's, and so has the clone's objects, refs and stashes.
    is_linked: bool
    head: Annotated[str, Meta(pattern=r"\A(refs/heads/[^\x00-\x20]+|[0-9a-f]{40}|[0-9a-f]{64})\Z")]
    refs: dict[RefName, ObjectId]
    # The oldest first.
    stashes: list[Stash]
    # The working files as they are on the disk, with no filter and no change of line endings.
    files: ObjectId
    index: Index
    notes: dict[Annotated[str, Meta(pattern=NOTE_NAME)], bytes]
    # The commits that the notes name.
    noted: list[ObjectId]

    @property
    def object_format(self) -> str:
        return "sha1" if len(self.files) == 40 else "sha256"

    def commits(self) -> Iterator[str]:
        if not self.head.startswith("refs/"):
            yield self.head
        yield from self.refs.values()
        yield from (stash.commit for stash in self.stashes)
        yield from self.noted

    def objects(self) -> set[str]:
        """Those from which all the others that it needs are reached."""
        unmerged = (entry.object_id for entry in self.index.unmerged if entry.mode != GITLINK)
        return {*self.commits(), self.files, self.index.tree, *unmerged}


class State(Struct, frozen=True):
    # The clone comes first, and each repository before those inside it.
    repositories: Annotated[list[Repository], Meta(min_length=1, max_length=1000)]
    # The files that git could not read.
    left_out: list[bytes]

    def by_path(self) -> dict[bytes, Repository]:
        return {repository.path: repository for repository in self.repositories}

    def objects(self) -> set[str]:
        return {object_id for repository in self.repositories for object_id in repository.objects()}
