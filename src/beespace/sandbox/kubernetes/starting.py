"""Asking the cluster for a pod, and waiting until it runs. Kubernetes decides when and where that is."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from beespace import home
from beespace.protocol.durations import span
from beespace.sandbox.interface import NoPod, NoPodYet
from beespace.sandbox.kubernetes import api, leases, manifests, statuses
from beespace.sandbox.kubernetes.choice import Choice
from beespace.sandbox.kubernetes.leases import Lease, Seat
from beespace.sandbox.kubernetes.manifests import HistoryMount

_TICK_SECONDS = 0.25
_FIRST_PAUSE_SECONDS = 1
_LONGEST_PAUSE_SECONDS = 15
# A registry may turn away some of the many pulls that a run begins with. The kubelet tries again within this time.
_PULL_SECONDS = 45
# By their settings and folders, the pods that were asked for ahead of their clones.
_ordered: dict[tuple[Choice, Path | None], Seat] = {}


class Patience:
    """How long a pod may take to start. It does not run out while other pods of this process run, and so make room."""

    def __init__(self, chosen: Choice, log: Callable[[str], None], while_waiting: Callable[[], None]) -> None:
        self._seconds = chosen.start_seconds
        self._log = log
        self._while_waiting = while_waiting
        self._since = time.monotonic()
        self._logged: set[str] = set()

    def wait_for_another(self) -> None:
        """Call this while waiting for something that has a patience of its own."""
        self._while_waiting()
        self._since = time.monotonic()

    def bear(self, hindrance: NoPod | None, lease: Lease | None) -> None:
        """Raises the hindrance once it has lasted too long."""
        if hindrance and (kind := hindrance.message.partition(":")[0]) not in self._logged:
            self._logged.add(kind)
            self._log(f"It waits for its pod. {hindrance.message}")
        self._while_waiting()
        if isinstance(hindrance, NoPodYet) and lease and lease.has_running_pods():
            self._since = time.monotonic()
        if time.monotonic() - self._since > self._seconds:
            raise hindrance or NoPodYet(
                f"The pod did not start in {span(self._seconds)}. `kubectl get events` may say why. "
                f"For a large image, raise kubernetes_start_seconds in {home.path('config.toml')}."
            )


@contextmanager
def ordered_ahead(chosen: Choice, folder: Path) -> Iterator[None]:
    """Have the cluster start a pod while its clone is made. Within this, `create` takes that pod."""
    if not chosen.history_claim:  # Which part of the volume a pod mounts depends on its clone.
        with suppress(NoPod):  # `create` meets the same, and knows whether to wait.
            _ordered[chosen, folder] = _ask_once(chosen, folder, None)
    try:
        yield
    finally:
        if unused := _ordered.pop((chosen, folder), None):
            unused.leave()


def create(chosen: Choice, folder: Path | None, history: HistoryMount | None, patience: Patience) -> Seat:
    """The cluster turns a pod away at once when a quota is used up, so that is asked again."""
    if seat := _ordered.pop((chosen, folder), None):
        return seat
    pause = _FIRST_PAUSE_SECONDS
    while True:
        try:
            return _ask_once(chosen, folder, history)
        except NoPodYet as error:
            hindrance = error
        lease = leases.present(chosen)
        departures = lease.departures if lease else 0
        again_at = time.monotonic() + pause
        pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
        while time.monotonic() < again_at:
            patience.bear(hindrance, lease)
            time.sleep(_TICK_SECONDS)
            if lease and lease.departures != departures:  # A quota counts the room as free a moment later.
                pause = _FIRST_PAUSE_SECONDS
                again_at = min(again_at, time.monotonic() + pause)


def _ask_once(chosen: Choice, folder: Path | None, history: HistoryMount | None) -> Seat:
    cluster = api.to(chosen.access)
    seat = leases.take_seat(chosen)
    try:
        cluster.post(cluster.path("pods"), manifests.pod(seat.name, seat.lease.owner, chosen, folder, history))
    except BaseException:
        seat.give_up()
        raise
    return seat


def wait_until_running(seat: Seat, chosen: Choice, patience: Patience) -> None:
    failing_since = None
    while True:
        seen = seat.pod
        if seen and seen.is_running:
            return
        if seen and seen.has_ended:
            raise statuses.why_ended(seen, chosen)
        hindrance = seat.lease.fault or (statuses.hindrance(seen, chosen) if seen else None)
        if hindrance and not isinstance(hindrance, NoPodYet):
            failing_since = failing_since or time.monotonic()
            if not (seen and seen.fails_to_pull) or time.monotonic() - failing_since > _PULL_SECONDS:
                raise hindrance
        patience.bear(hindrance, seat.lease)
        seat.wait_for_news(seen, _TICK_SECONDS)
