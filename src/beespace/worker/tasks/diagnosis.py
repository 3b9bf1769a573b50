"""What `doctor` says of pods."""

from collections.abc import Iterator

from beespace.client import settings
from beespace.client.findings import DoctorFinding
from beespace.sandbox import backends


def pod_findings() -> Iterator[DoctorFinding]:
    """Whether there can be pods here and, if so, how each of their limits is enforced."""
    backend = backends.for_pods()
    if obstacle := backend.obstacle():
        fix = "Mend that, or run tasks with --no-pod." if backend.is_remote else "Tasks can run with --no-pod."
        yield DoctorFinding("pods", obstacle, fix, is_fault=backend.is_remote)
        return
    if backend.is_remote and not settings.load().pods:
        fix = "Take that line out, for tasks and checks to use the cluster."
        yield DoctorFinding("pods", "config.toml names a cluster, and sets pods = false", fix, is_fault=False)
        return
    yield from backend.examine()
    for description in backend.describe_limits():
        yield DoctorFinding("pod limits", description)
