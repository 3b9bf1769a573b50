"""What `doctor` checks of a cluster: access, permissions, the namespace, and the image, by starting a pod."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import msgspec

from beespace.client.findings import DoctorFinding
from beespace.protocol.agent_clis import CLI_NAMES
from beespace.protocol.errors import BeespaceError
from beespace.sandbox.interface import Order
from beespace.sandbox.kubernetes import api, choice
from beespace.sandbox.kubernetes.api import Api
from beespace.sandbox.kubernetes.choice import Choice
from beespace.sandbox.kubernetes.link import PodLink
from beespace.sandbox.kubernetes.manifests import HistoryMount
from beespace.sandbox.kubernetes.starting import Patience
from beespace.sandbox.streamed_command import StreamedCommand

# By API group and resource. A WebSocket asks for `exec` with GET, and newer clusters want `create` as well.
PERMISSIONS = {
    ("", "pods"): ("create", "list", "watch", "delete"),
    ("", "pods/exec"): ("get", "create"),
    ("batch", "jobs"): ("create", "patch", "delete"),
    ("networking.k8s.io", "networkpolicies"): ("get",),
}
_LONGEST_WAIT_SECONDS = 120


class _Decision(msgspec.Struct):
    allowed: bool


class _Review(msgspec.Struct):
    status: _Decision


def examine() -> Iterator[DoctorFinding]:
    chosen = choice.load()
    try:
        cluster = api.to(chosen.access)
        lacking = list(_lacking_permissions(cluster))
    except BeespaceError as error:
        yield DoctorFinding("cluster", error.message, "Check that `kubectl get pods` works with that context.")
        return
    yield DoctorFinding("cluster", f"{cluster.server}, namespace {cluster.namespace}")
    if lacking:
        fix = "Have an admin apply deploy/namespace.yaml, and bind its Role beespace-worker to you."
        yield DoctorFinding("cluster permissions", f"you may not {', '.join(lacking)}", fix)
        return
    yield DoctorFinding("cluster permissions", "you have all that pods need")
    try:
        programs = _programs_in_image(chosen, ["git", *CLI_NAMES])
    except BeespaceError as error:
        yield DoctorFinding("pods", "none can start", error.message)
        return
    if "git" not in programs:
        yield DoctorFinding("pods", f"{chosen.image} has no git", "Add git 2.39 or later to the image.")
    elif clis := [name for name in CLI_NAMES if name in programs]:
        yield DoctorFinding("pods", f"{chosen.image} works, and has {', '.join(clis)}")
    else:
        fix = "Only --command can run there. Add your agent CLIs to the image."
        yield DoctorFinding("pods", f"{chosen.image} works, and has no agent CLI", fix, is_fault=False)


def _lacking_permissions(cluster: Api) -> Iterator[str]:
    for (group, name), verbs in PERMISSIONS.items():
        resource, _, subresource = name.partition("/")
        for verb in verbs:
            asked = {"group": group, "resource": resource, "subresource": subresource, "verb": verb}
            review = {
                "apiVersion": "authorization.k8s.io/v1",
                "kind": "SelfSubjectAccessReview",
                "spec": {"resourceAttributes": {"namespace": cluster.namespace, **asked}},
            }
            answer = cluster.post("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", review)
            if not msgspec.json.decode(answer, type=_Review).status.allowed:
                yield f"{verb} {name}"


def _programs_in_image(chosen: Choice, names: list[str]) -> set[str]:
    hurried = chosen._replace(start_seconds=min(chosen.start_seconds, _LONGEST_WAIT_SECONDS))
    history = HistoryMount("doctor", is_writable=True) if chosen.history_claim else None
    with closing(PodLink(chosen, None, history, Patience(hurried, lambda line: None, lambda: None))) as link:
        link.connect({})
        line = 'for name; do command -v "$name" >/dev/null && echo "$name"; done'
        command = StreamedCommand(
            link.stream, Order(["/bin/sh", "-c", line, "sh", *names], link.greeting.variables), Path("/")
        )
        return {line.text for line in command.lines() if line}
