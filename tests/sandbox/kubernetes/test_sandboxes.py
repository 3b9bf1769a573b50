"""The back end for a cluster, called from this process, on the real one."""

import hashlib
import json
import os
import subprocess
import threading
from contextlib import closing

import pytest

from beespace import home
from beespace.git import conversions
from beespace.sandbox import backends
from beespace.sandbox.interface import Needs, NoPod, NoPodYet, Order, PodLost
from beespace.sandbox.kubernetes import leases, starting
from beespace.sandbox.limits import Exceeded
from beespace.sandbox.remote import sending
from tests.support import cluster, until
from tests.support.cluster import image

pytestmark = pytest.mark.cluster

IDENTITY = {f"GIT_{who}_{what}": "a" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
CLONE = "git clone -q --bare checkout history; git clone -q --shared history task/work; mkdir task/home"


class Site:
    def __init__(self, folder, namespace):
        self.folder = folder
        self.namespace = namespace
        self.log = []
        task = folder / "task"
        self.needs = Needs(task / "work", task / "home", folder / "history", {}, [folder / "checkout"], self.log.append)
        self.configure()

    def configure(self, **changes):
        home.folder().mkdir(exist_ok=True)
        home.path("config.toml").write_text(self.namespace.settings(**changes))

    def shell(self, lines):
        return subprocess.check_output(["sh", "-ec", lines], cwd=self.folder, env=os.environ | IDENTITY, text=True)

    def make(self, lines="echo one > a"):
        self.shell(f"git init -q -b main checkout; (cd checkout; {lines}; git add .; git commit -qm Start); {CLONE}")
        return self

    def start(self, **changes):
        return closing(backends.for_pods().start(self.needs._replace(**changes)))

    def pod_name(self):
        (pod,) = until(lambda: [pod for pod in self.namespace.pods() if "deletionTimestamp" not in pod["metadata"]])
        return pod["metadata"]["name"]


@pytest.fixture
def site(tmp_path, namespace):
    return Site(tmp_path.resolve(), namespace)


def begin(sandbox, line, **fields):
    return sandbox.run(Order(["/bin/sh", "-ec", line], sandbox.variables({}) | IDENTITY, **fields))


def run(sandbox, line, **fields):
    command = begin(sandbox, line, **fields)
    lines = [line for line in command.lines() if line]
    sandbox.require_within_limits()
    assert command.code == 0, lines
    return [line.text for line in lines if line.is_stdout]


def test_a_pod_is_restricted_has_no_token_and_goes_when_it_is_closed(site):
    with site.make().start() as sandbox:
        (pod,) = site.namespace.pods()
        assert run(sandbox, "id -u; echo $OF_IMAGE; ls /var/run/secrets || touch /usr/x || echo no") == [
            "1000",
            "yes",
            "no",
        ]
        assert not any("KUBERNETES" in line for line in run(sandbox, "env"))
    resources = pod["spec"]["containers"][0]["resources"]
    assert resources["limits"] == {"cpu": "2", "memory": "4G", "ephemeral-storage": "30G"}
    assert resources["requests"].keys() == resources["limits"].keys()
    policy = json.loads(site.namespace.kubectl("get", "networkpolicy", "beespace-pod", "-o", "json"))["spec"]
    assert policy["podSelector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
    assert "violates PodSecurity" in site.namespace.kubectl("run", "loose", "--image", image.BARE, expect=1)
    until(lambda: not site.namespace.pods())


def test_the_next_pod_goes_on_with_the_work_and_the_sessions_but_no_login(site):
    site.make("echo one > a; echo build > .gitignore").shell("cd task/work; git tag -am One v1")
    login = {f"{site.needs.home}/.cli/login": "a token"}
    with site.start() as sandbox:
        work = "echo two > a; git commit -qam Two; echo three > a; git stash -q; echo new > new; echo made > build"
        run(sandbox, f"{work}; echo said > ~/.cli/session; head -c 60000000 /dev/zero > ~/cache", files=login)
    assert b"a token" not in subprocess.check_output(["tar", "-xOf", sending.archive_of(site.needs.home)])
    with site.start() as sandbox:
        shown = run(sandbox, "git describe --abbrev=0; git status --short; git stash pop -q; cat a ~/.cli/*; ls . ~")
    assert [line for line in shown if line and ":" not in line] == ["v1", "?? new", "three", "said", "a", "new"]


def test_git_in_the_pod_fetches_the_history_and_runs_the_users_filters(site):
    site.make(
        """
        git config filter.turn.clean "tr a-z n-za-m"; git config filter.turn.smudge "tr a-z n-za-m"
        git lfs install --local >/dev/null; printf '*.txt filter=turn\\n*.bin filter=lfs\\n' > .gitattributes
    """.strip()
    )
    with site.start(conversions=conversions.read(site.folder / "checkout")) as sandbox:
        site.shell("cd checkout; echo later > later.txt; git add .; git commit -qm Later; git push -q ../history main")
        work = (
            "git pull -q; echo abc > new.txt; head -c 3000000 /dev/urandom > large.bin; git add .; git commit -qm New"
        )
        assert run(sandbox, f"{work}; cat later.txt; git show :new.txt; git status --short") == ["later", "nop"]
        run(sandbox, "! git push -q origin HEAD:refs/heads/pushed")
    file_id = hashlib.sha256((site.needs.clone / "large.bin").read_bytes()).hexdigest()
    assert file_id in site.shell("git -C task/work show HEAD:large.bin")
    assert list(site.needs.clone.glob(f".git/lfs/objects/*/*/{file_id}"))


def test_with_a_volume_the_history_is_sent_once_and_no_task_can_change_it(site, monkeypatch):
    name = site.namespace.name
    storage = {"accessModes": ["ReadWriteMany"], "storageClassName": name}
    volume = {**storage, "capacity": {"storage": "1G"}, "hostPath": {"path": str(cluster.folder() / "volume")}}
    claim = {**storage, "resources": {"requests": {"storage": "1G"}}, "volumeName": name}
    objects = {"PersistentVolume": volume, "PersistentVolumeClaim": claim}
    manifests = [
        {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "spec": objects[kind]} for kind in objects
    ]
    site.namespace.kubectl("create", "-f", "-", stdin=manifests)
    site.configure(kubernetes_history_claim=name)
    site.make("head -c 2000000 /dev/urandom > large")
    sizes = []
    send_pack = sending._send_pack

    def counting(git, wanted, known, while_waiting, sink):
        sizes.append(0)
        send_pack(
            git, wanted, known, while_waiting, lambda piece: (sizes.append(sizes.pop() + len(piece)), sink(piece))
        )

    monkeypatch.setattr(sending, "_send_pack", counting)
    for _ in range(2):
        with site.start() as sandbox:
            assert run(sandbox, "git fsck --no-dangling; git log --format=%s; wc -c < large") == ["Start", "2000000"]
            run(sandbox, "! touch /var/beespace-history/git/x")
    assert [size > 2_000_000 for size in sizes] == [True, False, False]
    assert max(sizes[1:]) < 1000


def test_an_image_that_cannot_be_had_or_lacks_beespace_is_named(site, monkeypatch):
    monkeypatch.setattr(starting, "_PULL_SECONDS", 0)
    site.make()
    for name, cause in {"127.0.0.1:9/absent:1": "can't pull the image", image.BARE: "can't run Beespace"}.items():
        site.configure(kubernetes_image=name)
        with pytest.raises(NoPod, match=cause) as refusal:
            site.start()
        assert name in refusal.value.message
        assert not isinstance(refusal.value, NoPodYet)
    until(lambda: not site.namespace.pods())


def test_a_pod_that_fits_no_node_says_so_and_is_taken_back(site):
    site.make().configure(kubernetes_cpus=5000, kubernetes_request_percent=100, kubernetes_start_seconds=3)
    with pytest.raises(NoPodYet, match=r"can't be scheduled: .*Insufficient cpu"):
        site.start()
    until(lambda: not site.namespace.pods())


def test_a_pod_waits_at_a_quota_for_as_long_as_another_runs(site):
    site.namespace.kubectl("create", "quota", "few", "--hard", "pods=1")
    until(lambda: "0/1" in site.namespace.kubectl("get", "quota"))
    site.make().shell("cp -a task other")
    other = {"clone": site.folder / "other/work", "home": site.folder / "other/home"}
    with site.start() as first:
        site.configure(kubernetes_start_seconds=20)
        threading.Thread(target=lambda: until(lambda: site.log) and first.close()).start()
        with site.start(**other) as second:
            assert run(second, "cat a") == ["one"]
    assert "quota is used up: few" in site.log[0]


def test_a_namespace_without_the_policy_gets_no_pod(site):
    opening = json.dumps({"spec": {"egress": [{}]}})
    site.make().namespace.kubectl("patch", "networkpolicy", "beespace-pod", "--type=merge", "-p", opening)
    with pytest.raises(NoPod, match="has been changed"):
        site.start()
    site.namespace.kubectl("delete", "networkpolicy", "beespace-pod")
    with pytest.raises(NoPod, match="lacks the NetworkPolicy"):
        site.start()
    site.configure(kubernetes_config=str(cluster.folder() / "admin"))
    with site.start():
        assert "beespace-pod" in site.namespace.kubectl("get", "networkpolicy")


def evict(site, name):
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    (file := site.folder / "eviction.json").write_text(json.dumps(eviction))
    cluster.kubectl("create", "--raw", f"/api/v1/namespaces/{site.namespace.name}/pods/{name}/eviction", "-f", file)


def run_out_of_memory(site, name):
    """This cluster enforces no limit, so the test says what a kubelet would."""
    (pod,) = site.namespace.pods()
    (status,) = pod["status"]["containerStatuses"]
    status["state"] = {"terminated": {"reason": "OOMKilled", "exitCode": 137}}
    patch = json.dumps({"status": {"containerStatuses": [status]}})
    site.namespace.kubectl("patch", "pod", name, "--subresource=status", "--type=merge", "-p", patch)


@pytest.mark.parametrize(
    ("end", "error", "words"), [(evict, PodLost, "evicted"), (run_out_of_memory, Exceeded, "4,000 MB of memory")]
)
def test_a_pod_that_ends_under_its_command_says_why_and_has_left_its_work(site, end, error, words):
    with site.make().start() as sandbox:
        command = begin(sandbox, "mkdir -p deep/er; echo saved > deep/er/new; sleep 600")
        until((site.needs.clone / "deep/er/new").exists)
        end(site, site.pod_name())
        list(command.lines())
        with pytest.raises(error, match=words):
            sandbox.require_within_limits()
        assert not sandbox.can_serve({})


def test_a_lease_outlasts_its_login_and_one_that_was_deleted_owns_no_new_pod(site):
    login = site.folder / "login"
    login.write_text((cluster.folder() / "worker").read_text())
    site.make().configure(kubernetes_config=str(login))
    with site.start():
        site.namespace.kubectl("delete", "rolebinding", "worker")
        login.write_text((cluster.folder() / "admin").read_text())
    until(lambda: not site.namespace.pods())

    with site.start() as sandbox:
        command = begin(sandbox, "sleep 600")
        site.namespace.kubectl("delete", "jobs", "--all")
        list(command.lines())
        with pytest.raises(PodLost):
            sandbox.require_within_limits()
    with site.start() as sandbox:
        assert len(site.namespace.kubectl("get", "jobs", "-o", "name").split()) == 1
        assert run(sandbox, "cat a") == ["one"]


def test_a_lease_is_renewed_and_once_it_is_not_the_cluster_deletes_the_pods(site, monkeypatch):
    monkeypatch.setattr(leases, "LEASE_SECONDS", 6)

    def deadline():
        return int(site.namespace.kubectl("get", "jobs", "-o", "jsonpath={.items[0].spec.activeDeadlineSeconds}"))

    with site.make().start() as sandbox:
        until(lambda: deadline() > 13)
        run(sandbox, ":")
        # The worker can no longer renew or delete anything, as if it were asleep.
        site.namespace.kubectl("delete", "rolebinding", "worker")
        until(lambda: not site.namespace.kubectl("get", "pods,jobs", "-o", "name"), seconds=60)
        assert not sandbox.can_serve({})
