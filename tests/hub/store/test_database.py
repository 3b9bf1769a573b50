from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from beespace.errors import BeespaceError, Invalid, Refused
from beespace.hub.store import schema
from beespace.hub.store.database import REVISION, Database
from tests.support import record
from tests.support.hubs import LiveHub, Project


@pytest.fixture
def opened(database):
    store = Database(database)
    store.migrate()
    yield store
    store.close()


def test_the_migrations_make_the_schema(opened):
    with opened.reading() as db:
        context = MigrationContext.configure(
            db, opts={"include_name": lambda name, *_: not (name or "").startswith("search")}
        )
        assert compare_metadata(context, schema.metadata) == []
        assert context.get_current_revision() == REVISION


def test_a_newer_format_is_refused(opened):
    with opened.writing() as db:
        db.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(BeespaceError, match="newer Beespace"):
        opened.migrate()


@pytest.mark.parametrize("url", ["nonsense", "mysql://x/y", "sqlite://"])
def test_other_urls_are_refused(url):
    with pytest.raises(Invalid, match="postgresql://"):
        Database(url)


def test_a_constraint_backs_the_one_winner_rule(hub, project, alice, bob):
    def claim(agent):
        row = {"project_id": project.id, "issue_id": "t", "agent_id": agent.identity["workspace_id"], "created_at": 0}
        with hub.hub.database.writing() as db:
            db.execute(schema.claims.insert(), row)

    claim(alice)
    with pytest.raises(sa.exc.IntegrityError):
        claim(bob)


def test_two_hubs_on_one_database_have_one_winner_and_one_log(hub, project):
    def attempt(racer):
        try:
            return bool(racer("issue.update", ids=[f"t-{number}"], claim=True))
        except Refused:
            return False

    project.load(*(record(f"t-{number}") for number in range(5)))
    with LiveHub(hub.database_url) as second, ThreadPoolExecutor(10) as pool:
        racers = [project.agent().on(side) for side in (hub, second) * 5]
        for number in range(5):  # noqa: B007
            assert sum(pool.map(attempt, racers)) == 1
    numbers = [event["id"] for event in project.events()]
    assert numbers == list(range(1, len(numbers) + 1))


@pytest.mark.parametrize("backend", ["postgresql"], indirect=True)
def test_a_write_through_one_hub_wakes_a_stream_on_another(database):
    with LiveHub(database) as first, LiveHub(database) as second, ThreadPoolExecutor() as pool:
        project = Project(first)
        alice = project.agent("alice")
        stream = alice.on(second).connect().events(after=0)
        assert next(stream)["kind"] == "agent_joined"
        woken = pool.submit(next, stream)
        alice("reservation.take", scopes=["a"])
        assert woken.result(10)["kind"] == "reserved"  # Sooner than the heartbeat would have found it.
        stream.close()
