"""What differs between Linux and macOS is in one module, whose branches for macOS run here wherever they can."""

import ast
import os
import pty
import resource
import signal
import ssl
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from beespace import platforms
from beespace.client import paths, worktrees
from beespace.hub.store.database import Database, sqlite_url
from beespace.sandbox import backends
from tests.support import ROOT, only_on_linux, until
from tests.support.serving import Replica, certify_loopback

SOURCE = ROOT / "src/beespace"
# Each tells the platform, is missing on macOS, or does something else there.
PLATFORM_NAMES = {
    *("sys.platform", "os.name", "platform.system", "psutil.LINUX", "psutil.MACOS", "psutil.OSX"),
    *("os.fsync", "os.fdatasync", "os.killpg", "os.fork", "resource.setrlimit", "ssl.create_default_context"),
}


@pytest.fixture(params=sorted({sys.platform, "darwin"}))
def platform(request, monkeypatch):
    monkeypatch.setattr(sys, "platform", request.param)


def platform_code_in(file):
    # A pod is Linux, whichever machine drives it.
    is_of_pod = any(file.is_relative_to(SOURCE / "sandbox" / name) for name in backends.POD_NAMES)
    for node in ast.walk(ast.parse(file.read_bytes())):
        match node:
            case ast.Attribute(ast.Name(module), name) if f"{module}.{name}" in PLATFORM_NAMES:
                yield f"{module}.{name}"
            case ast.ImportFrom(module, aliases):
                yield from PLATFORM_NAMES & {f"{module}.{alias.name}" for alias in aliases}
            case ast.Constant(str(text)) if text.startswith(("/proc/", "/sys/")) and not is_of_pod:
                yield text


@pytest.mark.slow
def test_no_other_module_holds_platform_code():
    found = {str(file.relative_to(SOURCE)): sorted(set(platform_code_in(file))) for file in SOURCE.rglob("*.py")}
    assert {"sys.platform", "/proc/self/ns/pid"} <= set(found.pop("platforms.py"))
    assert {name: uses for name, uses in found.items() if uses} == {}


def test_a_process_has_a_terminal_only_if_it_was_opened_in_one(platform):
    screen, terminal = pty.openpty()
    opening = [sys.executable, "-S", "-c", "import os; os.login_tty(0); input()"]
    with (
        subprocess.Popen(opening, stdin=terminal) as interactive,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as headless,
    ):
        try:
            until(lambda: platforms.has_terminal(interactive.pid))
            assert not platforms.has_terminal(headless.pid)
        finally:
            interactive.kill()
            os.close(screen)
            os.close(terminal)
    assert not platforms.has_terminal(interactive.pid)


def test_a_group_that_has_ended_can_be_signalled_whether_or_not_it_was_reaped(monkeypatch):
    def refuse_as_macos_does(_leader, _number):
        raise PermissionError

    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, process_group=0) as process:
        platforms.signal_group(process.pid, signal.SIGKILL)
        until(lambda: psutil.Process(process.pid).status() == psutil.STATUS_ZOMBIE)
        with monkeypatch.context() as patch:
            patch.setattr(os, "killpg", refuse_as_macos_does)
            platforms.signal_group(process.pid, signal.SIGKILL)
    assert process.returncode == -signal.SIGKILL


@only_on_linux("The test's own process would keep the lower priority.")
def test_lowering_the_priority_twice_lowers_it_once():
    before = os.nice(0)
    seen = []

    def lower():
        for niceness in (before + 1, before + 1, before):
            platforms.lower_priority_to(niceness)
            seen.append(os.nice(0))

    thread = threading.Thread(target=lower)
    thread.start()
    thread.join()
    assert seen == [before + 1] * 3


@only_on_linux("Only Linux tells another process's limits.")
def test_a_hub_that_starts_with_a_macs_256_open_files_raises_that(own_machine):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    replica = Replica(own_machine, f"sqlite:///{own_machine.folder}/team.db")
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        replica.start()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    try:
        allowed, _ = resource.prlimit(replica.wait().process.pid, resource.RLIMIT_NOFILE)
    finally:
        replica.kill()
    assert allowed == min(10_240, limits[1])


def test_on_macos_a_python_that_knows_no_authority_gets_the_systems(tmp_path, monkeypatch):
    for name in ("system", "team"):
        certify_loopback(tmp_path / f"{name}.pem", tmp_path / "key")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing"))
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path / "missing"))
    monkeypatch.setattr(platforms, "_MACOS_AUTHORITIES", tmp_path / "system.pem")
    monkeypatch.setattr(sys, "platform", "darwin")
    for ca_file, expected in ((None, "system.pem"), (str(tmp_path / "team.pem"), "team.pem")):
        trusted = platforms.tls_context(ca_file).get_ca_certs(binary_form=True)
        assert trusted == [ssl.PEM_cert_to_DER_cert((tmp_path / expected).read_text())]


def test_sqlite_flushes_a_commit_past_a_macs_drive_cache(tmp_path):
    with closing(Database(sqlite_url(tmp_path / "hub.db"))) as database, database.writing() as db:
        assert [db.exec_driver_sql(f"PRAGMA {name}").scalar() for name in ("fullfsync", "synchronous")] == [1, 2]


def test_a_path_is_in_a_workspace_under_any_spelling_of_its_root(tmp_path):
    """A link stands in for a disk that takes both encodings of an accent for one name."""
    as_finder_writes_it = tmp_path / "Cafe\u0301"
    as_typed = tmp_path / "Caf\u00e9"
    as_typed.mkdir()
    if not as_finder_writes_it.exists():
        as_finder_writes_it.symlink_to(as_typed)
    assert paths.inside(as_finder_writes_it, as_typed / "src/new.py") == "src/new.py"
    assert paths.inside(as_finder_writes_it, tmp_path / "Cafe/src/new.py") is None


def test_what_the_finder_leaves_in_a_git_folder_is_no_worktree(tmp_path):
    (tmp_path / "worktrees/bob").mkdir(parents=True)
    Path(tmp_path, "worktrees/.DS_Store").touch()
    assert worktrees.git_dirs_of(tmp_path) == [tmp_path, tmp_path / "worktrees/bob"]
