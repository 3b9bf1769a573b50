"""Tasks in a cluster: `.ci/cluster python -m benchmarks.cluster [start|notice|crowd]`."""

import json
import os
import queue
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import closing, contextmanager
from pathlib import Path

import psutil

from beespace.client import credentials
from beespace.sandbox.kubernetes import choice, starting
from beespace.sandbox.kubernetes.starting import Patience
from benchmarks.landing import show
from tests.support import cluster, tasks, until
from tests.support.machines import Machine
from tests.support.repos import numbered

FILES = [f"pkg{n // 100}/mod{n // 10 % 10}/file{n}.txt" for n in range(2500)]
STARTS = 10
EDITS = 15
CROWD = 20
QUIET_SECONDS = 30


@contextmanager
def laptop(workspaces=1):
    with (
        closing(cluster.Namespace()) as namespace,
        tempfile.TemporaryDirectory() as folder,
        Machine(Path(folder, "machine")) as machine,
    ):
        os.environ["BEESPACE_HOME"] = str(machine.home)
        machine.configure(namespace.settings(max_tasks=CROWD))
        yield namespace, machine.team(workspaces, files={name: numbered(name, 60) for name in FILES})


def start():
    """A bare pod has the same image and settings, and counts as started when the watch says that it runs."""
    with laptop() as (namespace, [person]):
        chosen = choice.load()
        tasks.run(person, ":")  # A repository's first task also copies its history on this machine.
        until(lambda: not namespace.pods())
        bare, whole = [], []
        for number in range(STARTS):
            # The kubelet looks at its containers once a second, so the starts are spread evenly over that second.
            time.sleep(number / STARTS)
            patience = Patience(chosen, print, lambda: None)
            asked_at = time.time()
            seat = starting.create(chosen, None, None, patience)
            starting.wait_until_running(seat, chosen, patience)
            bare.append(time.time() - asked_at)
            seat.leave()
            until(lambda: not namespace.pods())

            time.sleep(number / STARTS)
            asked_at = time.time()
            task = tasks.run(person, "date +%s.%N > started")
            whole.append(float(tasks.file_of(person, task, "started")) - asked_at)
            until(lambda: not namespace.pods())
    of_bare, of_task = statistics.mean(bare), statistics.mean(whole)
    show("A bare pod's start", f"{of_bare:.2f} s")
    show("From `task run` to its command (target: 2)", f"{of_task:.2f} s, {of_task / of_bare:.2f} times")


def notice():
    """From a save to the event of its conflict. The pod notes the time of each of its saves."""
    with laptop(3) as (_, [person, rival, local]):
        for name in FILES[: 2 * EDITS]:
            rival.write(name, "rival\n")
        person.json("conflicts")
        heard = queue.SimpleQueue()
        hub = credentials.as_machine(credentials.load_all()[0].project_id, person.machine.hub()["url"])

        def listen():
            for event in hub.events(on_connect=lambda: heard.put(None)):
                if event["kind"] == "conflict_found":
                    heard.put(time.time())

        threading.Thread(target=listen, daemon=True).start()
        heard.get(timeout=30)
        of_local = []
        for name in FILES[:EDITS]:
            time.sleep(2)
            saved_at = time.time()
            local.write(name, "local\n")
            of_local.append(heard.get(timeout=60) - saved_at)
        names = " ".join(FILES[EDITS : 2 * EDITS])
        task = tasks.start(person, f"for name in {names}; do sleep 3; date +saved=%s.%N; echo pod > $name; done")
        heard_at = [heard.get(timeout=120) for _ in range(EDITS)]
        tasks.reaches(person, task, "done")
        saved_at = [float(line[6:]) for line in tasks.log(person, task).splitlines() if line.startswith("saved=")]
    local_delay = statistics.median(of_local)
    pod_delay = statistics.median(end - begin for begin, end in zip(saved_at, heard_at, strict=True))
    show("From a local save to its notice", f"{local_delay:.2f} s")
    show("From a save in a pod (target: 3)", f"{pod_delay:.2f} s, {pod_delay / local_delay:.2f} times")


def crowd():
    """Each task saves a file every five seconds."""
    with laptop() as (namespace, [person]):
        daemon = psutil.Process(person.machine.hub()["pid"])
        sizes = []
        is_over = threading.Event()

        def sample():
            while not is_over.wait(0.25):
                sizes.append(daemon.memory_info().rss)

        threading.Thread(target=sample, daemon=True).start()
        watches_before = _watches()
        started = [tasks.start(person, "while :; do date > $BEESPACE_TASK.txt; sleep 5; done") for _ in range(CROWD)]
        until(lambda: len(list(person.machine.home.glob("pods/*/work/*.txt"))) == CROWD, 600)
        before = _requests()
        time.sleep(QUIET_SECONDS)
        requests = _requests() - before
        watches = _watches() - watches_before
        is_over.set()
        assert len(namespace.pods()) == CROWD
        for task in started:
            person.run("task", "cancel", task["id"])
        until(lambda: not namespace.pods(), 120)
    show(f"{CROWD} tasks: the worker at its largest (target: 250)", f"{max(sizes) / 1e6:.0f} MB")
    show("Its watches (target: 1)", watches)
    show(f"Requests about pods in {QUIET_SECONDS} s", json.dumps(requests))


def _metrics(name, scope):
    """By verb, the API server's figure for requests about pods in a namespace."""
    counts = Counter()
    for line in cluster.kubectl("get", "--raw", "/metrics").splitlines():
        if line.startswith(name + "{") and 'resource="pods"' in line and 'subresource=""' in line and scope in line:
            counts[line.partition('verb="')[2].partition('"')[0]] += int(float(line.rpartition(" ")[2]))
    return counts


def _watches():
    return _metrics("apiserver_longrunning_requests", 'scope="namespace"')["WATCH"]


def _requests():
    """The kubelet's own are among them."""
    return _metrics("apiserver_request_total", "scope=")


if __name__ == "__main__":
    for part in (start, notice, crowd):
        if not sys.argv[1:] or part.__name__ in sys.argv:
            part()
