"""A scratch user: their own HOME and Beespace home, and the installed commands run as real processes."""

import functools
import json
import os
import pty
import shutil
import subprocess
import sys
import sysconfig
import uuid
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from unittest import mock

from beespace.client import background, credentials, enrolment
from beespace.protocol.errors import NotFound
from beespace.protocol.projects import ProjectDelete
from beespace.worker.secrets import rule_file
from tests.support import ROOT, bubblewrap, lacking, launcher
from tests.support.hubs import write_empty_sqlite_file

SCRIPTS = Path(os.environ.get("BEESPACE_TEST_PROGRAMS") or sysconfig.get_path("scripts"))
CACHE = ROOT / ".deps" / "cache"
OUR_PROGRAMS = ("beespace", "bdh", "bb")


@functools.cache
def compiled_secret_rules():
    """Each scratch user would otherwise spend seconds compiling them."""
    folder = CACHE / "beespace" / "secret-rules"
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if not rule_file.is_written(folder):
        rule_file.write(folder)
    return folder


class Machine:
    # The tests set one. Benchmarks don't, as they measure how long a command takes to start too.
    launcher = None
    scripts = SCRIPTS

    def __init__(self, folder, database=None, git=None):
        """`git` is the folder of another git than the one on PATH."""
        self.folder = folder.resolve()
        self.home = self.folder / "state"
        # Only what is put here can be found, so no program of the developer's own is ever run.
        self.bin = self.folder / "bin"
        self.bin.mkdir(parents=True)
        for name in ("git", "sh", "cat", "env", "sed", "uname", "basename", "dirname"):
            (self.bin / name).symlink_to(git / name if git and name == "git" else shutil.which(name))
        self.environment = {
            "PATH": str(self.bin),
            "HOME": str(self.folder),
            "USER": "tester",
            "LANG": "C.UTF-8",
            "BEESPACE_HOME": str(self.home),
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        (self.folder / ".gitconfig").write_text(
            "[user]\nname = tester\nemail = tester@example.invalid\n[init]\ndefaultBranch = main\n"
        )
        cache = self.folder / ("Library/Caches" if sys.platform == "darwin" else ".cache")
        drafts = shutil.ignore_patterns(".*")  # Another test's process may be writing one.
        shutil.copytree(compiled_secret_rules(), cache / "beespace" / "secret-rules", ignore=drafts)
        self._has_other_database = bool(database) and not database.startswith("sqlite")
        if self._has_other_database:
            self.configure(f'database = "{database}"')

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.at(self.folder).run("hub", "stop")

    @contextmanager
    def lent(self):
        """Delete the projects that are made meanwhile, or the background process would look after them for good."""
        with self._as_own_home():
            earlier = {agent.project_id for agent in credentials.load_all()}
        yield self
        with self._as_own_home():
            with enrolment.clones_held(lambda agent: agent.project_id not in earlier) as agents:
                for agent in agents:
                    credentials.forget(agent.id)
            if running := background.find():
                for project_id in {agent.project_id for agent in agents}:
                    hub = credentials.as_owner("person", None, project_id=project_id, url=running.url)
                    with closing(hub), suppress(NotFound):  # The test has deleted it, or it is on a team's hub.
                        hub.call(ProjectDelete())

    def _as_own_home(self):
        return mock.patch.dict(os.environ, BEESPACE_HOME=str(self.home))

    def configure(self, text):
        self.home.mkdir(0o700, exist_ok=True)
        (self.home / "config.toml").write_text(text)

    def at(self, path, **environment):
        return Place(self, Path(path), environment)

    def allow_pods(self):
        bubblewrap()
        for name in ("bwrap", "sleep", "mkdir", "rm", "seq", "grep", "ln"):
            if not (self.bin / name).exists():
                (self.bin / name).symlink_to(shutil.which(name) or lacking(name, "run .ci/install-agent-clis"))
        return self

    def install(self, *names, folder=None):
        """Put real programs on its PATH."""
        for name in names:
            if not (self.bin / name).exists():
                (self.bin / name).symlink_to(shutil.which(name, path=folder) or lacking(name, "run .ci/run once"))
        return self

    def hub(self):
        return self.at(self.folder).json("hub", "status")

    def start_first_hub(self, variables):
        """Do for a machine's first `init` what would take it two seconds: make the database, and start the process."""
        if variables["BEESPACE_HOME"] != str(self.home) or any(f.name != "config.toml" for f in self.home.glob("*")):
            return
        if not self._has_other_database:
            self.home.mkdir(0o700, exist_ok=True)
            write_empty_sqlite_file(self.home / "hub.db")
        inherited = (*background._KEPT_VARIABLES, *background._DESKTOP_VARIABLES, "BEESPACE_HOME")
        self.launcher.start_background_process({name: variables[name] for name in inherited if name in variables})

    def project_folder(self, name="shop"):
        place = self.at(self.folder / uuid.uuid4().hex[:8] / name)
        place.path.mkdir(parents=True)
        return place

    def repository(self, name="shop", files=None, commit=True):
        place = self.project_folder(name)
        place.git("init", "-q")
        for path, content in {"src/app.py": "print()\n", **(files or {})}.items():
            place.write(path, content)
        if commit:
            place.git("add", ".")
            place.git("commit", "-qm", f"Start {uuid.uuid4()}")
        return place

    def team(self, size=2, **repository):
        first = self.repository(**repository)
        first.run("init", "--project", f"p{uuid.uuid4().hex[:8]}")
        return [first, *(first.add_worktree() for _ in range(size - 1))]


class Place:
    """A folder to run commands in."""

    def __init__(self, machine, path, environment):
        self.machine, self.path = machine, path
        self.environment = machine.environment | environment

    def at(self, path=".", **environment):
        return Place(self.machine, self.path / path, self.environment | environment)

    def start(self, *arguments, program="beespace", **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        return subprocess.Popen(
            [self.machine.scripts / program, *arguments],
            cwd=self.path,
            env=self.environment,
            encoding="utf-8",
            **options,
        )

    def run(self, *arguments, expect=0, stdin=b"", program="beespace"):
        if arguments[:1] == ("init",) and self._can_fork(program, arguments):
            self.machine.start_first_hub(self.environment)
        done = self._complete(program, arguments, stdin)
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert "\nTraceback" not in f"\n{done.stderr}", done.stderr  # A check's is quoted.
        assert expect in (None, done.returncode), f"exit {done.returncode}: {done.stdout}{done.stderr}"
        return done

    def _complete(self, program, arguments, stdin):
        command = [self.machine.scripts / program, *arguments]
        if self._can_fork(program, arguments):
            return self.machine.launcher.run("script", command, self.path, self.environment, stdin)
        return subprocess.run(command, cwd=self.path, env=self.environment, input=stdin, capture_output=True)

    def _can_fork(self, program, arguments):
        if self.machine.launcher is None or program not in OUR_PROGRAMS:
            return False
        return launcher.can_fork(arguments, self.environment)

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def error(self, *arguments, **options):
        return self.json(*arguments, expect=1, **options)["error"]

    def at_terminal(self, *arguments, **options):
        """Run as a person would, and return what the screen shows."""
        screen, terminal = pty.openpty()
        process = self.start(*arguments, stdin=terminal, stdout=terminal, stderr=terminal, **options)
        os.close(terminal)
        shown = b""
        try:
            while chunk := os.read(screen, 65536):
                shown += chunk
        except OSError:  # How Linux says that the other end has closed.
            pass
        os.close(screen)
        process.wait()
        return shown.decode()

    def add_worktree(self, *arguments):
        return self.at(self.json("add-worktree", *arguments)["path"])

    def git(self, *arguments):
        command = [self.machine.bin / "git", *arguments]
        done = subprocess.run(command, cwd=self.path, env=self.environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def shell(self, lines):
        return self.run("-ec", lines, program=self.machine.bin / "sh").stdout.strip()

    def write(self, name, content):
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return file
