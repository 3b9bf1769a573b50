"""Calling a cluster's API server. lightkube reads the kubeconfig and logs in."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache

import httpx2
import msgspec
import yaml
from lightkube import ConfigError, KubeConfig, SingleConfig
from lightkube.config.client_adapter import ConnectionParams

from beespace import home
from beespace.sandbox.interface import NoPod, NoPodYet
from beespace.sandbox.kubernetes import choice
from beespace.sandbox.kubernetes.choice import Access

WATCH_SECONDS = 60
_SECONDS = 15
_GROUPS = {"pods": "/api/v1", "jobs": "/apis/batch/v1", "networkpolicies": "/apis/networking.k8s.io/v1"}
_PLUGIN_API = "client.authentication.k8s.io"

Manifest = Mapping[str, object]


class _Status(msgspec.Struct):
    reason: str = ""
    message: str = ""


class Rejected(NoPod):
    """The API server has answered with an error that waiting would not mend."""

    def __init__(self, message: str, reason: str) -> None:
        super().__init__(message)
        # Kubernetes's word for it, such as `NotFound` or `AlreadyExists`.
        self.reason = reason


class Api:
    def __init__(self, access: Access) -> None:
        self.namespace = access.namespace
        try:
            parameters = ConnectionParams(timeout=httpx2.Timeout(_SECONDS)).httpx_params(_read_config(access))
        except (ConfigError, LookupError, TypeError, ValueError, AssertionError, OSError, yaml.YAMLError) as error:
            # The parser's own words could quote a line with a token.
            cause = "it is not YAML" if isinstance(error, yaml.YAMLError) else error
            raise NoPod(
                f"{access.config_file} gives no way into the cluster: {cause}. "
                f"Check kubernetes_config and kubernetes_context in {home.path('config.toml')}."
            ) from None
        # Each pod holds a connection for as long as it lives.
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=4)
        self.server = str(parameters["base_url"])
        self._client = httpx2.Client(**parameters, limits=limits)
        self.async_client = httpx2.AsyncClient(**parameters, limits=limits)

    def path(self, kind: str, *more: str) -> str:
        return "/".join([_GROUPS[kind], "namespaces", self.namespace, kind, *more])

    def get(self, path: str, **query: str) -> bytes:
        return self._call("GET", path, params=query)

    def post(self, path: str, manifest: Manifest) -> bytes:
        return self._call("POST", path, manifest)

    def patch(self, path: str, changes: Manifest) -> None:
        self._call("PATCH", path, changes, content_type="application/merge-patch+json")

    def delete(self, path: str, seconds: float = _SECONDS) -> None:
        """With all that it owns."""
        self._call("DELETE", path, {"propagationPolicy": "Background"}, seconds=seconds)

    def watch(self, path: str, **query: str) -> Iterator[str]:
        """Each event's JSON, for up to `WATCH_SECONDS`."""
        query |= {"watch": "true", "timeoutSeconds": str(WATCH_SECONDS)}
        with (
            self.reaching(),
            self._client.stream("GET", path, params=query, timeout=WATCH_SECONDS + _SECONDS) as answer,
        ):
            if answer.is_error:
                raise error_for(answer.status_code, answer.read())
            yield from filter(None, answer.iter_lines())

    @contextmanager
    def reaching(self) -> Iterator[None]:
        """Turns a failure to reach the server, or to get a login for it, into an error for people."""
        try:
            yield
        except httpx2.TransportError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise NoPod(f"The certificate of {self.server} is not one that the kubeconfig trusts.") from None
            raise NoPodYet(f"The cluster at {self.server} can't be reached: {str(error) or 'no answer'}.") from None
        except (ConfigError, FileNotFoundError, json.JSONDecodeError, KeyError) as error:
            raise NoPod(f"The kubeconfig's login failed: {str(error)[:300]}. Try `kubectl get pods`.") from None

    def _call(
        self,
        method: str,
        path: str,
        body: Manifest | None = None,
        *,
        params: Mapping[str, str] | None = None,
        content_type: str = "application/json",
        seconds: float = _SECONDS,
    ) -> bytes:
        with self.reaching():
            headers = {"Content-Type": content_type}
            answer = self._client.request(method, path, json=body, params=params, headers=headers, timeout=seconds)
        if not answer.is_success:
            raise error_for(answer.status_code, answer.content)
        return answer.content


def to(access: Access) -> Api:
    """The same for all pods, until the kubeconfig is written anew, as a new login does."""
    try:
        written_at = access.config_file.stat().st_mtime_ns if access.context else 0
    except OSError as error:  # A login tool may be replacing it.
        raise NoPodYet(f"{access.config_file} can't be read: {error.strerror}.") from None
    return _kept(access, written_at)


def error_for(code: int, body: bytes) -> NoPod:
    try:
        status = msgspec.json.decode(body, type=_Status)
    except ValueError:  # A proxy has answered.
        status = _Status()
    words = (status.message or f"status {code}").rstrip(".")
    if code == 403 and "exceeded quota" in words:
        return NoPodYet(f"The namespace's quota is used up: {words.partition('exceeded quota: ')[2]}.")
    if code == 429 or code >= 500 or status.reason == "Conflict":
        return NoPodYet(f"The cluster is busy: {words}.")
    if code == 401:
        return Rejected("The cluster does not accept the kubeconfig's login. Log in again.", status.reason)
    return Rejected(f"The cluster refused: {words}. `beespace doctor` checks all that pods need.", status.reason)


@lru_cache(4)
def _kept(access: Access, _written_at: int) -> Api:
    return Api(access)


def _read_config(access: Access) -> SingleConfig:
    if access.context:
        config = KubeConfig.from_file(access.config_file).get(access.context)
    else:
        config = KubeConfig.from_service_account(choice.SERVICE_ACCOUNT).get()
    assert config
    # lightkube knows only the earlier name of this format, whose answers are the same.
    if config.user and config.user.exec and config.user.exec.apiVersion == f"{_PLUGIN_API}/v1":
        config.user.exec.apiVersion = f"{_PLUGIN_API}/v1beta1"
    return config
