"""The objects that the worker makes in a cluster. Nothing of a repository's goes into them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from beespace.sandbox.kubernetes.api import Manifest
from beespace.sandbox.kubernetes.choice import Choice

CONTAINER = "pod"
NAME = "beespace-pod"
LEASE_LABEL = "app.kubernetes.io/instance"
HISTORY_FOLDER = "/var/beespace-history"
_LABELS = {"app.kubernetes.io/name": NAME}
_USER_ID = 1000
_DISK_REQUEST_BYTES = 1_000_000_000
# The container only waits, and reaps. The pod's first process is started beside it, and ends it on leaving.
_WAITING = ("/bin/sh", "-c", "trap 'exit 0' TERM; while :; do sleep 86400 & wait; done")

NETWORK_POLICY: Manifest = {
    "apiVersion": "networking.k8s.io/v1",
    "kind": "NetworkPolicy",
    "metadata": {"name": NAME},
    "spec": {"podSelector": {"matchLabels": _LABELS}, "policyTypes": ["Ingress", "Egress"]},
}


class Owner(NamedTuple):
    name: str
    uid: str


class HistoryMount(NamedTuple):
    # The folder on the claimed volume.
    name: str
    is_writable: bool


def pod(name: str, owner: Owner, chosen: Choice, folder: Path | None, history: HistoryMount | None) -> Manifest:
    """`folder` is where the clone and the home go. They have the paths that they have on the worker's machine."""
    folders = ["/tmp", "/var/tmp", *([str(folder)] if folder else [])]
    volumes: list[Manifest] = [{"name": f"folder-{number}", "emptyDir": {}} for number in range(len(folders))]
    mounts: list[Manifest] = [{"name": f"folder-{number}", "mountPath": path} for number, path in enumerate(folders)]
    volumes.append({"name": "memory", "emptyDir": {"medium": "Memory"}})
    mounts.append({"name": "memory", "mountPath": "/dev/shm"})
    if history:
        is_read_only = not history.is_writable
        volumes.append({"name": "history", "persistentVolumeClaim": {"claimName": chosen.history_claim}})
        mounts.append(
            {"name": "history", "mountPath": HISTORY_FOLDER, "subPath": history.name, "readOnly": is_read_only}
        )
    metadata = {
        "name": name,
        "labels": {**_LABELS, LEASE_LABEL: owner.name},
        "ownerReferences": [{"apiVersion": "batch/v1", "kind": "Job", **owner._asdict()}],
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": _pod_spec(chosen, volumes, mounts)}


def lease(name: str, chosen: Choice, seconds: int) -> Manifest:
    """A Job that runs nothing. Past its deadline the cluster deletes it, and with it every pod that it owns."""
    spec = {
        "parallelism": 0,
        "completions": 1,
        "activeDeadlineSeconds": seconds,
        "ttlSecondsAfterFinished": 0,
        "template": {"metadata": {"labels": _LABELS}, "spec": _pod_spec(chosen, [], [])},
    }
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name, "labels": _LABELS}, "spec": spec}


def _pod_spec(chosen: Choice, volumes: Sequence[Manifest], mounts: Sequence[Manifest]) -> Manifest:
    container = {
        "name": CONTAINER,
        "image": chosen.image,
        "command": _WAITING,
        "volumeMounts": mounts,
        "resources": _resources(chosen),
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
    }
    return {
        "containers": [container],
        "volumes": volumes,
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 1,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "runtimeClassName": chosen.runtime_class or None,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": _USER_ID,
            "runAsGroup": _USER_ID,
            "fsGroup": _USER_ID,
            "fsGroupChangePolicy": "OnRootMismatch",
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }


def _resources(chosen: Choice) -> Mapping[str, Mapping[str, str]]:
    """An agent mostly waits for its model, so it asks for less than a build may take."""
    limits = chosen.limits
    return {
        "requests": {
            "cpu": f"{chosen.cpus * 10 * chosen.request_percent}m",
            "memory": str(limits.memory_bytes * chosen.request_percent // 100),
            "ephemeral-storage": str(min(_DISK_REQUEST_BYTES, limits.disk_bytes * chosen.request_percent // 100)),
        },
        "limits": {
            "cpu": str(chosen.cpus),
            "memory": str(limits.memory_bytes),
            "ephemeral-storage": str(limits.disk_bytes),
        },
    }
