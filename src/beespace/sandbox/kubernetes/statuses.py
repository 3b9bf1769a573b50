"""What the cluster says of a pod, and what that means for its work."""

import re

from msgspec import Struct, field

from beespace import home
from beespace.protocol.errors import Refused
from beespace.sandbox.interface import NoPod, NoPodYet, PodLost
from beespace.sandbox.kubernetes.choice import Choice
from beespace.sandbox.kubernetes.manifests import CONTAINER
from beespace.sandbox.limits import Exceeded, Resource

_OF_PULLS = ("ErrImagePull", "ImagePullBackOff")
_OF_IMAGES = ("InvalidImageName", "ErrImageNeverPull", "ImageInspectError")
_OF_CONTAINERS = ("CreateContainerConfigError", "CreateContainerError", "RunContainerError")


class _Shape(Struct, rename="camel"):
    pass


class Metadata(_Shape):
    name: str = ""
    uid: str = ""
    resource_version: str = ""
    deletion_timestamp: str | None = None


class _Cause(_Shape):
    reason: str = ""
    message: str = ""


class _Condition(_Cause):
    type: str = ""
    status: str = ""


class _ContainerState(_Shape):
    waiting: _Cause | None = None
    running: _Shape | None = None
    terminated: _Cause | None = None


class _ContainerStatus(_Shape):
    name: str
    state: _ContainerState = field(default_factory=_ContainerState)


class _Status(_Cause):
    phase: str = ""
    conditions: list[_Condition] = []
    container_statuses: list[_ContainerStatus] = []


class Pod(_Shape):
    metadata: Metadata = field(default_factory=Metadata)
    status: _Status = field(default_factory=_Status)

    @property
    def container(self) -> _ContainerState:
        """A cluster may add containers of its own."""
        states = (each.state for each in self.status.container_statuses if each.name == CONTAINER)
        return next(states, _ContainerState())

    @property
    def has_ended(self) -> bool:
        is_over = self.status.phase in ("Succeeded", "Failed") or self.container.terminated is not None
        return is_over or self.metadata.deletion_timestamp is not None

    @property
    def is_running(self) -> bool:
        return self.container.running is not None and not self.has_ended

    @property
    def fails_to_pull(self) -> bool:
        return self.container.waiting is not None and self.container.waiting.reason in _OF_PULLS


class PodList(_Shape):
    metadata: Metadata
    items: list[Pod]


def hindrance(pod: Pod, chosen: Choice) -> NoPod | None:
    """What keeps a pod from starting, if the cluster has named it."""
    waiting = pod.container.waiting
    if waiting and waiting.reason in (*_OF_PULLS, *_OF_IMAGES):
        return NoPod(
            f"The cluster can't pull the image {chosen.image}: {_words(waiting)}. Check kubernetes_image in "
            f"{home.path('config.toml')}, and the imagePullSecrets of the namespace's default service account."
        )
    if waiting and waiting.reason in _OF_CONTAINERS:
        return NoPod(f"The cluster can't start the image {chosen.image}: {_words(waiting)}.")
    for condition in pod.status.conditions:
        if (condition.type, condition.status) == ("PodScheduled", "False"):
            return NoPodYet(f"The pod can't be scheduled: {_words(condition)}.")
    return None


def why_ended(pod: Pod | None, chosen: Choice) -> Refused:
    """For a pod whose stream has ended, or that has ended before it had one."""
    if pod is None or not pod.has_ended:
        return PodLost("The connection to its pod broke.")
    ending = pod.container.terminated
    if ending and ending.reason == "OOMKilled":
        return Exceeded(chosen.limits.complaint(Resource.MEMORY))
    if ending and ending.reason in ("StartError", "ContainerCannotRun"):
        return NoPod(f"The cluster can't start the image {chosen.image}: {_words(ending)}.")
    if pod.status.reason == "Evicted" and re.search(r"exceeds the total limit|exceeded its local", pod.status.message):
        return Exceeded(chosen.limits.complaint(Resource.DISK))
    disruptions = (each for each in pod.status.conditions if (each.type, each.status) == ("DisruptionTarget", "True"))
    if cause := pod.status if pod.status.reason else next(disruptions, None):
        return PodLost(f"The cluster evicted its pod: {_words(cause)}.")
    if pod.metadata.deletion_timestamp:
        return PodLost("Its pod was deleted.")
    return PodLost("The connection to its pod broke.")


def _words(cause: _Cause) -> str:
    return " ".join((cause.message or cause.reason).split())[:500].rstrip(".")
