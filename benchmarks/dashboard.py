"""The dashboard's pages in a large project: `python -m benchmarks.dashboard [pages|growth]`."""

import itertools
import json
import random
import statistics
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx2
import psutil
import sqlalchemy as sa

from beespace import protocol
from beespace.hub.store.database import sqlite_url
from beespace.hub.store.schema import deliveries, messages
from beespace.worker.conflicts.detectors.text import TEXT
from benchmarks.conflicts import idle
from benchmarks.subjects import processor_seconds
from tests.support import edge, record
from tests.support.hubs import LiveHub, Project, sign_in_client
from tests.support.machines import Machine

ISSUES, AGENTS, MESSAGES = 10_000, 100, 100_000
EPIC_SIZE, SENT, CONFLICTS_OF_AN_AGENT = 50, 1000, 3
PAGES = ["", "/sessions", "/sessions?q=cache", "/sessions?epic=t-0", "/sessions/t-0.49", "/agents/alice"]
PAGES += ["/conflicts", "/timeline", "/timeline?kind=escalated", "/board", "/skills", "/policy"]
GROWING_PAGES = ["/sessions", "/sessions?epic=t-0", "/sessions/t-0.49", "/sessions?q=cache"]
WORDS = ["cache", "retry", "login", "the", "export", "schema", "handle", "queue", "invoice", "search", "before"]
ROUNDS = 15


def pages():
    with serving(ISSUES, AGENTS, MESSAGES) as (machine, web, base):
        print(f"{ISSUES:,} issues, {AGENTS} agents, {MESSAGES:,} messages: median, slowest and size")
        for path in ["/", *(base + page for page in PAGES)]:
            responses = [web.get(path).raise_for_status() for _ in range(ROUNDS)]
            times = [response.elapsed.total_seconds() * 1000 for response in responses]
            figures = f"{statistics.median(times):5.0f} ms{max(times):5.0f} ms"
            print(f"  {path.replace(base, '…'):<28}{figures}{len(responses[0].content) / 1000:5.0f} KB", flush=True)
        with ExitStack() as tabs:
            for _ in range(5):
                tabs.enter_context(web.stream("GET", "/-/live")).raise_for_status()
            for label, figure in idle(machine):
                print(f"  With five live streams. {label}: {figure}")


def growth():
    """Two hubs take turns. They differ only in their number of issues, and their first pages show the same cards."""
    no_backups = "keep_backups = 0"  # A backup's time would count as a page's.
    with serving(1000, 20, SENT, no_backups) as small, serving(100_000, 20, SENT, no_backups) as large:
        print("From 1,000 issues to 100,000: the hub's processor time for a page, and the median wait for it")
        for page in GROWING_PAGES:
            rounds = [[_cost(*hub, page) for hub in (small, large)] for _ in range(ROUNDS)]
            figures = []
            for measure in (0, 1):
                before, after = (statistics.median(costs[size][measure] for costs in rounds) for size in (0, 1))
                figures.append(f"{before:5.0f} ms{after:5.0f} ms{after / before:5.1f} times")
            print(f"  {page:<22}{'  '.join(figures)}{'  (target 2)' if page == '/sessions' else ''}", flush=True)


def _cost(machine, web, base, page, times=5):
    """In milliseconds: the processor time and the wait. A process's time is counted in steps of ten of them."""
    process = psutil.Process(json.loads((machine.home / "hub.json").read_text())["pid"])
    spent = processor_seconds(process)
    waited = sum(web.get(base + page).raise_for_status().elapsed.total_seconds() for _ in range(times))
    return 1000 * (processor_seconds(process) - spent) / times, 1000 * waited / times


@contextmanager
def serving(issues, agents, message_count, settings=""):
    """Gives the machine, a client that is signed in, and the path of the project's pages."""
    with tempfile.TemporaryDirectory() as folder, Machine(Path(folder, "machine")) as machine:
        machine.configure(settings)
        code = protocol.new_token()
        with LiveHub(sqlite_url(machine.home / "hub.db")) as hub:
            project = arrange(hub, issues, agents, message_count)
            project.person("signin.link", token_hash=protocol.token_hash(protocol.for_link(code)))
        machine.at(machine.folder).run("hub", "start")
        with httpx2.Client(base_url=machine.hub()["url"], trust_env=False, follow_redirects=True, timeout=60) as web:
            yield machine, web, sign_in_client(web, f"/-/signin?code={code}&project={project.id}")


def arrange(hub, issues, agents, message_count):
    chance, project = random.Random(0), Project(hub)

    def words(count):
        return " ".join(chance.choices(WORDS, k=count))

    def task(epic, place):
        status, parent = "closed" if place < EPIC_SIZE * 0.6 else "open", [edge(f"t-{epic}", "parent-child")]
        return record(f"t-{epic}.{place}", title=words(8), description=words(80), status=status, dependencies=parent)

    for epic in range(issues // EPIC_SIZE):
        tasks = [task(epic, place) for place in range(1, EPIC_SIZE)]
        project.load(record(f"t-{epic}", title=words(5), issue_type="epic"), *tasks)
    team = [project.agent() for _ in range(agents)]
    for number, agent in enumerate(team):
        agent("issue.update", ids=[f"t-{number}.49"], claim=True)
        agent("reservation.take", scopes=[f"src/part{number}/**"])
        agent("board.post", key=f"module:part{number}", body=words(100))
    skills = [{"name": f"skill-{number}", "description": words(20), "body": words(300)} for number in range(agents)]
    project.person("skill.publish", skills=skills)
    sides = [agent.identity["workspace_id"] for agent in team]
    files = [{"path": f"src/file{number}.py", "type": "contents", "lines": [[[3, 4], [9, 9]]]} for number in range(3)]
    pairs = chance.sample(list(itertools.combinations(sides, 2)), CONFLICTS_OF_AN_AGENT * agents)
    conflicts = [{"sides": pair, "kind": "text", "description": TEXT, "files": files} for pair in pairs]
    project.machine(
        "conflict.report", repo_id=project.repo_id, base="main", conflicts=conflicts, unknown=[], squashed=[]
    )
    for number in range(SENT):
        sender, recipient = chance.sample(team, 2)
        category = "HANDOFF" if number % 100 == 0 else "INFO"
        fields = {"body": words(40), "issue": f"t-{number % agents}.49", "category": category}
        sender("mail.send", to=[recipient.identity["alias"]], **fields)
    multiply(hub, message_count)
    return project


def multiply(hub, message_count):
    """Copy the mail that was really sent, which is far quicker than sending it all."""
    with hub.hub.database.writing() as db:
        last = db.scalar(sa.select(sa.func.max(messages.c.seq)))
        for table in (messages, deliveries):
            rows = db.execute(sa.select(table)).mappings().all()
            for copy in range(1, message_count // SENT):
                db.execute(table.insert(), [{**row, "seq": row["seq"] + copy * last} for row in rows])


if __name__ == "__main__":
    for part in (pages, growth):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part()
