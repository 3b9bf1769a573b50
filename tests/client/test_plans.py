"""Reading a plan's Markdown."""

import re

import pytest

from beespace.client.plans import entries
from tests.support import ROOT
from tests.support.refusals import refusal

LIST, HEADINGS = re.findall(r"```markdown\n(.*?)```", (ROOT / "docs/issues.md").read_text(), re.S)


def shape(text, **options):
    """For each title, its edges as `type:title`."""
    plan = entries.read(text, **options)
    titles = {index: entry["title"] for index, entry in enumerate(plan)}
    return {
        entry["title"]: [f"{link['type']}:{titles.get(link['target'], link['target'])}" for link in entry["links"]]
        for entry in plan
    }


def without_lines(text):
    return [
        {**entry, "line": 0, "links": [{**link, "line": 0} for link in entry["links"]]} for entry in entries.read(text)
    ]


def test_the_documented_list():
    assert shape(LIST) == {
        "Checkout": [],
        "Add the cart model": ["parent-child:Checkout"],
        "Add tax": ["parent-child:Checkout", "blocks:Add the cart model"],
        "Payment page": ["parent-child:Checkout", "blocks:Add tax", "blocks:shop-x7k"],
        "Card form": ["parent-child:Payment page"],
        "Receipt": ["parent-child:Payment page", "blocks:Card form"],
    }
    epic, _, tax, page, *_ = entries.read(LIST)
    assert (epic["issue_type"], epic["description"]) == ("epic", "Let people pay for their cart.")
    assert (tax["line"], tax["priority"], tax["description"]) == (5, 1, "Rates come from `rates.csv`.")
    assert (tax["issue_type"], page["issue_type"]) == ("task", "epic")


def test_the_documented_headings():
    edges = ["parent-child:Checkout", "blocks:Add the cart model", "discovered-from:shop-x7k"]
    assert shape(HEADINGS)["Add tax"] == edges


def test_every_section_of_bds_format_is_read_and_no_text_is_lost():
    (entry,) = entries.read(
        "## Fix it\nSee [this].\n\n[this]: https://example.com\n\n```sh\n## no issue\n```\n- no issue\n"
        "### Priority\nP0\n---\n### TYPE\nBug\n### Design\nPlain\n### Acceptance Criteria\n- one\n- two\n"
        "### Assignee\nbob\n### Labels\nb, a c\n### Deps\nt-1 blocks:t-2\nexternal:other:thing\n### Risks\nNone\n"
    )
    assert [link["target"] for link in entry.pop("links")] == ["t-1", "t-2", "external:other:thing"]
    assert entry == {
        "line": 1,
        "title": "Fix it",
        "description": "See [this].\n\n[this]: https://example.com\n\n```sh\n## no issue\n```\n- no issue\n\n"
        "### Risks\nNone",
        "priority": 0,
        "issue_type": "bug",
        "design": "Plain",
        "acceptance_criteria": "- one\n- two",
        "assignee": "bob",
        "labels": ["a", "b", "c"],
        "is_done": False,
    }


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", "  \n"),
        lambda text: text.replace("\n   ", "\n\t"),
        lambda text: text.replace("\n   ", "\n  "),
        lambda text: text.replace("\n", "\n\n"),
        lambda text: text.replace("- ", "•\xa0").replace("# ", "#\xa0").replace(": ", ":\xa0"),
        lambda text: "---\ntitle: x\n---\n" + text,
        lambda text: "    " + text.replace("\n", "\n    "),
        lambda text: text.replace("Priority:", "- **Priority:**"),
    ],
)
@pytest.mark.parametrize("text", [LIST, HEADINGS], ids=["list", "headings"])
def test_a_file_as_people_save_it_reads_like_a_clean_one(text, saved):
    assert without_lines(saved(text)) == without_lines(text)


@pytest.mark.parametrize(
    "written", ["1, 2", "#1 #2", "1 and 2", "`tax, fees`; CART.", "\n  - Tax, fees\n  - Cart", "Tax, fees, and Cart"]
)
def test_ways_to_write_two_references(written):
    assert shape(f"- Tax, fees\n- Cart\n- Pay\n  Depends on: {written}")["Pay"] == ["blocks:Tax, fees", "blocks:Cart"]


def test_items_with_checkboxes_bold_titles_and_criteria():
    done, todo, design = entries.read(
        "- [x] **Cart**: holds items\n- [ ] Tax\n  - Acceptance:\n    - adds up\n  - Deps: none\n- Design: the page"
    )
    assert (done["title"], done["description"], done["is_done"]) == ("Cart", "holds items", True)
    assert (todo["acceptance_criteria"], todo["is_done"], todo["links"]) == ("- adds up", False, [])
    assert design["title"] == "Design: the page"


def test_only_the_list_under_a_heading_of_tasks_holds_issues():
    epic, *children = entries.read("# E\n## Goals\n- speed\n## Tasks\n- a\n### Later\n- b\n## Risks\n- time")
    assert [child["title"] for child in children] == ["a", "b"]
    assert epic["description"] == "## Goals\n- speed\n\n### Later\n\n## Risks\n- time"


def test_where_the_epic_comes_from():
    assert shape("- a\n- b") == {"a": [], "b": []}
    assert shape("# E\n- a", title="Mine") == {"Mine": [], "a": ["parent-child:Mine"]}
    assert shape("## E\n### Type\nepic\n## a") == {"E": [], "a": ["parent-child:E"]}
    assert shape("## a\nParent: E\n## E") == {"a": ["parent-child:E"], "E": []}


@pytest.mark.parametrize(
    ("text", "code", "line"),
    [
        ("- a\n- b (after c)", "unknown_reference", 2),
        ("## a\n\n### Dependencies\n\n- t-1\n- 7", "unknown_reference", 6),
        ("- a\n- a\n- b (after a)", "ambiguous", 3),
        ("- a\n  Priority: high", "bad_plan", 2),
        ("- a\n  Type: bug\n  Type: task", "bad_plan", 3),
        ("# E\n- a\n# F\n- b", "bad_plan", 3),
        ("Priority: 1\n\n- a", "bad_plan", 1),
        ("## a\n```\n## b", "bad_plan", 2),
        ("## a\n<!--\n## b", "bad_plan", 2),
        ("- a\n- b\0", "bad_plan", 2),
        ("- a\n- " + "é" * 251, "bad_plan", 2),
        ("# Only words\nand no list", "empty_plan", None),
        ("- a\n" * 501, "too_large", None),
        ("a" * 500_001, "too_large", None),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_bad_plan_is_refused_with_its_line(text, code, line):
    with refusal(code, line=line):
        entries.read(text)
