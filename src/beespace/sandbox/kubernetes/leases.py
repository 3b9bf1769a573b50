"""What all of one process's pods share: an owner in the cluster, and one watch.

The owner is a Job whose deadline this process keeps moving. If the process never returns, the deadline passes, and the
cluster deletes the Job and its pods, whether they run or still wait.
"""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec

from beespace.sandbox import exit_actions
from beespace.sandbox.interface import NoPod
from beespace.sandbox.kubernetes import api, manifests, network_policy
from beespace.sandbox.kubernetes.api import Api, Rejected
from beespace.sandbox.kubernetes.choice import Access, Choice
from beespace.sandbox.kubernetes.manifests import Owner
from beespace.sandbox.kubernetes.statuses import Metadata, Pod, PodList

LEASE_SECONDS = 300
_RENEWALS_IN_A_LEASE = 5
_PAUSE_SECONDS = 2
_LEAVING_SECONDS = 2


class _Event(msgspec.Struct):
    type: str
    object: msgspec.Raw


class _Object(msgspec.Struct):
    metadata: Metadata


class Seat:
    """One pod under a lease."""

    def __init__(self, lease: "Lease") -> None:
        self.lease = lease
        self.name = f"{manifests.NAME}-{os.urandom(5).hex()}"
        # As the watch last saw it.
        self.pod: Pod | None = None
        self.on_end: Callable[[], None] = lambda: None

    def wait_for_news(self, seen: Pod | None, seconds: float) -> None:
        with self.lease.changed:
            self.lease.changed.wait_for(lambda: self.pod is not seen, seconds)

    def wait_for_end(self, seconds: float) -> None:
        with self.lease.changed:
            self.lease.changed.wait_for(lambda: self.pod and self.pod.has_ended, seconds)

    def give_up(self) -> None:
        """The watch deletes a pod that has no seat, such as one whose request was carried out but never answered."""
        with self.lease.changed:
            self.lease.seats.pop(self.name, None)

    def leave(self) -> None:
        self.give_up()
        self.lease.delete_pod(self.name)
        self.lease.departures += 1


class Lease:
    def __init__(self, chosen: Choice) -> None:
        self._access = chosen.access
        self.changed = threading.Condition()
        self.seats: dict[str, Seat] = {}
        self.departures = 0
        # Why the watch does not work, if it does not.
        self.fault: NoPod | None = None
        # A pod has been deleted under its seat since the Job was last seen. The Job may have been deleted with it.
        self._is_in_doubt = False
        self._is_gone = False
        cluster = self.cluster()
        network_policy.require(cluster)
        name = f"beespace-{os.urandom(5).hex()}"
        # The wall clock goes on while a laptop sleeps, as the cluster's does.
        self._made_at = time.time()
        self._renewed_at = self._made_at
        made = cluster.post(cluster.path("jobs"), manifests.lease(name, chosen, LEASE_SECONDS))
        self.owner = Owner(name, msgspec.json.decode(made, type=_Object).metadata.uid)
        self._has_ended = threading.Event()
        exit_actions.add(self.end)
        for work in (self._renew, self._watch):
            threading.Thread(target=work, name="lease", daemon=True).start()

    def cluster(self) -> Api:
        """It is looked up for each call, so that running pods outlast the login that they were started with."""
        return api.to(self._access)

    def take_seat(self) -> Seat | None:
        """None if the lease may end before the pod has done its work."""
        if self._is_in_doubt:
            self._extend()
        with self.changed:
            if self._has_ended.is_set() or self._is_gone or time.time() - self._renewed_at > LEASE_SECONDS / 2:
                return None
            seat = Seat(self)
            self.seats[seat.name] = seat
            return seat

    def has_running_pods(self) -> bool:
        with self.changed:
            return any(seat.pod and seat.pod.is_running for seat in self.seats.values())

    def delete_pod(self, name: str) -> None:
        """If the cluster can't be reached, the pod goes when the watch next lists it, or with the lease."""
        with suppress(NoPod):
            cluster = self.cluster()
            cluster.delete(cluster.path("pods", name))

    def end(self) -> None:
        self._has_ended.set()
        exit_actions.discard(self.end)
        with suppress(NoPod):
            cluster = self.cluster()
            cluster.delete(cluster.path("jobs", self.owner.name), _LEAVING_SECONDS)

    def _renew(self) -> None:
        while not self._has_ended.wait(LEASE_SECONDS / _RENEWALS_IN_A_LEASE):
            with self.changed:
                if not self.seats:
                    self._has_ended.set()
                    break
            self._extend()
        self.end()

    def _extend(self) -> None:
        now = time.time()
        deadline = {"activeDeadlineSeconds": max(int(now - self._made_at), 0) + LEASE_SECONDS}
        try:
            cluster = self.cluster()
            cluster.patch(cluster.path("jobs", self.owner.name), {"spec": deadline})
        except NoPod as error:
            if isinstance(error, Rejected) and error.reason == "NotFound":
                self._is_gone = True  # The watch tells of its pods' end.
        else:
            self._renewed_at = now
            self._is_in_doubt = False

    def _watch(self) -> None:
        selector = f"{manifests.LEASE_LABEL}={self.owner.name}"
        version = ""
        while not self._has_ended.is_set():
            try:
                cluster = self.cluster()
                version = version or self._list(cluster, selector)
                self.fault = None
                for line in cluster.watch(cluster.path("pods"), labelSelector=selector, resourceVersion=version):
                    version = self._hear(msgspec.json.decode(line, type=_Event))
            except (NoPod, ValueError) as error:
                self.fault = error if isinstance(error, NoPod) else None
                version = ""
            if not version:
                self._has_ended.wait(_PAUSE_SECONDS)

    def _list(self, cluster: Api, selector: str) -> str:
        """Returns the version that a watch goes on from."""
        with self.changed:
            seen = [seat.pod for seat in self.seats.values() if seat.pod]
        listed = msgspec.json.decode(cluster.get(cluster.path("pods"), labelSelector=selector), type=PodList)
        for pod in listed.items:
            self._note(pod, is_deleted=False)
        names = {pod.metadata.name for pod in listed.items}
        for pod in seen:
            if pod.metadata.name not in names:
                self._note(pod, is_deleted=True)
        return listed.metadata.resource_version

    def _hear(self, event: _Event) -> str:
        """Returns the version that a watch goes on from, or nothing if the server no longer has that."""
        if event.type == "ERROR":
            return ""
        pod = msgspec.json.decode(event.object, type=Pod)
        self._note(pod, is_deleted=event.type == "DELETED")
        return pod.metadata.resource_version

    def _note(self, pod: Pod, *, is_deleted: bool) -> None:
        if is_deleted and not pod.metadata.deletion_timestamp:
            pod.metadata.deletion_timestamp = "unknown"
        with self.changed:
            if seat := self.seats.get(pod.metadata.name):
                seat.pod = pod
                if pod.metadata.deletion_timestamp:
                    self._is_in_doubt = True
            self.changed.notify_all()
        if seat and pod.has_ended:
            seat.on_end()
        if not (seat or pod.metadata.deletion_timestamp):
            self.delete_pod(pod.metadata.name)


_leases: dict[Access, Lease] = {}
_choosing = threading.Lock()


def present(chosen: Choice) -> Lease | None:
    return _leases.get(chosen.access)


def take_seat(chosen: Choice) -> Seat:
    with _choosing:
        while not (seat := chosen.access in _leases and _leases[chosen.access].take_seat()):
            _leases[chosen.access] = Lease(chosen)
        return seat
