"""Which cluster the user has chosen, and what its pods get. All of it comes from their own config.toml."""

import re
from pathlib import Path
from typing import NamedTuple

from beespace import home
from beespace.client import settings
from beespace.sandbox.limits import MEGABYTE, Limits

# Where an image has Beespace.
PYTHON = "/opt/beespace/bin/python"
# Kubernetes puts this in a pod that has a service account, as an always-on worker does.
SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_DEFAULT_MEMORY_MEGABYTES = 4000


class Access(NamedTuple):
    """With no `context`, it is the cluster that this process runs in."""

    config_file: Path
    context: str
    namespace: str


class Choice(NamedTuple):
    access: Access
    image: str
    cpus: int
    # Of the limits on processors and memory, how much a pod asks the cluster to set aside.
    request_percent: int
    limits: Limits
    runtime_class: str
    history_claim: str
    start_seconds: int
    allows_open_network: bool


def load() -> Choice:
    config = settings.load()
    memory_megabytes = config.pod_memory_megabytes or _DEFAULT_MEMORY_MEGABYTES
    return Choice(
        access=Access(
            Path(config.kubernetes_config).expanduser(), config.kubernetes_context, config.kubernetes_namespace
        ),
        image=config.kubernetes_image,
        cpus=config.kubernetes_cpus,
        request_percent=min(config.kubernetes_request_percent, 100),
        limits=Limits(memory_megabytes * MEGABYTE, config.pod_processes, config.pod_disk_megabytes * MEGABYTE),
        runtime_class=config.kubernetes_runtime_class,
        history_claim=config.kubernetes_history_claim,
        start_seconds=config.kubernetes_start_seconds,
        allows_open_network=config.kubernetes_open_network,
    )


def what_is_lacking(chosen: Choice) -> str | None:
    """kubectl's current context is never taken: it changes with whatever its user last worked on."""
    file = home.path("config.toml")
    values = {
        "kubernetes_context": chosen.access.context or SERVICE_ACCOUNT.exists(),
        "kubernetes_namespace": chosen.access.namespace,
        "kubernetes_image": chosen.image,
    }
    if lacking := [name for name, value in values.items() if not value]:
        return f"a cluster needs {' and '.join(lacking)} in {file}"
    if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", chosen.access.namespace):
        return f"kubernetes_namespace in {file} may have only small letters, digits and hyphens"
    if chosen.access.context and not chosen.access.config_file.is_file():
        return f"there is no {chosen.access.config_file}, so set kubernetes_config in {file} to your kubeconfig"
    return None
