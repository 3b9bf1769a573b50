"""The one way to run git. A caller picks a profile, and calls its `run`, `output` or `ask`."""

import os
import re
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from beespace import home, platforms
from beespace.git import hooks
from beespace.git import variables as git_variables
from beespace.git.errors import GitError
from beespace.protocol.errors import BeespaceError, Forbidden

# Runs git in one repository, as `Profile.run` does.
Runner = Callable[..., subprocess.CompletedProcess[bytes]]

SECONDS = 120
# For a command that may handle a whole history or a whole checkout.
IMPORT_SECONDS = 3600
# For a command in the user's repository that needs files which a partial clone has not fetched yet.
FETCHING_LAZILY = {"GIT_NO_LAZY_FETCH": "0"}
ONLY_WHAT_IS_NAMED = ("--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head")

_LONGEST_COMPLAINT = 300

_NO_LOCKS = {"GIT_OPTIONAL_LOCKS": "0"}
_NO_PROMPTS = {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
_OUR_IDENTITY = {f"GIT_{who}_{what}": "beespace" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
# Any git can read the repositories that we make, not only the one that made them.
_OLDEST_FORMAT = {"GIT_DEFAULT_REF_FORMAT": "files"}
_USERS_UMASK = -1


class Profile(NamedTuple):
    # After this, git and all that it started are killed. Without a deadline, git keeps the terminal and may prompt.
    seconds: float | None
    variables: Mapping[str, str]
    # These count whatever the user's own settings say.
    settings: tuple[str, ...] = ()
    silences_hooks: bool = False
    umask: int = _USERS_UMASK
    # How many characters of git's complaint an error quotes. None for all of them.
    longest_complaint: int | None = None
    # Only for a pod's clone that the pod itself can't write to.
    may_enter_pods: bool = False

    def run(
        self,
        directory: Path,
        *arguments: str,
        stdin: bytes = b"",
        variables: Mapping[str, str] | None = None,
        seconds: float | None = None,
        locks: Sequence[int] = (),
    ) -> subprocess.CompletedProcess[bytes]:
        """Run git, whatever its exit code. `variables` and `seconds` override the profile's.

        `locks` are the descriptors of locked files. git holds them too, so they last if it outlives this process.
        """
        deadline = self.seconds if seconds is None else seconds
        with self.start(directory, *arguments, variables=variables, locks=locks) as process:
            try:
                stdout, stderr = process.communicate(stdin, deadline)
            except subprocess.TimeoutExpired:
                self._kill(process)
                raise GitError(f"git gave no answer in {deadline:g}s in {directory}.") from None
            except BaseException:
                self._kill(process)
                raise
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def output(
        self,
        directory: Path,
        *arguments: str,
        stdin: bytes = b"",
        variables: Mapping[str, str] | None = None,
        seconds: float | None = None,
    ) -> str:
        """What git printed. If git fails, this raises GitError."""
        done = self.run(directory, *arguments, stdin=stdin, variables=variables, seconds=seconds)
        return output_of(done, self.longest_complaint)

    def ask(self, directory: Path, *arguments: str) -> str | None:
        """For a question to which failure is an answer: None if git fails or prints nothing.

        A git that passes its deadline has given no answer, so that raises GitError.
        """
        done = self.run(directory, *arguments)
        return None if done.returncode else output_of(done) or None

    def start(
        self, directory: Path, *arguments: str, variables: Mapping[str, str] | None = None, locks: Sequence[int] = ()
    ) -> subprocess.Popen[bytes]:
        """For more input or output than memory should hold. The caller reads both pipes, and keeps any deadline."""
        if not self.may_enter_pods:
            _refuse_pods(directory)
        environment = {**git_variables.current(), **self.variables, **(variables or {})}
        command = ["git", "-C", str(directory)]
        hook_settings = hooks.silencing(directory, environment) if self.silences_hooks else []
        for setting in (*hook_settings, *self.settings):
            command += ["-c", setting]
        command += arguments
        try:
            return subprocess.Popen(
                command,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                # A session of its own has no terminal, so ssh and gpg fail at once where they would ask for a secret.
                start_new_session=self.seconds is not None,
                umask=self.umask,
                pass_fds=locks,
            )
        except FileNotFoundError:
            raise BeespaceError("git is not on PATH. Install git 2.39 or later.") from None

    def _kill(self, process: subprocess.Popen[bytes]) -> None:
        if self.seconds is None:
            process.terminate()
            return
        platforms.signal_group(process.pid, signal.SIGKILL)


# What a person's command does in their repository on their behalf, such as adding a worktree. Their hooks run.
FOREGROUND = Profile(seconds=None, variables=_NO_LOCKS)
# Reads a person's repository as their own git sees it. Only for commands that change nothing, and so fire no hook.
QUERY = Profile(seconds=SECONDS, variables=_NO_LOCKS | _NO_PROMPTS)
# Work that nobody watches. No hook or monitor runs, nothing is tidied or fetched unasked, and new files are private.
BACKGROUND = Profile(
    seconds=SECONDS,
    variables=_NO_LOCKS | _NO_PROMPTS | _OUR_IDENTITY | _OLDEST_FORMAT | {"GIT_NO_LAZY_FETCH": "1"},
    settings=("core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false", "submodule.recurse=false"),
    silences_hooks=True,
    umask=0o077,
    longest_complaint=_LONGEST_COMPLAINT,
)
# Background work that writes into a checkout, where new files must get the permissions that the user's would.
WRITING = BACKGROUND._replace(umask=_USERS_UMASK)
# Writing that copies a history or a tree from another repository on this machine.
COPYING = WRITING._replace(
    seconds=IMPORT_SECONDS, settings=(*WRITING.settings, "protocol.file.allow=always", "protocol.version=2")
)


def output_of(done: subprocess.CompletedProcess[bytes], longest_complaint: int | None = _LONGEST_COMPLAINT) -> str:
    if done.returncode:
        raise GitError(f"git failed: {complaint_of(done, longest_complaint)}")
    return os.fsdecode(done.stdout).removesuffix("\n")


def complaint_of(done: subprocess.CompletedProcess[bytes], longest: int | None = _LONGEST_COMPLAINT) -> str:
    """What git said was wrong, less any login in a remote's address."""
    text = (done.stderr or done.stdout).decode(errors="replace").strip()
    return re.sub(r"://[^/@\s]*@", "://", text)[:longest]


def fields(output: str) -> list[str]:
    return output.split("\0")[:-1]


def _refuse_pods(directory: Path) -> None:
    """git runs what a repository configures, and a pod can configure its own."""
    if directory.resolve().is_relative_to(home.path("pods").resolve()):
        raise Forbidden(f"{directory} is a pod's, so git is not run there. Use the task's branch.", code="in_pod")
