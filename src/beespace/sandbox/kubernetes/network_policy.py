"""No pod starts in a namespace that lacks the policy which denies it the network."""

import msgspec

from beespace.sandbox.interface import NoPod
from beespace.sandbox.kubernetes import manifests
from beespace.sandbox.kubernetes.api import Api, Rejected


class _Policy(msgspec.Struct):
    spec: dict[str, object]


def require(api: Api) -> None:
    """It is made if it is missing, and the user may do that."""
    try:
        found = _found(api)
    except Rejected as error:
        if error.reason != "NotFound":
            raise
        found = _make(api)
    if msgspec.json.decode(found, type=_Policy).spec != manifests.NETWORK_POLICY["spec"]:
        raise NoPod(
            f"The NetworkPolicy {manifests.NAME} in {api.namespace} has been changed, and may not deny all. "
            "Put it back with `kubectl apply -f deploy/namespace.yaml`. To let pods reach a host, use pod_hosts."
        )


def _found(api: Api) -> bytes:
    return api.get(api.path("networkpolicies", manifests.NAME))


def _make(api: Api) -> bytes:
    try:
        return api.post(api.path("networkpolicies"), manifests.NETWORK_POLICY)
    except Rejected as error:
        if error.reason == "AlreadyExists":
            return _found(api)
        if error.reason == "NotFound":
            lack = f"The cluster has no namespace {api.namespace}."
        else:
            lack = f"The namespace {api.namespace} lacks the NetworkPolicy {manifests.NAME}, and you may not make it."
        raise NoPod(f"{lack} An admin can set it up with `kubectl apply -f deploy/namespace.yaml`.") from None
