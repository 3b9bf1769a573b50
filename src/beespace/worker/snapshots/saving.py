"""Taking and reading snapshots so that "saved" means restorable: a store that turns out damaged is mended first."""

from collections.abc import Collection

from beespace.client import workspace
from beespace.client.credentials import Agent
from beespace.git.errors import GitError
from beespace.protocol.errors import BeespaceError, Refused
from beespace.worker.snapshots import catalogue, mending, readers, taking, verifying
from beespace.worker.snapshots.catalogue import Snapshot
from beespace.worker.snapshots.store import Store

# By agent, a failure that came again after the store was mended. It is the workspace's fault, so no mending follows.
_unmended: dict[str, str] = {}


def save(store: Store, agent: Agent, *, is_routine: bool = False, seems_unchanged: bool = False) -> Snapshot:
    try:
        snapshot = taking.take(store, agent, is_routine=is_routine, seems_unchanged=seems_unchanged)
    except GitError as error:
        if not (store.path.exists() and mending.may_be_damage(error)) or _unmended.get(agent.id) == error.message:
            raise
        snapshot = _take_after_mending(store, agent)
    _unmended.pop(agent.id, None)
    return snapshot


def _take_after_mending(store: Store, agent: Agent) -> Snapshot:
    mend(store)
    try:
        return taking.take(store, agent)
    except GitError as error:
        _unmended[agent.id] = error.message
        raise


def save_verified(store: Store, agent: Agent, *, only_uncommitted: bool = False) -> Snapshot:
    """Take a snapshot, and read it back."""
    snapshot = save(store, agent)
    if verifying.fault_in(store, snapshot, only_uncommitted=only_uncommitted):
        mend(store)
        snapshot = taking.take(store, agent)
        if fault := verifying.fault_in(store, snapshot, only_uncommitted=only_uncommitted):
            raise GitError(f"Its snapshot can't be read back: {fault}")
    return snapshot


def save_before_deleting(store: Store, agent: Agent, kept_elsewhere: Collection[str] = ()) -> Snapshot:
    """Refuses unless all of the workspace's work can be restored once its folder is gone."""
    try:
        snapshot = save_verified(store, agent)
        staged = taking.take_staged(store, agent, snapshot)
        if staged and (fault := verifying.fault_in(store, staged, only_uncommitted=True)):
            raise GitError(f"What it has staged can't be read back: {fault}")
        unsaved = snapshot.omitted | readers.of(agent).nested_work()
    except (BeespaceError, OSError) as error:
        raise Refused(f"Its work could not be saved: {error}", code="unsaved") from None
    if listed := "".join(f"\n  {path}: {why}" for path, why in unsaved.items() if path not in kept_elsewhere):
        raise Refused(f"A snapshot can't hold these, so save or delete them first:{listed}", code="unsaved")
    return snapshot


def listing(store: Store) -> list[Snapshot]:
    try:
        return catalogue.listing(store)
    except GitError:
        mend(store)
        return catalogue.listing(store)


def mend(store: Store) -> None:
    mending.mend(store, workspace.keepers(store.repo_id))
