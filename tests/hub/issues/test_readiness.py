import pytest

from tests.support import edge, ids, record

LATER = "2999-01-01T00:00:00Z"


def under(issue_id, parent, **fields):
    return record(issue_id, dependencies=[edge(parent, "parent-child")], **fields)


def waiting(gate=None):
    return record("it", dependencies=[edge("p", "waits-for", metadata=gate and f'{{"gate":"{gate}"}}')])


@pytest.mark.parametrize(
    ("records", "is_ready"),
    [
        ([record("it", assignee="x", is_template=True, issue_type="epic")], True),
        ([record("it", status="in_progress")], False),
        ([record("it", pinned=True)], False),
        ([record("it", wisp=True)], False),
        ([record("it", issue_type="molecule")], False),
        ([record("it", defer_until=LATER)], False),
        ([record("it", defer_until="0001-01-01T00:00:00Z")], True),
        ([under("it", "p"), record("p", defer_until=LATER)], False),
        ([under("it", "p"), under("p", "g"), record("g", defer_until=LATER)], True),
        ([under("it", "p"), record("p", status="blocked")], True),
        ([under("it", "p"), under("p", "g"), record("g", dependencies=[edge("b")]), record("b")], False),
        ([record("it", dependencies=[edge("b", "conditional-blocks")]), record("b", status="review")], False),
        *(
            ([record("it", dependencies=[edge("b")]), record("b", status=s)], True)
            for s in ("closed", "pinned", "tombstone")
        ),
        ([record("it", dependencies=[edge("missing"), edge("external:a:b"), edge("b", "related")]), record("b")], True),
        ([waiting(), record("p")], True),
        ([waiting(), record("p"), under("a", "p"), under("b", "p", status="closed")], False),
        ([waiting("any-children"), record("p"), under("a", "p"), under("b", "p", status="closed")], True),
        ([waiting("any-children"), record("p"), under("a", "p")], False),
    ],
)
def test_what_is_ready(project, alice, records, is_ready):
    project.load(*records)
    assert ("it" in ids(alice("issue.ready"))) is is_ready


def test_order_is_priority_then_newest_as_an_instant_then_id(project, alice):
    project.load(
        record("b"),
        record("a"),
        record("B"),
        record("urgent", priority=None),
        record("new", created_at="2025-12-31T23:00:00.123456789-02:00"),
    )
    assert ids(alice("issue.ready")) == ["urgent", "new", "B", "a", "b"]


def test_ready_work_is_found_behind_much_that_is_blocked(project, alice):
    project.load(*(record(f"t-{n}", priority=0, dependencies=[edge("last")]) for n in range(700)), record("last"))
    assert ids(alice("issue.ready", limit=1)) == ["last"]
    assert [issue["blocked_by"] for issue in alice("issue.blocked")] == [["last"]] * 700
