"""Running a shell line or an agent CLI in a task's sandbox, and following it to its end."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from beespace.client import keys, settings
from beespace.client.credentials import Agent
from beespace.protocol.durations import span
from beespace.protocol.errors import Refused
from beespace.protocol.tasks import RepairKind, Task
from beespace.sandbox.command_records import NOT_STARTED
from beespace.sandbox.interface import Command, PodLost
from beespace.vendors import providers, resets
from beespace.vendors.headless import Headless
from beespace.worker.secrets import blanking
from beespace.worker.tasks import clones, local_records
from beespace.worker.tasks.awake_clock import AwakeClock
from beespace.worker.tasks.cli_output import CliOutput
from beespace.worker.tasks.endings import CutShort, Ending
from beespace.worker.tasks.local_records import TaskSpec
from beespace.worker.tasks.metering import Meter
from beespace.worker.tasks.model_traffic import ModelTraffic
from beespace.worker.tasks.reporting import Reporter
from beespace.worker.tasks.stalls import StallWatch
from beespace.worker.tasks.task_sandbox import TaskSandbox
from beespace.worker.tasks.transcript_counts import TranscriptCounts

# After being asked to stop, a command has this long. Then its sandbox is taken down.
STOPPING_SECONDS = 15
_LONGEST_PROMPT_VARIABLE = 30_000


@dataclass(frozen=True)
class Execution:
    """A turn whose sandbox is up. Its methods raise `CutShort` once there is a `reason_to_stop`."""

    task: Task
    agent: Agent
    spec: TaskSpec
    sandbox: TaskSandbox
    reporter: Reporter
    is_coordinated: bool
    reason_to_stop: Callable[[], Ending | None]
    take_down: Callable[[], None]
    repair: RepairKind | None = None

    def run_command(self, line: str, brief: str = "") -> Ending:
        """A line that is given a brief does the task's work, so the end of its output counts as its last words."""
        tail: deque[str] = deque(maxlen=20)

        def hear(_is_stdout: bool, text: str) -> None:
            tail.append(blanking.shortened(text, 400))
            self.reporter.log(text)
            if brief:
                self.reporter.last_words = "\n".join(tail)

        variables = {"BEESPACE_PROMPT": self.task["prompt"][:_LONGEST_PROMPT_VARIABLE]}
        if self.task["issue_id"]:
            variables["BEESPACE_ISSUE"] = self.task["issue_id"]
        if self.repair:
            variables["BEESPACE_REPAIR"] = self.repair
        # Nobody expects a word of a person's own command, unless a backlog run is waiting for it.
        stalls = self._stall_watch() if self.task["run_id"] else None
        command = self.sandbox.run_command(line, self.spec, brief, variables, is_coordinated=self.is_coordinated)

        def look() -> Ending | None:
            if stalls and stalls.has_stalled((command.printed_bytes, self.reporter.snapshot_commit)):
                return self._stalled("Its command" if brief else "A command that prepares its clone", stalls)
            return None

        if code := self._follow(command, hear, look):
            return Ending("error", f"The command ended with exit code {code}.")
        return Ending("done")

    def run_cli(self, cli: Headless, make_brief: Callable[[], str], prompt_to_go_on: str) -> Ending:
        """Resume the CLI's own session of this stage if there is one. Otherwise start it with the brief."""
        session = self._take_session(cli)
        earlier_counts = local_records.progress(self.task["id"]).session_counts
        meter = Meter(cli, self.task["model"], settings.load().prices, session, earlier_counts)
        output = CliOutput(cli, meter, self.reporter)
        if self.sandbox.relays_model_of(cli):
            choice = providers.choose(cli.name, self.task["model"], keys.of_models(self.spec.environment))
            output.traffic = ModelTraffic(choice.provider.api, lambda: self._may_call_model(output))
        try:
            if session:
                self._run_session(cli, prompt_to_go_on, session, output)
                if output.turn.session:
                    return self._ending_of(cli, output)
                self.reporter.log("Its last session can't be resumed, so it starts from the brief.")
                output.begin_again()
            self._run_session(cli, make_brief(), None, output)
            return self._ending_of(cli, output)
        finally:
            if output.traffic:
                output.traffic.close()
                output.note_usage()

    def _take_session(self, cli: Headless) -> str | None:
        """The session is forgotten until the CLI has ended in a way that it can be resumed from."""
        progress = local_records.progress(self.task["id"])
        local_records.note(self.task["id"], session=None)
        return progress.session if progress.session_of == self._session_key(cli) else None

    def _session_key(self, cli: Headless) -> str:
        return f"{self.task['stage']} {cli.name}"

    def _run_session(self, cli: Headless, prompt: str, session: str | None, output: CliOutput) -> None:
        task_id = self.task["id"]
        placeholders = () if self.spec.backend.confines else cli.placeholders  # In a pod the CLI's own sandbox is off.
        clones.clear_placeholders(task_id, self.agent.root, expecting=placeholders)
        traffic = output.traffic
        if not traffic and (folder := self.sandbox.transcript_folder_of(cli, self.spec)):
            output.transcript = TranscriptCounts(cli, folder)
        admit = traffic.admit if traffic else None
        stalls = self._stall_watch()
        command = self.sandbox.run_cli(
            cli, self.spec, prompt, self.task["model"], session, is_coordinated=self.is_coordinated, admit=admit
        )

        def look() -> Ending | None:
            output.look()
            signs = (command.printed_bytes, self.reporter.snapshot_commit, traffic.heard_bytes if traffic else 0)
            if stalls and stalls.has_stalled(signs):
                return self._held_up(output) or self._stalled(cli.name, stalls)
            return None

        try:
            output.note_usage()  # From here on it is unknown, and no longer nothing.
            output.exit_code = self._follow(command, output.hear, look, traffic)
        finally:
            output.look(at_once=True)
            can_resume = output.turn.has_finished or (cli.resumes_after_a_signal and self.reporter.last_words)
            if output.turn.session and can_resume:
                local_records.note(
                    task_id,
                    session=output.turn.session,
                    session_of=self._session_key(cli),
                    session_counts=output.meter.session_counts(output.turn),
                )

    def _may_call_model(self, output: CliOutput) -> bool:
        """The gateway asks this. Only a backlog run has caps, so only its requests wait for the hub's word."""
        if self.task["run_id"]:
            output.note_usage()
            self.reporter.check_in()
        return self._reason_to_end() is None

    def _reason_to_end(self) -> Ending | None:
        return Ending("stopped") if self.reporter.is_told_to_stop else self.reason_to_stop()

    def _ending_of(self, cli: Headless, output: CliOutput) -> Ending:
        turn = output.turn
        if turn.has_finished and not output.exit_code:
            return Ending("done", expects_hooks=self.is_coordinated, was_refused=turn.was_refused)
        # The CLI takes the gateway's refusal for the vendor's, and may call it a bad key.
        if output.traffic and output.traffic.has_refused and (stop := self._reason_to_end()):
            raise CutShort(stop)
        if self.spec.backend.is_remote and output.exit_code == NOT_STARTED and not turn.session:
            image = settings.load().kubernetes_image
            advice = f"Add it to the image, then: beespace task resume {self.task['id']}"
            return Ending("not_ready", f"The image {image} can't start {cli.name}. {advice}")
        why = turn.error or "\n".join(output.complaints).strip() or "it gave no reason"
        denial = turn.denial or cli.denials_by_exit_code.get(output.exit_code or 0)
        if not denial and output.traffic and output.traffic.is_rate_limited:  # The CLI's words may not show it.
            denial = "rate_limit"
        if denial:
            return Ending(denial, why, resets_at=self._reset_of(output, why) if denial == "rate_limit" else None)
        return Ending("error", f"{cli.name} ended before it had finished, with exit code {output.exit_code}: {why}")

    def _reset_of(self, output: CliOutput, words: str) -> float | None:
        """When a rate limit ends, from the most exact source that names a time which is still to come."""
        now = time.time()
        at_gateway = output.traffic.resets_at if output.traffic else None
        in_words = resets.in_words(words, now, self.spec.environment.get("TZ"))
        return next((reset for reset in (at_gateway, output.turn.resets_at, in_words) if reset and reset > now), None)

    def _held_up(self, output: CliOutput) -> Ending | None:
        """A CLI that is quiet because it waits to try again has not stalled. Its vendor has denied it."""
        denial = output.turn.retried_denial
        if output.traffic:
            denial = (denial or "rate_limit") if output.traffic.is_rate_limited else None
        if denial is None:
            return None
        resets_at = self._reset_of(output, "") if denial == "rate_limit" else None
        return Ending(denial, "it was still waiting to try again", resets_at=resets_at)

    def _stall_watch(self) -> StallWatch | None:
        limit = settings.load().stall_seconds
        if not limit:
            return None
        return StallWatch(limit, AwakeClock().seconds, self.sandbox.processor_seconds, self.reporter.is_waiting)

    def _stalled(self, subject: str, stalls: StallWatch) -> Ending:
        task_id = self.task["id"]
        return Ending(
            "stalled",
            f"{subject} stalled: for {span(stalls.limit_seconds)} it printed nothing, changed no file and was idle. "
            f"`beespace task logs {task_id}` shows its last step, and `beespace task resume {task_id}` goes on. "
            "If it needs longer, raise stall_seconds in config.toml.",
        )

    def _follow(
        self,
        command: Command,
        hear: Callable[[bool, str], None],
        look: Callable[[], Ending | None],
        traffic: ModelTraffic | None = None,
    ) -> int:
        """Pass on each line of a command's output, and return its exit code.

        `look` is called several times a second until the command is stopped, and may give a reason to stop it.
        """
        stop: Ending | None = None
        stopped_at = 0.0
        for line in command.lines():
            if line:
                hear(*line)
                continue
            stall = None if stop else look()
            self.reporter.flush()
            self.reporter.send_diff(self.agent, self.spec.start)
            if stop and time.monotonic() - stopped_at > STOPPING_SECONDS:
                self.take_down()
                break
            if not stop and command.code is None and (stop := self._reason_to_end() or stall):
                stopped_at = time.monotonic()
                if traffic:
                    traffic.close()
                command.stop()
        if stop:
            raise CutShort(self._with_any_loss(stop))
        self.sandbox.require_within_limits()
        return command.code or 0

    def _with_any_loss(self, stop: Ending) -> Ending:
        """A remote pod is deleted after a stop, so a person must hear of work that could not leave it."""
        if not self.spec.backend.is_remote:
            return stop
        try:
            self.sandbox.require_within_limits()
        except PodLost:  # It was to go anyway.
            return stop
        except Refused as error:
            outcome = "error" if stop.outcome == "stopped" else stop.outcome
            return stop._replace(outcome=outcome, reason=f"{stop.reason} {error}".lstrip())
        return stop
