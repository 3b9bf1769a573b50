"""What every back end in the table must do. Each server and file that is reached for is the test's own."""

import json
import os
import socket
import subprocess
import tempfile
from contextlib import closing

import psutil
import pytest

from beespace import home
from beespace.client import credentials
from beespace.git import conversions
from beespace.protocol.errors import Invalid, NotFound
from beespace.sandbox import backends, dependencies
from beespace.sandbox.interface import Access, Hub, Line, Needs, Order, Reader, ReaderNeeds
from beespace.worker.snapshots import confined_program
from beespace.worker.snapshots.exact_files import Hints
from beespace.worker.snapshots.reading import Reading
from beespace.worker.tasks import local_records, provisioning
from tests.support import lacking, only_on_linux, until
from tests.support.repos import Checkout
from tests.support.seams import add_module

SHELL = {"PATH": os.defpath, "PASSWORD": "hunter2"}
MARKS = {"kubernetes": pytest.mark.cluster}


@pytest.fixture(params=[pytest.param(name, marks=MARKS.get(name, ())) for name in backends.names()])
def sandbox_backend(request):
    if request.param == "kubernetes":
        configure(request.getfixturevalue("namespace").settings())
    return backends.load(request.param)


@pytest.fixture
def needs(sandbox_backend, tmp_path):
    """A checkout with a virtual environment, and a clone of it."""
    if obstacle := sandbox_backend.obstacle():
        lacking(f"The sandbox {sandbox_backend.name}", obstacle)
    lines = """
        git init -q checkout; cd checkout; echo .venv > .gitignore; git add .
        git -c user.name=a -c user.email=a commit -qm Start
        mkdir -p .venv/bin ../home; : > .venv/pyvenv.cfg; echo private > untracked
        printf '#!/bin/sh\\necho installed\\n' > .venv/bin/tool; chmod +x .venv/bin/tool
        git clone -q --bare . ../history; cd ..; git clone -q --shared history clone
    """
    subprocess.run(["sh", "-ec", lines], cwd=tmp_path, check=True)
    folder = tmp_path.resolve()
    return Needs(folder / "clone", folder / "home", folder / "history", SHELL, [folder / "checkout"], print)


@pytest.fixture
def sandbox(sandbox_backend, needs):
    with closing(sandbox_backend.start(needs)) as started:
        yield started


def start(sandbox, line, **fields):
    return sandbox.run(Order(["/bin/sh", "-c", line], sandbox.variables(SHELL), **fields))


def stdout_of(sandbox, line, **fields):
    return [line.text for line in start(sandbox, line, **fields).lines() if line and line.is_stdout]


def processes_with(argument):
    return [process for process in psutil.process_iter(["cmdline"]) if argument in (process.info["cmdline"] or [])]


def read_clone(sandbox_backend, needs, reader):
    with tempfile.TemporaryFile() as stdout:
        ending = sandbox_backend.read_clone(needs, reader, stdout)
        stdout.seek(0)
        return ending, stdout.readline(), stdout.read()


def configure(text):
    home.folder().mkdir(exist_ok=True)
    home.path("config.toml").write_text(text)


def test_the_table_has_each_back_end_under_its_name():
    assert [backends.load(name).name for name in backends.names()] == backends.names()
    assert [name for name in backends.names() if backends.load(name).confines] == backends.POD_NAMES
    assert (backends.choose(pod=True).confines, backends.choose(pod=False).confines) == (True, False)


def test_a_new_back_end_is_one_folder_and_one_line_and_its_tasks_keep_it(monkeypatch, tmp_path):
    source = """
        from beespace.sandbox.bubblewrap.backend import Bubblewrap

        BACKEND = Bubblewrap()
        BACKEND.name = "second"
    """
    add_module(monkeypatch, tmp_path, "beespace.sandbox", "second/backend.py", source)
    monkeypatch.setattr(backends, "POD_NAMES", [*backends.POD_NAMES, "second"])
    checkout = Checkout.new(tmp_path / "user", {"file": ""})
    user = checkout.agent._replace(base="main", main_path=str(checkout.path))

    configure('pod_backend = "second"')
    local_records.save("t1", local_records.new_spec(user, None, [], {}, [], backends.choose(pod=True)))
    configure("")
    assert backends.choose(pod=True).name == "bubblewrap"

    spec = local_records.load("t1")
    task = {"id": "t1", "workspace_id": "a1", "branch": "task-t1", "stages": [{"role": "developer"}]}
    credentials.save(provisioning._new_agent(task, spec))
    agent = credentials.load("a1")
    assert (spec.backend.name, backends.of(agent).name, agent.in_pod) == ("second", "second", True)

    monkeypatch.setattr(backends, "POD_NAMES", ["bubblewrap"])
    with pytest.raises(NotFound) as refusal:
        backends.of(agent)
    assert refusal.value.code == "unknown_sandbox"


@pytest.mark.parametrize("name", ["none", "bublewrap", ""])
def test_a_setting_that_names_no_kind_of_pod_is_refused(name):
    configure(f'pod_backend = "{name}"')
    with pytest.raises(Invalid):
        backends.choose(pod=True)
    assert not backends.choose(pod=False).confines


def test_commands_get_their_orders_and_share_the_clone(sandbox, needs):
    line = f"cat; cat {needs.home}/given; git log --format=%s > made; printf unfinished >&2; exit 3"
    command = start(sandbox, line, stdin="from stdin\n", files={f"{needs.home}/given": "from a file\n"})
    lines = [line for line in command.lines() if line]
    assert lines == [Line(True, "from stdin"), Line(True, "from a file"), Line(False, "unfinished")]
    assert command.code == 3
    assert stdout_of(sandbox, "cat made") == ["Start"]
    assert (needs.clone / "made").read_text() == "Start\n"
    assert stdout_of(sandbox, 'echo "[$BEESPACE_HOME]"') == ["[]"]
    sandbox.require_within_limits()

    missing = sandbox.run(Order(["no-such-program"], sandbox.variables(SHELL)))
    assert any(line and not line.is_stdout for line in list(missing.lines()))
    assert missing.code == 127


@only_on_linux("macOS has no setsid, and hides the variables of its own programs.")
def test_no_process_outlives_its_command_or_its_sandbox(sandbox):
    seconds = f"60.{os.getpid()}"
    command = start(sandbox, f"setsid sleep {seconds} & sleep {seconds}")
    until(lambda: len(processes_with(seconds)) == 2)
    command.stop()
    list(command.lines())
    assert command.code == 143
    until(lambda: not processes_with(seconds))

    assert sandbox.can_serve(SHELL)
    command = start(sandbox, f"sleep {seconds}")
    until(lambda: processes_with(seconds))
    sandbox.close()
    list(command.lines())
    assert command.code == 137
    assert not sandbox.can_serve(SHELL)
    until(lambda: not processes_with(seconds))


def test_the_virtual_environment_is_on_the_path(sandbox_backend, needs):
    needs = needs._replace(dependencies=dependencies.find(needs.workspaces))
    with closing(sandbox_backend.start(needs)) as sandbox:
        # What is installed here may not run on another machine.
        assert stdout_of(sandbox, "tool; .venv/bin/tool") == ([] if sandbox_backend.is_remote else ["installed"] * 2)


def test_a_clone_that_installs_its_dependencies_uses_those(sandbox_backend, needs):
    needs = needs._replace(dependencies=dependencies.find(needs.workspaces), installs_dependencies=True)
    with closing(sandbox_backend.start(needs)) as sandbox:
        assert stdout_of(sandbox, "tool || echo absent") == ["absent"]
        installed = {f"{needs.clone}/.venv/bin/tool": "#!/bin/sh\necho its own\n"}
        assert stdout_of(sandbox, "tool", files=installed) == ["its own"]


def test_it_confines_if_and_only_if_it_says_so(sandbox_backend, needs):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        connecting = f"import socket; socket.create_connection(('127.0.0.1', {port})); print('connected')"
        line = f"""
            cat {needs.workspaces[0]}/untracked; printenv PASSWORD; touch {needs.history}/written
            {sandbox_backend.python} -c "{connecting}"
        """
        with closing(sandbox_backend.start(needs._replace(hub=Hub(f"http://127.0.0.1:{port}")))) as sandbox:
            sandbox.allow(Access())
            reached = stdout_of(sandbox, line)
            assert (sandbox.gateway_urls is not None) == sandbox_backend.confines
    assert reached == ([] if sandbox_backend.confines else ["private", "hunter2", "connected"])
    assert (needs.history / "written").exists() != sandbox_backend.confines


def test_a_snapshot_is_read_through_the_users_filters_with_no_sandbox_running(sandbox_backend, needs, tmp_path):
    (checkout,) = needs.workspaces
    subprocess.run(["git", "-C", checkout, "config", "filter.loud.clean", "tr a-z A-Z"], check=True)
    for root in (checkout, needs.clone):
        (root / ".git/info/attributes").write_text("*.txt filter=loud\n")
    (needs.clone / "new.txt").write_text("work\n")
    (output := tmp_path.resolve() / "output").mkdir()
    reader_needs = ReaderNeeds(needs.clone, needs.history, conversions.read(checkout), output)

    reader = Reader(confined_program.__name__, ["read", str(output)], json.dumps(Hints()).encode(), seconds=60)
    ending, answer, pack = read_clone(sandbox_backend, reader_needs, reader)
    assert ending.code == 0, ending.complaint
    subprocess.run(["git", "-C", checkout, "unpack-objects", "-q"], input=pack, check=True)
    stored = f"{Reading(*json.loads(answer)).tree}:new.txt"
    assert subprocess.check_output(["git", "-C", checkout, "show", stored]) == b"WORK\n"


@pytest.mark.slow
def test_a_reader_that_fails_or_takes_too_long_says_so(sandbox_backend, needs):
    (needs.clone / ".git/index").write_text("damaged")
    reader_needs = ReaderNeeds(needs.clone, needs.history)
    ending, _, _ = read_clone(sandbox_backend, reader_needs, Reader(confined_program.__name__, ["ignored"], b"", 60))
    assert (ending.code, "index" in ending.complaint) == (1, True)

    waiting = f"import time; time.sleep(60.{os.getpid()})"
    ending, _, _ = read_clone(sandbox_backend, reader_needs, Reader("timeit", [waiting], b"", seconds=1))
    assert ending.code is None
    until(lambda: not processes_with(waiting))
