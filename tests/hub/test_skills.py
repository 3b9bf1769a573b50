import pytest

from beespace.errors import Forbidden, NotFound
from tests.support.hubs import Project

SKILLS = [
    {"name": "db-migrations", "description": "Writing a schema migration", "body": "Never edit a released one."},
    {"name": "releasing", "description": "Cutting a release", "body": "Run the migrations, then tag. See docs/tags.md"},
    {"name": "reviews", "description": "Reviewing a branch", "body": "Read the tests first."},
]


@pytest.fixture(autouse=True)
def _published(project):
    project.person("skill.publish", skills=SKILLS)


def found(client, query):
    return [skill["name"] for skill in client("skill.search", query=query)]


def test_search_is_ranked_and_knows_word_endings(alice):
    assert found(alice, "how do I migrate the schema?") == ["db-migrations", "releasing"]
    assert found(alice, "tagging") == ["releasing"]
    assert found(alice, "") == ["db-migrations", "releasing", "reviews"]


@pytest.mark.parametrize("query", ['"', "NEAR(a b) *", "a & !b:*", "'; drop table skills; --", "-", "or"])
def test_nothing_typed_is_query_syntax(alice, query):
    assert found(alice, query) == []


def test_replacing_and_removing_keep_the_index_true(project, alice):
    project.person("skill.publish", skills=[SKILLS[2] | {"body": "Be kind."}])
    assert (found(alice, "tests"), found(alice, "kind")) == ([], ["reviews"])
    project.person("skill.remove", name="reviews")
    assert found(alice, "kind") == []


def test_agents_read_and_other_orgs_do_not(hub, alice):
    assert alice("skill.get", name="reviews")["body"] == "Read the tests first."
    with pytest.raises(Forbidden):
        alice("skill.publish", skills=SKILLS)
    stranger = Project(hub).agent()
    assert found(stranger, "migration") == []
    with pytest.raises(NotFound):
        stranger("skill.get", name="reviews")
