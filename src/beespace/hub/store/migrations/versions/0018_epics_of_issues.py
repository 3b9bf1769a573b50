"""The epic under which the Sessions Hub shows each issue."""

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"

_KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
_UNGROUPED_TYPES = ("epic", "gate", "message", "agent", "role", "rig")
_DEEPEST_NESTING = 50

_ISSUES = sa.text("SELECT id, issue_type FROM issues WHERE project_id = :project AND status <> 'tombstone'")
_PARENTS = sa.text(
    "SELECT issue_id, depends_on_id FROM dependencies WHERE project_id = :project AND type = 'parent-child' "
    "ORDER BY depends_on_id"
)
_SET_EPIC = sa.text("UPDATE issues SET epic_id = :epic WHERE project_id = :project AND id = :issue")


def upgrade() -> None:
    op.add_column("issues", sa.Column("epic_id", _KEY))
    db = op.get_bind()
    for project_id in db.scalars(sa.text("SELECT id FROM projects")).all():
        _fill(db, project_id)
    columns = ["project_id", "status", "epic_id", "priority"]
    op.create_index("issues_by_epic", "issues", [*columns, sa.literal_column("updated_at DESC"), "id"])


def _fill(db: sa.Connection, project_id: str) -> None:
    type_of = {row.id: row.issue_type for row in db.execute(_ISSUES, {"project": project_id})}
    parent_of = {row.issue_id: row.depends_on_id for row in db.execute(_PARENTS, {"project": project_id})}
    changes = [
        {"project": project_id, "issue": issue_id, "epic": _epic_of(issue_id, parent_of, type_of)}
        for issue_id, issue_type in type_of.items()
        if issue_type not in _UNGROUPED_TYPES
    ]
    if changes:
        db.execute(_SET_EPIC, changes)


def _epic_of(issue_id: str, parent_of: dict[str, str], type_of: dict[str, str]) -> str:
    ancestor = issue_id
    for _ in range(_DEEPEST_NESTING):
        if ancestor not in parent_of:
            break
        ancestor = parent_of[ancestor]
        if type_of.get(ancestor) == "epic":
            return ancestor
    return issue_id.partition(".")[0] if "." in issue_id else "uncategorized"
