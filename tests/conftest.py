import compileall
import fcntl
import gc
import sys
from collections import Counter
from contextlib import closing

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.support")

from tests.support import ROOT  # noqa: E402
from tests.support.cluster import Namespace  # noqa: E402
from tests.support.forges.fixtures import gitea, gitea_server, github, github_server, hosted  # noqa: E402, F401
from tests.support.hubs import BACKENDS, LiveHub, Project, empty_sqlite_file, new_database  # noqa: E402
from tests.support.launcher import Launcher  # noqa: E402
from tests.support.machines import CACHE, Machine  # noqa: E402

# Hypothesis times examples by the wall clock, which says more of the other tests that run meanwhile.
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, as tests spend a quarter of their time waiting."""
    return (yield) + 1


def pytest_sessionstart(session):
    """A sandbox can't write to the source, so each command there would compile anew whatever is not compiled yet."""
    if not hasattr(session.config, "workerinput"):
        compileall.compile_dir(ROOT / "src", quiet=2)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Modules and tests live as long as the process, so the garbage collector need never walk over them."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test with a background process of its own takes seconds. The order is one that leaves no core idle."""
    for item in items:
        if {"own_machine", "machine_on_each_database"} & set(item.fixturenames) or item.get_closest_marker("cluster"):
            item.add_marker(pytest.mark.slow)
    # Later, a test that runs alone would wait for others to end, and a group would go on when all else is done.
    items.sort(key=lambda item: (not item.get_closest_marker("alone"), not item.get_closest_marker("xdist_group")))


def pytest_terminal_summary(terminalreporter):
    """Say why tests were skipped, once for each reason."""
    reasons = Counter(report.longrepr[2] for report in terminalreporter.stats.get("skipped", []))
    for reason, count in reasons.items():
        terminalreporter.line(f"{count} tests: {reason}", yellow=True)


@pytest.fixture(autouse=True)
def _share_the_cores(request, tmp_path_factory, worker_id):
    """No test runs beside one that is marked `alone`. A crowd of processes makes hooks miss their deadlines."""
    own_folder = tmp_path_factory.getbasetemp()
    folder = own_folder if worker_id == "master" else own_folder.parent
    with (folder / "cores.lock").open("w") as cores:
        # Whoever waits for the cores holds the queue, so that later tests can't pass it.
        with (folder / "queue.lock").open("w") as queue:
            fcntl.flock(queue, fcntl.LOCK_EX)
            fcntl.flock(cores, fcntl.LOCK_EX if request.node.get_closest_marker("alone") else fcntl.LOCK_SH)
        yield


@pytest.fixture(autouse=True)
def _scratch_home(monkeypatch, tmp_path):
    """Code that runs in this process must not find the developer's own state either."""
    monkeypatch.setenv("BEESPACE_HOME", str(tmp_path / "unused-home"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(CACHE))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")


@pytest.fixture(scope="session", autouse=True)
def _launcher():
    empty_sqlite_file()  # Made now, before any test can patch what makes it.
    with closing(Launcher([sys.executable])) as launcher, pytest.MonkeyPatch.context() as patch:
        if sys.platform == "linux":  # The system libraries of macOS can't be used after a fork.
            patch.setattr(Machine, "launcher", launcher)
        yield


@pytest.fixture(autouse=True)
def _no_launcher_from_scratch(request, monkeypatch):
    if request.node.get_closest_marker("from_scratch"):
        monkeypatch.setattr(Machine, "launcher", None)


@pytest.fixture(scope="session", params=BACKENDS)
def backend(request):
    """Every test that reaches a hub through this runs on both databases."""
    return request.param


@pytest.fixture
def database(backend, tmp_path):
    with new_database(backend, tmp_path) as url:
        yield url


@pytest.fixture(scope="session")
def hub(backend, tmp_path_factory):
    with new_database(backend, tmp_path_factory.mktemp("hub")) as url, LiveHub(url) as live:
        yield live


@pytest.fixture
def stopped_clock(hub):
    """For a test that comes within seconds of one of the hub's time limits, which a busy machine would take it past."""
    with hub.clock_stopped():
        yield


@pytest.fixture
def project(hub):
    project = Project(hub)
    yield project
    hub.past_projects.add(project.id)


@pytest.fixture
def alice(project):
    return project.agent("alice")


@pytest.fixture
def bob(project):
    return project.agent("bob")


@pytest.fixture
def charlie(project):
    return project.agent("charlie", role="reviewer")


@pytest.fixture(scope="session")
def shared_machine(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("machine")) as shared:
        yield shared


@pytest.fixture
def machine(shared_machine):
    """Shared, to save starting a hub for each test. Each test makes its own repositories and projects in it."""
    with shared_machine.lent():
        yield shared_machine


@pytest.fixture
def own_machine(tmp_path):
    with Machine(tmp_path / "machine") as own:
        yield own


@pytest.fixture
def machine_on_each_database(database, tmp_path):
    with Machine(tmp_path / "machine", database) as own:
        yield own


@pytest.fixture
def namespace():
    """In the cluster. Mark the test `cluster`."""
    with closing(Namespace()) as made:
        yield made
