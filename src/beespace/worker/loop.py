"""The worker's round: look at each of this machine's workspaces, and tell the hub what changed."""

import logging
import os
import threading
import time
from collections.abc import Callable
from functools import cache, partial

from beespace import git, home, trackers
from beespace.beads import database, following
from beespace.client import credentials, shells, teams
from beespace.client.credentials import Agent
from beespace.protocol import events
from beespace.protocol.agents import AgentReport
from beespace.worker import heap
from beespace.worker.backlog.offering import Offers
from beespace.worker.bd_follower import BdFollower
from beespace.worker.listener import Listener
from beespace.worker.recurring_job import RecurringJob
from beespace.worker.tasks import scrubbing
from beespace.worker.tasks.supervisor import Supervisor
from beespace.worker.worktrees.finder import WorktreeFinder

log = logging.getLogger(__name__)

ROUND_SECONDS = 1
_SHORTEST_SLEEP_SECONDS = 5


class Worker:
    def __init__(self, url: str, on_orphaned: Callable[[], None]) -> None:
        self._url = url
        self._on_orphaned = on_orphaned
        self._stopping = threading.Event()
        self._agents: list[Agent] = []
        self._agents_changed_at: object = None
        # For each agent, the few paths that any change leaves a trace on, and how they last looked.
        self._traces: dict[str, tuple[list[str], list[tuple[int, int] | None] | None]] = {}
        self._faults: dict[str, str] = {}
        self._listeners: dict[str, Listener] = {}
        # Before any request is served, so that no stored shell takes the place of a newer one.
        self._attempt("the last process's shells", shells.forget_names)
        self._attempt("the tasks' stored keys", scrubbing.scrub)
        self._attempt("bd's stored keys", database.scrub)
        self._bd = BdFollower(url, self._stopping)
        # A shell's arrival is what ends the pause between two rounds.
        self._finder = WorktreeFinder(url, self._stopping, on_change=shells.arrival.set)
        self._offers = Offers(self._stopping)
        self._supervisor = Supervisor(url, self._offers)
        self._tasks = RecurringJob(
            "run the tasks", lambda: self._supervisor.reconcile(list(self._listeners)), self._stopping, is_urgent=True
        )

    def run(self) -> None:
        threading.Thread(target=self._bd.run, name="bd", daemon=True).start()
        threading.Thread(target=self._finder.run, name="worktrees", daemon=True).start()
        lead = _clock_lead()
        sweeper = heap.Sweeper()
        while not self._stopping.is_set():
            if not home.path("hub.json").exists():
                self._on_orphaned()
                return
            has_new_shell = shells.arrival.is_set()
            if has_new_shell:
                shells.arrival.clear()
            self._attempt("the list of agents", self._reload)
            if has_new_shell:
                self._tasks.due.set()
            slept = round(_clock_lead() - lead)
            lead = _clock_lead()
            has_slept = slept > _SHORTEST_SLEEP_SECONDS
            # To a run, a machine that has slept is away until it offers again.
            if has_slept or self._offers.is_due():
                self._tasks.due.set()
            for project_id, listener in self._listeners.items():
                self._attempt(project_id, partial(listener.report_sessions, slept if has_slept else 0))
            for agent in self._with_new_traces():
                with shells.acting_in(agent.repo_id):
                    self._attempt(agent.path, partial(self._look_at, agent))
            sweeper.sweep(time.monotonic())
            # A command hands over its shell before it asks for work, perhaps in a project not yet followed.
            shells.arrival.wait(ROUND_SECONDS)

    def stop(self) -> None:
        self._stopping.set()
        self._bd.end_bd()
        for listener in list(self._listeners.values()):
            listener.end()

    def _hear(self, project_id: str, event: events.Payload | None) -> None:
        if event is not None and not isinstance(event, events.TaskOutput):
            self._bd.note_activity(project_id, event)
        has_tasks = any(agent.task_id for agent in self._agents)
        may_wake_a_task = has_tasks and isinstance(event, events.ChatSent | events.MailSent)
        if event is None or isinstance(event, events.RunChanged):
            self._supervisor.note_change_of_run(project_id)
        calls_for_offer = event is None or self._offers.hear(project_id, event)
        if calls_for_offer or may_wake_a_task or isinstance(event, events.TaskChanged | events.TaskStopping):
            self._supervisor.note_news(project_id)
            self._tasks.due.set()

    def _attempt(self, subject: str, work: Callable[[], None]) -> None:
        """One broken workspace holds up no other, and fills no log."""
        try:
            work()
            self._faults.pop(subject, None)
        except Exception as error:
            if self._faults.get(subject) != str(error):
                log.exception("Cannot follow %s", subject)
            self._faults[subject] = str(error)

    def _reload(self) -> None:
        folder = credentials.agents_folder()
        changed_at = [_trace(str(folder)), _trace(str(teams.file()))]
        if changed_at != self._agents_changed_at:
            earlier_paths = {agent.path for agent in self._agents}
            self._agents = credentials.load_all()
            for path in earlier_paths - {agent.path for agent in self._agents}:
                self._faults.pop(path, None)
            self._agents_changed_at = changed_at
            self._finder.serve(self._agents)
            self._traces = {agent.id: self._traces[agent.id] for agent in self._agents if agent.id in self._traces}
            wanted = {agent.project_id for agent in self._agents}
            for project_id, listener in list(self._listeners.items()):
                # After a new invite a team's tokens are new.
                team = teams.of(project_id)
                if project_id not in wanted or (team and team.tokens) != (listener.team and listener.team.tokens):
                    self._listeners.pop(project_id).end()
            for project_id in wanted:
                if project_id not in self._listeners:
                    self._listeners[project_id] = Listener(project_id, self._url, self._hear, self._finder.catch_up)
                self._listeners[project_id].serve([agent for agent in self._agents if agent.project_id == project_id])
            self._tasks.due.set()

    def _with_new_traces(self) -> list[Agent]:
        """The agents, apart from tasks', in whose workspaces something may have changed."""
        trace_once = cache(_trace)  # Workspaces have most of their paths in common.
        changed = []
        for agent in self._agents:
            traces, seen = self._traces.get(agent.id, ([], None))
            if not agent.task_id and list(map(trace_once, traces)) != seen:
                changed.append(agent)
        return changed

    def _look_at(self, agent: Agent) -> None:
        _, seen = self._traces.get(agent.id, ([], None))
        heads = (f"{agent.git_dir}/HEAD", f"{agent.git_dir}/reftable/tables.list")
        beads = following.paths_to_watch(agent)
        traces = list(dict.fromkeys([*heads, *map(str, beads)]))
        now = list(map(_trace, traces))
        if now[0] and (seen is None or now[:2] != seen[:2]):
            hub = credentials.as_machine(agent.project_id, self._url)
            hub.call(AgentReport(agent_id=agent.id, branch=git.branch(agent.root)))
        if not agent.is_found:  # Its branch may be an old one, or a stranger's. A command there reads its issues.
            trackers.choose(agent).follow(lambda: credentials.as_machine(agent.project_id, self._url))
        self._traces[agent.id] = traces, now


def _trace(path: str) -> tuple[int, int] | None:
    """What any change to a file alters: its time of change and its size."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ctime_ns, status.st_size


def _clock_lead() -> float:
    """How far the wall clock is ahead of the monotonic one, which stands still while the machine sleeps."""
    return time.time() - time.monotonic()
