"""The table of sandbox back ends. Each is loaded only when it is asked for."""

import importlib
from typing import Protocol

from beespace import home
from beespace.client import settings
from beespace.client.credentials import NO_SANDBOX
from beespace.protocol.errors import Invalid, NotFound
from beespace.sandbox.interface import Backend

# Each is a folder beside this file, whose `backend.py` has a `BACKEND`. `pod_backend` in config.toml names one.
POD_NAMES = [
    "bubblewrap",
    "kubernetes",
]


class _StoredChoice(Protocol):
    """An agent's or a task's local record."""

    @property
    def sandbox(self) -> str: ...


def names() -> list[str]:
    return [*POD_NAMES, NO_SANDBOX]


def load(name: str) -> Backend:
    if name not in names():
        raise NotFound(
            f"This version of Beespace has no sandbox '{name}'. Install the version that started the task.",
            code="unknown_sandbox",
        )
    backend: Backend = importlib.import_module(f"beespace.sandbox.{name}.backend").BACKEND
    return backend


def for_pods() -> Backend:
    """The back end that makes new pods."""
    config = settings.load()
    name = config.pod_backend
    if name == "auto":
        names_a_cluster = config.kubernetes_context or config.kubernetes_namespace or config.kubernetes_image
        name = "kubernetes" if names_a_cluster else "bubblewrap"
    if name not in POD_NAMES:
        raise Invalid(
            f"In {home.path('config.toml')}, pod_backend must be one of: auto, {', '.join(POD_NAMES)}. "
            "To have no pods, set pods = false."
        )
    return load(name)


def for_local_pods() -> Backend:
    """The back end for commands that need this machine's own programs."""
    backend = for_pods()
    return load("bubblewrap") if backend.is_remote else backend


def choose(*, pod: bool) -> Backend:
    """The back end that `--pod` or `--no-pod` stands for."""
    return for_pods() if pod else load(NO_SANDBOX)


def of(record: _StoredChoice) -> Backend:
    """The back end of an agent's workspace, or of a task. A task keeps its own when the setting changes."""
    return load(record.sandbox)
