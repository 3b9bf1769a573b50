"""One turn of a task, from the hub's assignment to the report of how it ended."""

import logging
import os
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace

from beespace.client import keys, preparing, project_file, shells
from beespace.client.connection import Connection
from beespace.git import steady
from beespace.protocol.durations import span
from beespace.protocol.errors import BeespaceError, Refused
from beespace.protocol.landings import LandingShow
from beespace.protocol.tasks import COMMAND, Repair, Task
from beespace.sandbox.interface import NoPod, PodLost
from beespace.sandbox.limits import Exceeded
from beespace.vendors import vendor as vendors
from beespace.worker.secrets import held
from beespace.worker.snapshots import setup_output, taking
from beespace.worker.snapshots.store import Store
from beespace.worker.tasks import (
    added_commits,
    brief,
    clones,
    finishing,
    local_records,
    metering,
    openings,
    preflight,
    provisioning,
    publishing,
    rate_limits,
    repair_record,
    repairing,
    settings_upgrade,
    stale_locks,
    takeover,
)
from beespace.worker.tasks.awake_clock import AwakeClock
from beespace.worker.tasks.endings import CutShort, Ending
from beespace.worker.tasks.execution import Execution
from beespace.worker.tasks.kept_sandbox import KeptSandbox
from beespace.worker.tasks.local_records import TaskSpec
from beespace.worker.tasks.rate_limits import RateLimits
from beespace.worker.tasks.reporting import Reporter

log = logging.getLogger(__name__)

_MOST_PATHS_NAMED = 10
_LOOK_SECONDS = 0.2


class Turn:
    def __init__(
        self,
        hub: Connection,
        project_id: str,
        task: Task,
        sandbox: KeptSandbox,
        limits: RateLimits,
        is_stopped: Callable[[], bool],
        *,
        is_coordinated: bool,
    ) -> None:
        self._hub = hub
        self._project_id = project_id
        self._task = task
        self._sandbox = sandbox
        self._limits = limits
        self._is_stopped = is_stopped
        self._is_coordinated = is_coordinated
        self._reporter = Reporter(hub, task)
        self._clock = AwakeClock()

    def take(self) -> None:
        """Run the turn, save its work and tell the hub. Whatever goes wrong, the task does not stay running."""
        task = self._task
        spec = local_records.load(task["id"])
        if spec and spec.source.project_id != self._project_id:
            clash = Ending("error", "Another project's task here has the same id. Start it again.")
            finishing.tell_hub(self._hub, task, self._reporter, clash, None)
            return
        with shells.acting_in(task["repo_id"]):
            try:
                ending = self._run()
            except Exception as error:
                ending = self._ending_for(error)
            self._sandbox.rest(has_stopped_short=ending.outcome != "done")
            work = None
            try:
                with steady.settings():
                    ending, work = finishing.save(task, self._reporter, ending)
            except Exception as error:
                ending = self._ending_for(error, f"{ending.reason} Its work could not be saved. ".lstrip())
            finishing.finish(self._hub, task, self._reporter, ending, work)

    def _ending_for(self, error: Exception, context: str = "") -> Ending:
        if isinstance(error, CutShort):
            return error.ending
        if isinstance(error, Exceeded):
            self._sandbox.close()
            return Ending("limit", f"{error} Then: beespace task resume {self._task['id']}")
        if isinstance(error, NoPod):
            return Ending("not_ready", f"{error} To try again: beespace task resume {self._task['id']}")
        if isinstance(error, PodLost):
            local_records.note(self._task["id"], session=None)  # The CLI's session went with the pod.
            return Ending("pod_lost", f"{error} The work that had come back is saved.")
        if not isinstance(error, BeespaceError | OSError):
            log.error("Cannot run task %s", self._task["id"], exc_info=error)
        return Ending("error", f"{context}{error}")

    def _run(self) -> Ending:
        task = self._task
        # A turn is noted before it begins, so one that a crash cut short is never run twice.
        if local_records.progress(task["id"]).turn == task["turn"]:
            return Ending("restart")
        local_records.note(task["id"], turn=task["turn"], begun_by=os.getpid())
        self._reporter.usage = metering.NOTHING_USED
        if objection := preflight.objection_to_remote_start(self._project_id, task):
            return Ending("not_ready", objection)

        with ExitStack() as until_open:
            with steady.settings():
                spec = self._with_variables(provisioning.spec_of(self._project_id, task))
                is_new_clone = not provisioning.has_clone(task, spec)
                if is_new_clone:
                    self._sandbox.close()  # The sandbox may still hold a clone that was lost.
                    until_open.enter_context(spec.backend.expecting(clones.folder(task["id"], spec)))
                agent = provisioning.provide(self._hub, task, spec)
                setup = preflight.pending_setup(task["id"], agent)
            self._require_ready(spec, setup)
            sandbox, is_new_sandbox = self._sandbox.open(agent, spec, self._reporter.log, self._while_waiting_for_pod)
        if is_new_sandbox and spec.backend.is_remote:
            self._clock = AwakeClock()  # The wait for the cluster is no part of the deadline.
            setup = project_file.load(agent).setup  # What it installed went with the last pod.
        execution = Execution(
            task=task,
            agent=agent,
            spec=spec,
            sandbox=sandbox,
            reporter=self._reporter,
            is_coordinated=self._is_coordinated,
            reason_to_stop=self._reason_to_stop,
            take_down=self._sandbox.close,
        )
        held.add_variables(spec.environment)
        if is_new_sandbox and (unlocking := stale_locks.removal(agent)):
            execution.run_command(unlocking)
        if setup:
            self._set_up(execution, setup, is_new_clone=is_new_clone)
        if adoption := publishing.adoption_of_landed(agent):
            execution.run_command(adoption)
        if branch := added_commits.take_in(task, agent, execution.run_command):
            self._reporter.log(f"── It has taken in the commits that others added to {branch}.")
        if repair := task["repair"]:
            return self._repair(execution, repair)
        return self._run_stage(execution, openings.after_no_change(task, is_coordinated=self._is_coordinated))

    def _while_waiting_for_pod(self) -> None:
        self._reporter.flush()
        if self._is_stopped():
            raise CutShort(Ending("stopped"))

    def _with_variables(self, spec: TaskSpec) -> TaskSpec:
        try:
            supply = provisioning.variables_for(self._task, spec, runs_commands=True)
        except keys.Missing as missing:
            raise CutShort(Ending("no_key", missing.message)) from None
        if supply.remark:
            self._reporter.log(f"── {supply.remark}")
        return spec._replace(environment=supply.environment)

    def _require_ready(self, spec: TaskSpec, setup: str) -> None:
        try:
            preflight.require_ready(
                self._task["repo_id"],
                [self._task["agent"]],
                [setup],
                spec.environment,
                spec.backend,
                acp_lines=spec.acp_commands,
            )
        except preflight.NotInstalled as error:
            raise CutShort(Ending("not_ready", f"{error} Then resume it from that shell.")) from None
        except preflight.Unapproved as error:
            raise CutShort(Ending("error", f"{error} Then resume the task.")) from None

    def _set_up(self, execution: Execution, setup: str, *, is_new_clone: bool) -> None:
        task_id = self._task["id"]
        store = Store(execution.agent.repo_id)
        self._reporter.log(f"── setup: {setup}")
        taken_over = takeover.load(task_id)
        own_paths = taken_over.changed_paths if taken_over else []
        is_repeated = local_records.progress(task_id).is_set_up

        def present_tree() -> str:
            return taking.take(store, execution.agent).tree

        if is_repeated:
            own_paths = list(store.differences(execution.spec.start, present_tree()))
        with setup_output.recording(store, task_id, present_tree, own_paths):
            ending = execution.run_command(setup)
        if written := list(setup_output.entries(task_id)):
            paths = ", ".join(written[:_MOST_PATHS_NAMED])
            if len(written) > _MOST_PATHS_NAMED:
                paths += f" and {len(written) - _MOST_PATHS_NAMED:,} more"
            self._reporter.log(f"── setup changed {paths}. That counts as work only if the task changes it further.")
        if ending.outcome != "done":
            complaint = f"The `setup` of beespace.toml failed. {ending.reason}"
            if execution.spec.backend.confines:
                complaint += " A pod reaches only the pod_hosts of config.toml; the log names those it was refused."
            raise Refused(complaint)
        if is_new_clone:  # An older one may hold what an agent made.
            preparing.note_prepared(execution.agent)
        local_records.note(task_id, is_set_up=True)

    def _repair(self, execution: Execution, repair: Repair) -> Ending:
        task = self._task
        agent = execution.agent
        if repair["landing"] is None:
            self._reporter.log(f"── repair {repair['number']} ({repair['kind']})")
            purpose = openings.OF_REVIEW if task["opening"] != "stage" else ""
            return self._run_stage(replace(execution, repair=repair["kind"]), purpose)
        failed = self._hub.call(LandingShow(id=repair["landing"]))
        self._reporter.log(f"── repair {repair['number']} ({repair['kind']}), after {failed['id']}. {failed['reason']}")
        prepared = repairing.prepare(task, repair["kind"], failed["id"], agent, execution.run_command)
        is_repairing_stage = task["opening"] != "stage"
        if prepared.kind == "conflict" and not prepared.conflicts and task["opening"] == "repair":
            return Ending("done", f"It merges with {agent.base} now, so there was nothing to settle.")

        held.gather(agent)
        review = repair_record.review_of(task["id"], failed["id"])
        purpose = openings.of_repair(prepared, failed, agent.base, has_git=brief.writes_git(task, agent), review=review)
        ending = self._run_stage(replace(execution, repair=prepared.kind), purpose if is_repairing_stage else "")
        if ending.outcome == "done" and prepared.conflicts:
            repairing.conclude(task, prepared, agent, execution.run_command)
        return ending

    def _run_stage(self, execution: Execution, purpose: str) -> Ending:
        task = self._task
        spec = execution.spec
        heading = f"── {task['agent']}"
        if task["pipeline"]:
            heading += f", stage {task['stages'][task['stage']]['name']}"
        heading += ", in a pod" if spec.backend.confines else ", with no pod"
        if preflight.lacks_sandbox(task["agent"], spec.backend):
            heading += " and no sandbox"
        self._reporter.log(heading)

        def make_brief() -> str:
            return brief.for_turn(
                self._hub, task, execution.agent, spec.start, purpose, is_coordinated=self._is_coordinated
            )

        if task["agent"] != COMMAND:
            self._respect_rate_limit(spec)
            cli = vendors.load(task["agent"]).headless
            settings_upgrade.run_before_turn(execution, cli)
            try:
                ending = execution.run_cli(cli, make_brief, openings.to_go_on(task, purpose))
            except CutShort as cut:  # A CLI that keeps waiting for its vendor is stopped.
                ending = cut.ending
            self._limits.note(task, spec.environment, ending)
            return ending
        line = spec.commands[task["stage"]] if task["stage"] < len(spec.commands) else None
        if not line:
            raise Refused("A command is run only when it was given on this machine, with --command.")
        return execution.run_command(line, make_brief())

    def _respect_rate_limit(self, spec: TaskSpec) -> None:
        """Wait for the end of a limit that another task has met, or end the turn."""
        ends_at = self._limits.end_of_limit(self._task, spec.environment)
        if ends_at is None:
            return
        if not rate_limits.is_worth_sitting_out(self._task, ends_at):
            raise CutShort(rate_limits.denial(ends_at))
        self._reporter.log(f"── It waits {span(ends_at - time.time())} for the end of a rate limit.")
        self._reporter.flush(at_once=True)
        while time.time() < ends_at:
            if stop := self._reason_to_stop():
                raise CutShort(stop)
            time.sleep(_LOOK_SECONDS)

    def _reason_to_stop(self) -> Ending | None:
        if self._is_stopped():
            return Ending("stopped")
        if self._clock.seconds() > self._task["deadline_seconds"]:
            deadline = span(self._task["deadline_seconds"])
            advice = "`beespace task resume` gives it as long again."
            return Ending("deadline", f"It passed its deadline of {deadline}. {advice}")
        return None
