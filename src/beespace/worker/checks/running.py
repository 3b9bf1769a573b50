"""Running the check on one commit, in a scratch clone. Verdicts are kept by tree."""

import hashlib
import os
from collections.abc import Callable
from functools import cached_property
from typing import Literal, NamedTuple

from beespace import home
from beespace.client import approvals, settings, untrusted
from beespace.client.credentials import Agent
from beespace.client.project_file import ProjectFile
from beespace.protocol.errors import Refused
from beespace.protocol.findings import last_lines
from beespace.sandbox import backends
from beespace.sandbox.interface import Backend
from beespace.worker.checks import commands, scratch
from beespace.worker.checks.commands import Abandoned as Abandoned
from beespace.worker.checks.commands import Job
from beespace.worker.checks.scratch import Scratch
from beespace.worker.checks.setup_trouble import Cause, SetupTrouble
from beespace.worker.secrets import blanking, held

_MOST_KEPT = 500
_MOST_OUTPUT = 3000

# "stopped" is for a run that passed a limit, or lacked its packages. It says nothing of the code, and is never kept.
Outcome = Literal["passed", "failed", "timed out", "stopped"]


class Verdict(NamedTuple):
    outcome: Outcome
    # The end of what the check printed.
    output: str
    seconds: float
    # How many runs in a row have had this outcome.
    runs: int = 1
    # If the check has both passed and not passed on this tree: what it printed when it last did not.
    flaky_output: str | None = None


def pod_obstacle(choose: Callable[[], Backend] = backends.for_pods) -> str | None:
    """Why checks get no pod here, or None if they get one."""
    return choose().obstacle() if settings.load().pods else "config.toml sets pods = false"


def backend_for(repo_id: str, check: str) -> Backend:
    """The kind of sandbox that the check runs in. Refuses if it may not be run here."""
    obstacle = pod_obstacle()
    backend = backends.choose(pod=not obstacle)
    if not approvals.may_run(repo_id, check, is_confined=backend.confines):
        raise Refused(
            f"The check runs other agents' code, and can't have a pod here: {obstacle}. "
            "A person can let it run without one, with `beespace approve`.",
            code="unapproved",
        )
    return backend


class CheckRunner:
    def __init__(
        self,
        source: Agent,
        project: ProjectFile,
        base: str,
        is_wanted: Callable[[], bool] = lambda: True,
        landing_of: str | None = None,
    ) -> None:
        """`base` is the commit that `project` was read from. Refuses if the check may not be run here."""
        backend = backend_for(source.repo_id, project.check)
        self._image = settings.load().kubernetes_image if backend.is_remote else ""
        self._source = source
        self._project = project
        self._is_wanted = is_wanted
        self._verdicts_file = home.path("checks", f"{source.repo_id}.verdicts")
        self._scratch = Scratch(source, project, base, backend, "check", is_wanted, landing_of, renews_products=True)

    def recall(self, tree: str) -> Verdict | None:
        """The verdict of an earlier run on this tree, unless something else that the check depends on has changed."""
        return self._kept_verdicts().get(self._key(tree))

    def run(self, commit: str, tree: str) -> Verdict:
        """One check runs at a time on this machine, whichever process asks.

        Raises `Exceeded` if it passes a limit, and `SetupTrouble` if it lacks packages through no fault of the code.
        """
        with scratch.turn(home.path("locks", "check"), self._is_wanted):
            key = self._key(tree)
            verdict = self._run_once(commit, tree)
            verdicts = self._kept_verdicts()
            if earlier := verdicts.pop(key, None):
                verdict = _following(earlier, verdict)
            latest = list(verdicts.items())[-_MOST_KEPT:]
            home.write_json(self._verdicts_file, {**dict(latest), key: verdict})
        return verdict

    def _kept_verdicts(self) -> dict[str, Verdict]:
        """By key, the oldest first."""
        return {key: Verdict(*fields) for key, fields in (home.read_json(self._verdicts_file) or {}).items()}

    def _key(self, tree: str) -> str:
        return hashlib.sha256(os.fsencode(f"{tree} {self._conditions}")).hexdigest()[:32]

    @cached_property
    def _conditions(self) -> str:
        """All that a verdict depends on, beside the tree."""
        project = self._project
        copied = sorted(file.lstat().st_mtime_ns for file in self._scratch.copy_files)
        tools = (self._scratch.shell.get("PATH"), self._scratch.dependencies.fingerprint())
        tag_lines = "".join(f"\n{tag.object_id} {tag.ref}" for tag in self._scratch.cloner.tags)
        return f"{project.check} {project.check_minutes} {copied} {tools}{self._image}{tag_lines}{project.setup}"

    def _run_once(self, commit: str, tree: str) -> Verdict:
        tail = commands.Tail()
        seconds = 60 * self._project.check_minutes
        job = Job(self._project.check, seconds, tail.add)
        try:
            ended = self._scratch.run(tree, job, commit)
        except SetupTrouble as trouble:
            return Verdict("failed", self._presentable(self._as_failure(trouble)), 0)
        lines = tail.lines(ended.clone)
        if ended.code and ended.empty_submodules:
            lines.append(f"Empty here, as in your checkout: the submodule {', '.join(ended.empty_submodules[:5])}.")
        if ended.code != 0 and ended.setup_trouble:
            lines.append(self._as_failure(ended.setup_trouble))
        return Verdict(_outcome(ended.code), self._presentable("\n".join(lines)), round(ended.seconds, 1))

    def _as_failure(self, trouble: SetupTrouble) -> str:
        """What to show of a `setup` that failed by itself. Any other trouble is raised, as it allows no verdict."""
        if trouble.cause is Cause.FAILED:
            return f"{trouble.output}\n{trouble.message}".strip()
        output = self._presentable(trouble.output)
        raise SetupTrouble(trouble.cause, trouble.message, output) from None

    def _presentable(self, printed: str) -> str:
        held.gather(self._source)
        return last_lines(blanking.blanked(untrusted.storable(printed)), _MOST_OUTPUT)


def _following(earlier: Verdict, verdict: Verdict) -> Verdict:
    """A new verdict, with what the earlier one of the same tree adds to it."""
    runs = earlier.runs + 1 if earlier.outcome == verdict.outcome else 1
    if verdict.outcome == "passed":
        flaky_output = earlier.flaky_output if earlier.outcome == "passed" else earlier.output
    else:
        has_passed = earlier.outcome == "passed" or earlier.flaky_output is not None
        flaky_output = verdict.output if has_passed else None
    return verdict._replace(runs=runs, flaky_output=flaky_output)


def _outcome(code: int | None) -> Outcome:
    if code is None:
        return "timed out"
    return "failed" if code else "passed"
