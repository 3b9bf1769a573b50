"""What `deploy` ships. The test cluster's pods have no network, so the hub and the worker run beside it."""

import os
import shutil
import signal
import socket
import subprocess

import pytest
import yaml

from beespace.sandbox.kubernetes import api, choice, examining, manifests
from beespace.sandbox.kubernetes.choice import Access
from beespace.sandbox.remote import pod_facts
from tests.support import ROOT, cluster, jsonl, record, until
from tests.support.machines import SCRIPTS, Machine
from tests.support.model import Model, Script, say, shell
from tests.support.rigs.rig import KEY_ENDING
from tests.support.runs import EPIC, child
from tests.support.serving import Replica, clones


def shipped(name):
    return {each["kind"]: each for each in yaml.safe_load_all((ROOT / "deploy" / name).read_text())}


def test_the_namespace_has_the_policy_and_the_permissions_that_the_worker_asks_for():
    objects = shipped("namespace.yaml")
    assert objects["NetworkPolicy"]["spec"] == manifests.NETWORK_POLICY["spec"]
    granted = {(*rule["apiGroups"], *rule["resources"]): tuple(rule["verbs"]) for rule in objects["Role"]["rules"]}
    assert granted == examining.PERMISSIONS


def test_a_network_counts_as_open_only_if_every_address_answers():
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert pod_facts.reaches_all([server.getsockname()], settling_seconds=0)
        assert not pod_facts.reaches_all([server.getsockname(), deaf.getsockname()], settling_seconds=0)
    assert not pod_facts.reaches_all([])


@pytest.mark.cluster
def test_the_cluster_takes_the_manifests_and_the_worker_can_do_nothing_beside_its_secret(tmp_path, monkeypatch):
    applied = cluster.kubectl("apply", "-f", ROOT / "deploy/hub.yaml", "-f", ROOT / "deploy/worker.yaml")
    try:
        assert "Warning" not in applied
        # A StatefulSet makes no pod that Pod Security refuses.
        until(lambda: len(cluster.kubectl("-n", "beespace", "get", "pods", "-o", "name").split()) == 2)
        (tmp_path / "token").write_text(cluster.kubectl("-n", "beespace", "create", "token", "beespace-worker"))
        (tmp_path / "namespace").write_text("beespace")
        shutil.copy(cluster.folder() / "certs/apiserver.crt", tmp_path / "ca.crt")
        monkeypatch.setattr(choice, "SERVICE_ACCOUNT", tmp_path)
        monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "6443")
        lacking = {
            namespace: list(examining._lacking_permissions(api.to(Access(tmp_path / "none", "", namespace))))
            for namespace in ("beespace-pods", "beespace")
        }
    finally:
        cluster.kubectl("delete", "--wait=false", "-f", ROOT / "deploy/worker.yaml")
    assert lacking["beespace-pods"] == []
    assert len(lacking["beespace"]) == sum(map(len, examining.PERMISSIONS.values()))


@pytest.mark.cluster
def test_the_always_on_worker_lands_a_laptops_run_with_the_key_from_its_secret(namespace, own_machine, tmp_path):
    issues = jsonl(record(EPIC, issue_type="epic"), child("e-1"))
    files = {".beads/issues.jsonl": issues, "beespace.toml": 'landing = "push"\ncheck = "test -e done.txt"'}
    [alice] = clones([own_machine], files)
    own_machine.configure(namespace.settings(max_tasks=0))
    key = f"from-the-secret-{KEY_ENDING}"
    model = Model(socket.create_server(("127.0.0.1", 0)))
    laptop_is_closed = []
    model.scripts[key] = Script(
        [first := shell("echo x > done.txt", when=lambda: laptop_is_closed), say("Done")], "claude"
    )
    with Replica(own_machine, f"sqlite:///{tmp_path}/team.db") as hub, Machine(tmp_path / "worker") as worker:
        hub.admit(alice, "alice", "--no-hooks")
        texts = {f"settings/{name}": text for name, text in shipped("worker.yaml")["ConfigMap"]["data"].items()}
        of_keys = texts["settings/config.toml"].partition("remote_tasks")
        address = 'ANTHROPIC_BASE_URL = "cat /secrets/ADDRESS"\n'
        texts["settings/config.toml"] = "".join([namespace.settings(), *of_keys[1:], address])
        texts |= {"secrets/INVITE": hub.invite(), "secrets/ANTHROPIC_API_KEY": key, "secrets/ADDRESS": model.url}
        origin = alice.git("remote", "get-url", "origin")
        place = worker.install("mkdir", "rm", "mv", "sleep").at(worker.folder, HUB=hub.url, ORIGIN=origin)
        (worker.bin / "beespace").symlink_to(SCRIPTS / "beespace")
        for name, text in texts.items():
            place.write(name, text.replace(" /se", f" {worker.folder}/se"))

        with place.start(
            "settings/start", program=worker.bin / "sh", stderr=subprocess.STDOUT, process_group=0
        ) as start:
            try:
                until(lambda: (worker.folder / "joined").exists() or start.poll() is not None, 60)
                assert start.poll() is None, start.stdout.read()
                alice.at(ANTHROPIC_API_KEY="unused").run(
                    "backlog", "run", EPIC, "--agent", "claude", "--share", "--max=1"
                )
                until(lambda: first.request, 120)
                alice.run("hub", "stop")
                laptop_is_closed.append(True)
                until(lambda: "done.txt" in alice.git("-C", origin, "ls-tree", "main"), 120)
                until(lambda: place.at("checkout").json("backlog", "status")["state"] == "done")
            finally:
                os.killpg(start.pid, signal.SIGTERM)
                model.close()
                output, _ = start.communicate()
        assert (start.returncode, worker.hub()["running"]) == (0, False), output
        assert not any(key.encode() in file.read_bytes() for file in worker.home.rglob("*") if file.is_file())
