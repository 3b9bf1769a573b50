"""The real Kubernetes that `.ci/cluster` starts. `main.py`, `image.py` and `node.sh` are what it runs for that."""

import json
import os
import subprocess
import uuid
from pathlib import Path

import yaml

from tests.support import ROOT, lacking
from tests.support.cluster import image


def folder():
    return Path(os.environ.get("BEESPACE_TEST_CLUSTER") or lacking("A cluster", "run the tests under .ci/cluster"))


def kubectl(*arguments, stdin=None, expect=0):
    """As the cluster's admin."""
    command = [folder() / "programs/bin/kubectl", f"--kubeconfig={folder() / 'admin'}", *arguments]
    text = None if stdin is None else yaml.safe_dump_all(stdin)
    done = subprocess.run(command, input=text, env={"HOME": folder()}, capture_output=True, text=True)
    assert done.returncode == expect, done.stderr
    return done.stdout + done.stderr


class Namespace:
    """One test's own, set up by deploy/namespace.yaml. The worker has the Role from there, and nothing more."""

    def __init__(self):
        self.name = f"test-{uuid.uuid4().hex[:8]}"
        shipped = (ROOT / "deploy/namespace.yaml").read_text().replace("beespace-pods", self.name)
        binding = {
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "RoleBinding",
            "metadata": {"name": "worker", "namespace": self.name},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "beespace-worker"},
            "subjects": [{"kind": "ServiceAccount", "name": "worker", "namespace": "beespace-pods"}],
        }
        kubectl("create", "--validate=false", "-f", "-", stdin=[*yaml.safe_load_all(shipped), binding])

    def close(self):
        kubectl("delete", "namespace", self.name, "--wait=false")

    def kubectl(self, *arguments, **options):
        return kubectl("--namespace", self.name, *arguments, **options)

    def pods(self):
        return json.loads(self.kubectl("get", "pods", "-o", "json"))["items"]

    def settings(self, **changes):
        """For config.toml. A pod asks for little, as the one node has few cores."""
        values = {
            "kubernetes_config": str(folder() / "worker"),
            "kubernetes_context": "test",
            "kubernetes_namespace": self.name,
            "kubernetes_image": image.FULL,
            "kubernetes_request_percent": 1,
            **changes,
        }
        return "".join(f"{name} = {json.dumps(value)}\n" for name, value in values.items())
