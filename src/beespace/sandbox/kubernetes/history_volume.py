"""Keeping each repository's history on a volume, so that it need not be sent to every pod.

Only a pod that runs no task may write there. The others see their own repository's folder, and can't change it.
"""

import hashlib
import os
import socket
import threading
import time
from contextlib import closing

from beespace.sandbox.kubernetes.choice import Choice
from beespace.sandbox.kubernetes.link import PodLink
from beespace.sandbox.kubernetes.manifests import HistoryMount
from beespace.sandbox.kubernetes.starting import Patience
from beespace.sandbox.remote import sending
from beespace.sandbox.remote.local_copy import LocalCopy

# Until the volume is filled again, each pod is sent what the base has gained since.
_FRESH_SECONDS = 24 * 3600
_filled_at: dict[tuple[Choice, str], float] = {}
_filling = threading.Lock()


def filled(chosen: Choice, copy: LocalCopy, patience: Patience) -> HistoryMount | None:
    """The clone's folder on the volume, or None if the user has named no volume."""
    if not chosen.history_claim:
        return None
    name = _folder_of(copy)
    while not _filling.acquire(timeout=0.25):
        patience.wait_for_another()
    try:
        if time.time() - _filled_at.get((chosen, name), 0) > _FRESH_SECONDS:
            with closing(PodLink(chosen, None, HistoryMount(name, is_writable=True), patience)) as link:
                link.connect({})
                assert link.history
                top = copy.state().repositories[0]
                try:
                    sending.send_history(
                        link.stream, copy, top, link.history, link.greeting.history_tips, patience.wait_for_another
                    )
                except (ConnectionError, TimeoutError):
                    link.raise_why_lost()
            _filled_at[chosen, name] = time.time()
    finally:
        _filling.release()
    return HistoryMount(name, is_writable=False)


def _folder_of(copy: LocalCopy) -> str:
    """Each machine has its own. A shallow history that has been deepened counts as another."""
    shallow = copy.git.git_dir / "shallow"
    identity = os.fsencode(f"{socket.gethostname()} {copy.history}")
    if shallow.exists():
        identity += shallow.read_bytes()
    return hashlib.sha256(identity).hexdigest()[:24]
