"""The Sessions Hub works from stored epics. Here that is compared with working it all out from the records."""

import random
from collections import Counter
from contextlib import closing

import pytest
import sqlalchemy as sa

from beespace.hub.store import dumps
from beespace.hub.store.database import REVISION, Database, sqlite_url, upgrade
from beespace.hub.store.schema import issues
from beespace.protocol.views import CARD_STATES
from tests.support import edge, record

NAMES = [*(f"n{number}" for number in range(14)), *(f"n{number % 3}.{number}" for number in range(9))]
STATUSES = ["open", "open", "deferred", "closed", "closed", "blocked", "tombstone"]
TYPES = ["task", "task", "bug", "epic", "gate"]


def random_record(chance, name, day):
    parents = chance.sample([other for other in NAMES if other != name], chance.choice([0, 1, 1, 1, 2]))
    return record(
        name,
        status=chance.choice(STATUSES),
        issue_type=chance.choice(TYPES),
        priority=chance.randrange(3),
        labels=chance.choice([[], [], [], ["review"]]),
        dependencies=[edge(parent, "parent-child") for parent in parents],
        updated_at=f"2026-02-{day:02}T00:00:{chance.randrange(3):02}Z",
    )


def epic_of(name, records):
    ancestor = name
    for _ in range(50):
        edges = records[ancestor]["dependencies"] if ancestor in records else []
        ancestor = max((each["depends_on_id"] for each in edges), default=None)
        if ancestor in records and records[ancestor]["issue_type"] == "epic":
            return ancestor
    return name.partition(".")[0] if "." in name else "uncategorized"


def state_of(issue):
    by_status = {"closed": "completed", "blocked": "needs_input"}
    return by_status.get(issue["status"], "reviewing" if issue["labels"] else "deciding")


def expected(records, epic=None, state=None, with_completed=True, skip=0, most_epics=0, most_tasks=0, search=""):
    records = {name: issue for name, issue in records.items() if issue["status"] != "tombstone"}
    epics = {name: epic_of(name, records) for name, issue in records.items() if issue["issue_type"] in ("task", "bug")}
    # Every title is the issue's id, so a search for one letter of those matches all.
    matching = [records[name] for name in sorted(epics) if epic in (None, epics[name]) and search in name]
    matching.sort(key=lambda issue: epics[issue["id"]])
    matching.sort(key=lambda issue: issue["updated_at"], reverse=True)
    matching.sort(key=lambda issue: (CARD_STATES.index(state_of(issue)), issue["priority"]))
    grouped = {}
    for issue in matching:
        if state_of(issue) == state or (state is None and (with_completed or state_of(issue) != "completed")):
            grouped.setdefault(epics[issue["id"]], []).append((issue["id"], state_of(issue)))
    groups = []
    for name in list(grouped)[0 if epic else skip :][: most_epics or None]:
        statuses = [records[member]["status"] for member in epics if epics[member] == name]
        shown = grouped[name][skip if epic else 0 :][: most_tasks or None]
        groups.append((name, statuses.count("closed"), len(statuses), len(grouped[name]), shown))
    return groups, len(grouped), Counter(map(state_of, matching))


def listed(project, **filters):
    feed = project.person("feed.list", **filters)
    groups = []
    for group in feed["groups"]:
        shown = [(card["id"], card["state"]) for card in group["tasks"]]
        groups.append((group["id"], group["done"], group["total"], group["matching"], shown))
    return groups, feed["group_count"], +Counter(feed["counts"])


def random_history(project, seed):
    """Import a few issues at a time, in any order and with any parents. Gives all the records after each import."""
    chance = random.Random(seed)
    records = {}
    for day in range(1, 9):
        changed = {name: random_record(chance, name, day) for name in chance.sample(NAMES, chance.choice([1, 4, 12]))}
        project.load(*changed.values())
        records |= changed
        yield records


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_pages_follow_every_change_of_parent_type_and_status(project, seed):
    for records in random_history(project, seed):
        assert listed(project) == expected(records)
    for filters in (
        {"with_completed": False, "skip": 1, "most_epics": 2, "most_tasks": 2},
        {"epic": "uncategorized", "skip": 1, "most_tasks": 2},
        {"state": "deciding", "most_tasks": 1},
        {"state": "completed"},
        {"search": ".", "most_tasks": 2},
    ):
        assert listed(project, **filters) == expected(records, **filters), filters


def test_an_id_or_a_status_may_hold_what_sql_gives_a_meaning(project):
    odd = "it's\\'%(epic)s?:a--"
    project.load(record(odd, labels=["review"]), record("other", status=odd))
    shown = [(odd, "reviewing"), ("other", "deciding")]
    assert listed(project) == ([("uncategorized", 0, 2, 2, shown)], 1, {"reviewing": 1, "deciding": 1})


@pytest.mark.slow
def test_an_upgrade_gives_each_issue_the_epic_that_the_hub_would_have_stored(hub, project, tmp_path):
    list(random_history(project, 2))
    query = sa.select(issues.c.id, issues.c.epic_id).filter_by(project_id=project.id)
    with hub.hub.database.reading() as db, (tmp_path / "dump").open("wb") as dump:
        stored = dict(db.execute(query).all())
        dumps.write(db, dump, project.id)
    with (
        closing(Database(sqlite_url(tmp_path / "old.db"))) as old,
        old.altering() as db,
        (tmp_path / "dump").open("rb") as dump,
        dumps.reading(dump, ["projects", "repos", "issues", "dependencies"]) as (_, rows),
    ):
        upgrade(db, "0017")
        db.exec_driver_sql("PRAGMA defer_foreign_keys = ON")  # The org is left out, and so is the commit.
        for name, batch in rows:
            db.execute(sa.Table(name, sa.MetaData(), autoload_with=db).insert(), batch)
        upgrade(db, REVISION)
        assert dict(db.execute(query).all()) == stored
        db.rollback()
    assert len(set(stored.values())) > 3
