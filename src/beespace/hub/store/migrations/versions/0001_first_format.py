"""The first format."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "contracts",
        sa.Column("project_id", Key, nullable=False),
        sa.Column("key", Key, nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("is_latest", sa.Boolean(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("project_id", "key", "version", name=op.f("pk_contracts")),
    )
    op.create_table(
        "deliveries",
        sa.Column("agent_id", Key, nullable=False),
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("project_id", Key, nullable=False),
        sa.Column("requires_ack", sa.Boolean(), nullable=False),
        sa.Column("is_chat", sa.Boolean(), nullable=False),
        sa.Column("is_question", sa.Boolean(), nullable=False),
        sa.Column("issue_id", Key, nullable=True),
        sa.Column("wakes", sa.Boolean(), nullable=False),
        sa.Column("held_at", sa.BigInteger(), nullable=True),
        sa.Column("leased_until", sa.BigInteger(), nullable=False),
        sa.Column("previewed_at", sa.BigInteger(), nullable=True),
        sa.Column("delivered_at", sa.BigInteger(), nullable=True),
        sa.Column("read_at", sa.BigInteger(), nullable=True),
        sa.Column("acked_at", sa.BigInteger(), nullable=True),
        sa.Column("settled_at", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("agent_id", "seq", name=op.f("pk_deliveries")),
    )
    op.create_index("deliveries_by_message", "deliveries", ["project_id", "seq"], unique=False)
    op.create_index(
        "deliveries_chat",
        "deliveries",
        ["agent_id", "is_chat", "seq"],
        unique=False,
        sqlite_where=sa.text("settled_at IS NULL AND is_chat"),
        postgresql_where=sa.text("settled_at IS NULL AND is_chat"),
    )
    op.create_index(
        "deliveries_inbox",
        "deliveries",
        ["agent_id", "seq"],
        unique=False,
        sqlite_where=sa.text("settled_at IS NULL"),
        postgresql_where=sa.text("settled_at IS NULL"),
    )
    op.create_index(
        "deliveries_news",
        "deliveries",
        ["agent_id", "seq"],
        unique=False,
        sqlite_where=sa.text("delivered_at IS NULL"),
        postgresql_where=sa.text("delivered_at IS NULL"),
    )
    op.create_index(
        "deliveries_owed",
        "deliveries",
        ["project_id", "seq", "issue_id", "agent_id"],
        unique=False,
        sqlite_where=sa.text("settled_at IS NULL AND requires_ack"),
        postgresql_where=sa.text("settled_at IS NULL AND requires_ack"),
    )
    op.create_index(
        "deliveries_unread",
        "deliveries",
        ["project_id", "issue_id"],
        unique=False,
        sqlite_where=sa.text("read_at IS NULL AND issue_id IS NOT NULL"),
        postgresql_where=sa.text("read_at IS NULL AND issue_id IS NOT NULL"),
    )
    op.create_table(
        "dependencies",
        sa.Column("project_id", Key, nullable=False),
        sa.Column("issue_id", Key, nullable=False),
        sa.Column("depends_on_id", Key, nullable=False),
        sa.Column("type", Key, nullable=False),
        sa.Column("any_child", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("project_id", "issue_id", "depends_on_id", "type", name=op.f("pk_dependencies")),
    )
    op.create_index(
        "dependencies_by_target", "dependencies", ["project_id", "depends_on_id", "type", "issue_id"], unique=False
    )
    op.create_table(
        "events",
        sa.Column("project_id", Key, nullable=False),
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=True),
        sa.Column("issue_id", Key, nullable=True),
        sa.Column("payload", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("project_id", "seq", name=op.f("pk_events")),
    )
    op.create_index(
        "events_by_issue",
        "events",
        ["project_id", "issue_id", "seq"],
        unique=False,
        sqlite_where=sa.text("issue_id IS NOT NULL"),
        postgresql_where=sa.text("issue_id IS NOT NULL"),
    )
    op.create_table(
        "labels",
        sa.Column("project_id", Key, nullable=False),
        sa.Column("issue_id", Key, nullable=False),
        sa.Column("label", Key, nullable=False),
        sa.PrimaryKeyConstraint("project_id", "issue_id", "label", name=op.f("pk_labels")),
    )
    op.create_table(
        "messages",
        sa.Column("project_id", Key, nullable=False),
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("sender_kind", sa.Text(), nullable=False),
        sa.Column("sender_id", Key, nullable=True),
        sa.Column("sender", sa.Text(), nullable=False),
        sa.Column("audience", sa.Text(), nullable=False),
        sa.Column("thread", Key, nullable=True),
        sa.Column("issue_id", Key, nullable=True),
        sa.Column("category", sa.Text(), nullable=False),
        sa.Column("priority", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=True),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("requires_ack", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("project_id", "seq", name=op.f("pk_messages")),
    )
    op.create_index(
        "messages_by_issue",
        "messages",
        ["project_id", "issue_id", "seq"],
        unique=False,
        sqlite_where=sa.text("issue_id IS NOT NULL"),
        postgresql_where=sa.text("issue_id IS NOT NULL"),
    )
    op.create_index("messages_by_sender", "messages", ["sender_id", "seq"], unique=False)
    op.create_index(
        "messages_by_thread",
        "messages",
        ["project_id", "thread", "seq"],
        unique=False,
        sqlite_where=sa.text("thread IS NOT NULL"),
        postgresql_where=sa.text("thread IS NOT NULL"),
    )
    op.create_table(
        "orgs",
        sa.Column("id", Key, nullable=False),
        sa.Column("name", Key, nullable=False),
        sa.Column("is_uncoordinated", sa.Boolean(), nullable=True),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_orgs")),
        sa.UniqueConstraint("name", name=op.f("uq_orgs_name")),
    )
    op.create_table(
        "parcels",
        sa.Column("project_id", Key, nullable=False),
        sa.Column("id", Key, nullable=False),
        sa.Column("part", sa.Integer(), nullable=False),
        sa.Column("data", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("project_id", "id", "part", name=op.f("pk_parcels")),
    )
    op.create_table(
        "policies",
        sa.Column("project_id", Key, nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("invariants", sa.Text(), nullable=False),
        sa.Column("playbooks", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=True),
        sa.Column("summary", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("project_id", "version", name=op.f("pk_policies")),
    )
    op.create_table(
        "receipts",
        sa.Column("key", Key, nullable=False),
        sa.Column("request_digest", sa.Text(), nullable=False),
        sa.Column("answer", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_receipts")),
    )
    op.create_index("receipts_by_age", "receipts", ["created_at"], unique=False)
    op.create_table(
        "refused_edits",
        sa.Column("reservation_id", Key, nullable=False),
        sa.Column("agent_id", Key, nullable=False),
        sa.Column("path_digest", Key, nullable=False),
        sa.Column("project_id", Key, nullable=False),
        sa.Column("listener", sa.Text(), nullable=False),
        sa.Column("edit_digest", sa.Text(), nullable=False),
        sa.Column("is_overridden", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("reservation_id", "agent_id", "path_digest", name=op.f("pk_refused_edits")),
    )
    op.create_table(
        "task_logs",
        sa.Column("project_id", Key, nullable=False),
        sa.Column("task_id", Key, nullable=False),
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("project_id", "task_id", "seq", name=op.f("pk_task_logs")),
    )
    op.create_table(
        "waits",
        sa.Column("id", Key, nullable=False),
        sa.Column("target_id", Key, nullable=False),
        sa.Column("project_id", Key, nullable=False),
        sa.Column("agent_id", Key, nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("thread", Key, nullable=False),
        sa.Column("deadline", sa.BigInteger(), nullable=False),
        sa.Column("reply_seq", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("id", "target_id", name=op.f("pk_waits")),
    )
    op.create_index("waits_by_project", "waits", ["project_id", "deadline"], unique=False)
    op.create_index("waits_by_target", "waits", ["target_id"], unique=False)
    op.create_table(
        "people",
        sa.Column("id", Key, nullable=False),
        sa.Column("org_id", Key, nullable=False),
        sa.Column("name", Key, nullable=False),
        sa.Column("is_admin", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("removed_at", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(["org_id"], ["orgs.id"], name=op.f("fk_people_org_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_people")),
    )
    op.create_index("people_by_name", "people", ["org_id", "name"], unique=True)
    op.create_table(
        "projects",
        sa.Column("id", Key, nullable=False),
        sa.Column("org_id", Key, nullable=False),
        sa.Column("name", Key, nullable=False),
        sa.Column("last_seq", sa.BigInteger(), nullable=False),
        sa.Column("is_public", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["org_id"], ["orgs.id"], name=op.f("fk_projects_org_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_projects")),
    )
    op.create_index("projects_by_name", "projects", ["org_id", "name"], unique=True)
    op.create_table(
        "skills",
        sa.Column("org_id", Key, nullable=False),
        sa.Column("name", Key, nullable=False),
        sa.Column("description", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("updated_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["org_id"], ["orgs.id"], name=op.f("fk_skills_org_id")),
        sa.PrimaryKeyConstraint("org_id", "name", name=op.f("pk_skills")),
    )
    op.create_table(
        "invites",
        sa.Column("hash", Key, nullable=False),
        sa.Column("project_id", Key, nullable=False),
        sa.Column("is_admin", sa.Boolean(), nullable=False),
        sa.Column("person_id", Key, nullable=True),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.Column("used_at", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(["person_id"], ["people.id"], name=op.f("fk_invites_person_id")),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_invites_project_id")),
        sa.PrimaryKeyConstraint("hash", name=op.f("pk_invites")),
    )
    op.create_table(
        "machines",
        sa.Column("id", Key, nullable=False),
        sa.Column("person_id", Key, nullable=False),
        sa.Column("name", Key, nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["person_id"], ["people.id"], name=op.f("fk_machines_person_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_machines")),
    )
    op.create_table(
        "memberships",
        sa.Column("project_id", Key, nullable=False),
        sa.Column("person_id", Key, nullable=False),
        sa.ForeignKeyConstraint(["person_id"], ["people.id"], name=op.f("fk_memberships_person_id")),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_memberships_project_id")),
        sa.PrimaryKeyConstraint("project_id", "person_id", name=op.f("pk_memberships")),
    )
    op.create_table(
        "repos",
        sa.Column("id", Key, nullable=False),
        sa.Column("project_id", Key, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("origin", Key, nullable=True),
        sa.Column("root_commit", Key, nullable=True),
        sa.Column("birthplace", Key, nullable=True),
        sa.Column("issue_prefix", sa.Text(), nullable=True),
        sa.Column("uses_bd", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_repos_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_repos")),
    )
    op.create_index("repos_by_origin", "repos", ["project_id", "origin"], unique=True)
    op.create_table(
        "agents",
        sa.Column("id", Key, nullable=False),
        sa.Column("project_id", Key, nullable=False),
        sa.Column("repo_id", Key, nullable=False),
        sa.Column("machine_id", Key, nullable=False),
        sa.Column("alias", sa.Text(), nullable=False),
        sa.Column("alias_key", Key, nullable=False),
        sa.Column("display_name", sa.Text(), nullable=True),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("path", Key, nullable=False),
        sa.Column("is_default", sa.Boolean(), nullable=False),
        sa.Column("branch", sa.Text(), nullable=True),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("last_seen_at", sa.BigInteger(), nullable=False),
        sa.Column("is_busy", sa.Boolean(), nullable=False),
        sa.Column("abandons_at", sa.BigInteger(), nullable=True),
        sa.Column("task_state", sa.Text(), nullable=True),
        sa.Column("retired_at", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(["machine_id"], ["machines.id"], name=op.f("fk_agents_machine_id")),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_agents_project_id")),
        sa.ForeignKeyConstraint(["repo_id"], ["repos.id"], name=op.f("fk_agents_repo_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_agents")),
    )
    op.create_index(
        "agents_one_per_alias",
        "agents",
        ["project_id", "alias_key"],
        unique=True,
        sqlite_where=sa.text("retired_at IS NULL"),
        postgresql_where=sa.text("retired_at IS NULL"),
    )
    op.create_table(
        "checks",
        sa.Column("repo_id", Key, nullable=False),
        sa.Column("machine_id", Key, nullable=False),
        sa.Column("project_id", Key, nullable=False),
        sa.Column("answered", sa.BigInteger(), nullable=False),
        sa.Column("asked_at", sa.BigInteger(), nullable=True),
        sa.Column("report", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["repo_id"], ["repos.id"], name=op.f("fk_checks_repo_id")),
        sa.PrimaryKeyConstraint("repo_id", "machine_id", name=op.f("pk_checks")),
    )
    op.create_table(
        "conflicts",
        sa.Column("repo_id", Key, nullable=False),
        sa.Column("first", Key, nullable=False),
        sa.Column("second", Key, nullable=False),
        sa.Column("kind", Key, nullable=False),
        sa.Column("project_id", Key, nullable=False),
        sa.Column("machine_id", Key, nullable=False),
        sa.Column("files", sa.Text(), nullable=False),
        sa.Column("output", sa.Text(), nullable=True),
        sa.Column("told", sa.Text(), nullable=False),
        sa.Column("told_at", sa.BigInteger(), nullable=True),
        sa.Column("fixer", Key, nullable=True),
        sa.Column("reminders", sa.Integer(), nullable=False),
        sa.Column("escalation_id", sa.Text(), nullable=True),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["repo_id"], ["repos.id"], name=op.f("fk_conflicts_repo_id")),
        sa.PrimaryKeyConstraint("repo_id", "first", "second", "kind", name=op.f("pk_conflicts")),
    )
    op.create_table(
        "issues",
        sa.Column("project_id", Key, nullable=False),
        sa.Column("id", Key, nullable=False),
        sa.Column("repo_id", Key, nullable=False),
        sa.Column("record", sa.Text(), nullable=False),
        sa.Column("lineage", sa.Text(), nullable=False),
        sa.Column("source", Key, nullable=True),
        sa.Column("read_at", sa.BigInteger(), nullable=True),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("status", Key, nullable=False),
        sa.Column("priority", sa.Integer(), nullable=False),
        sa.Column("issue_type", Key, nullable=False),
        sa.Column("assignee", Key, nullable=True),
        sa.Column("pinned", sa.Boolean(), nullable=False),
        sa.Column("ephemeral", sa.Boolean(), nullable=False),
        sa.Column("is_template", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("updated_at", sa.BigInteger(), nullable=False),
        sa.Column("closed_at", sa.BigInteger(), nullable=True),
        sa.Column("due_at", sa.BigInteger(), nullable=True),
        sa.Column("defer_until", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(["repo_id"], ["repos.id"], name=op.f("fk_issues_repo_id")),
        sa.PrimaryKeyConstraint("project_id", "id", name=op.f("pk_issues")),
    )
    op.create_index(
        "issues_by_rank",
        "issues",
        ["project_id", "status", "priority", sa.literal_column("created_at DESC"), "id"],
        unique=False,
    )
    op.create_table(
        "relayed_comments",
        sa.Column("project_id", Key, nullable=False),
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("repo_id", Key, nullable=False),
        sa.Column("issue_id", Key, nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["repo_id"], ["repos.id"], name=op.f("fk_relayed_comments_repo_id")),
        sa.PrimaryKeyConstraint("project_id", "seq", name=op.f("pk_relayed_comments")),
    )
    op.create_table(
        "claims",
        sa.Column("project_id", Key, nullable=False),
        sa.Column("issue_id", Key, nullable=False),
        sa.Column("agent_id", Key, nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["agent_id"], ["agents.id"], name=op.f("fk_claims_agent_id")),
        sa.PrimaryKeyConstraint("project_id", "issue_id", "agent_id", name=op.f("pk_claims")),
    )
    op.create_index("claims_by_agent", "claims", ["agent_id"], unique=False)
    op.create_index(
        "claims_one_winner",
        "claims",
        ["project_id", "issue_id"],
        unique=True,
        sqlite_where=sa.text("reason IS NULL"),
        postgresql_where=sa.text("reason IS NULL"),
    )
    op.create_table(
        "contract_readers",
        sa.Column("project_id", Key, nullable=False),
        sa.Column("key", Key, nullable=False),
        sa.Column("agent_id", Key, nullable=False),
        sa.ForeignKeyConstraint(["agent_id"], ["agents.id"], name=op.f("fk_contract_readers_agent_id")),
        sa.PrimaryKeyConstraint("project_id", "key", "agent_id", name=op.f("pk_contract_readers")),
    )
    op.create_table(
        "escalations",
        sa.Column("project_id", Key, nullable=False),
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("agent_id", Key, nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("situation", sa.Text(), nullable=False),
        sa.Column("choices", sa.Text(), nullable=False),
        sa.Column("audience", sa.Text(), nullable=False),
        sa.Column("issue_id", Key, nullable=True),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("answer", sa.Text(), nullable=True),
        sa.Column("answered_by", sa.Text(), nullable=True),
        sa.Column("message_seq", sa.BigInteger(), nullable=True),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.Column("ended_at", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(["agent_id"], ["agents.id"], name=op.f("fk_escalations_agent_id")),
        sa.PrimaryKeyConstraint("project_id", "seq", name=op.f("pk_escalations")),
    )
    op.create_index("escalations_by_status", "escalations", ["project_id", "status", "seq"], unique=False)
    op.create_table(
        "landings",
        sa.Column("project_id", Key, nullable=False),
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("agent_id", Key, nullable=False),
        sa.Column("branch", sa.Text(), nullable=False),
        sa.Column("commit", sa.Text(), nullable=True),
        sa.Column("issues", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("is_persons", sa.Boolean(), nullable=False),
        sa.Column("approved_by", sa.Text(), nullable=True),
        sa.Column("changes_settings", sa.Boolean(), nullable=False),
        sa.Column("is_final", sa.Boolean(), nullable=False),
        sa.Column("renewed_at", sa.BigInteger(), nullable=True),
        sa.Column("diff", sa.Text(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("output", sa.Text(), nullable=True),
        sa.Column("message_seq", sa.BigInteger(), nullable=True),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("ended_at", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(["agent_id"], ["agents.id"], name=op.f("fk_landings_agent_id")),
        sa.PrimaryKeyConstraint("project_id", "seq", name=op.f("pk_landings")),
    )
    op.create_index("landings_by_state", "landings", ["project_id", "state"], unique=False)
    op.create_table(
        "reservations",
        sa.Column("id", Key, nullable=False),
        sa.Column("project_id", Key, nullable=False),
        sa.Column("agent_id", Key, nullable=False),
        sa.Column("space", Key, nullable=False),
        sa.Column("scope", Key, nullable=False),
        sa.Column("stem", Key, nullable=False),
        sa.Column("shared", sa.Boolean(), nullable=False),
        sa.Column("issue_id", Key, nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("ttl", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["agent_id"], ["agents.id"], name=op.f("fk_reservations_agent_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_reservations")),
    )
    op.create_index("reservations_by_agent", "reservations", ["agent_id", "scope"], unique=True)
    op.create_index("reservations_by_expiry", "reservations", ["project_id", "expires_at"], unique=False)
    op.create_index(
        "reservations_by_issue",
        "reservations",
        ["project_id", "issue_id"],
        unique=False,
        sqlite_where=sa.text("issue_id IS NOT NULL"),
        postgresql_where=sa.text("issue_id IS NOT NULL"),
    )
    op.create_index("reservations_by_stem", "reservations", ["space", "stem"], unique=False)
    op.create_table(
        "sessions",
        sa.Column("agent_id", Key, nullable=False),
        sa.Column("id", Key, nullable=False),
        sa.Column("project_id", Key, nullable=False),
        sa.Column("cli", sa.Text(), nullable=False),
        sa.Column("process", sa.Text(), nullable=True),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("needs_brief", sa.Boolean(), nullable=False),
        sa.Column("needs_warning", sa.Boolean(), nullable=False),
        sa.Column("compactions", sa.Integer(), nullable=False),
        sa.Column("subagents", sa.Integer(), nullable=False),
        sa.Column("can_wake", sa.Boolean(), nullable=False),
        sa.Column("waker", sa.Text(), nullable=True),
        sa.Column("woken_seq", sa.BigInteger(), nullable=False),
        sa.Column("updated_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["agent_id"], ["agents.id"], name=op.f("fk_sessions_agent_id")),
        sa.PrimaryKeyConstraint("agent_id", "id", name=op.f("pk_sessions")),
    )
    op.create_index("sessions_by_project", "sessions", ["project_id"], unique=False)
    op.create_table(
        "shares",
        sa.Column("agent_id", Key, nullable=False),
        sa.Column("project_id", Key, nullable=False),
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("parcel_id", Key, nullable=True),
        sa.Column("description", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["agent_id"], ["agents.id"], name=op.f("fk_shares_agent_id")),
        sa.PrimaryKeyConstraint("agent_id", name=op.f("pk_shares")),
    )
    op.create_table(
        "tasks",
        sa.Column("project_id", Key, nullable=False),
        sa.Column("id", Key, nullable=False),
        sa.Column("agent_id", Key, nullable=False),
        sa.Column("prompt", sa.Text(), nullable=False),
        sa.Column("issue_id", Key, nullable=True),
        sa.Column("pipeline", sa.Text(), nullable=True),
        sa.Column("stages", sa.Text(), nullable=False),
        sa.Column("stage", sa.Integer(), nullable=False),
        sa.Column("cli", sa.Text(), nullable=False),
        sa.Column("model", sa.Text(), nullable=True),
        sa.Column("fallback", sa.Text(), nullable=False),
        sa.Column("limited", sa.Text(), nullable=False),
        sa.Column("deadline_seconds", sa.Integer(), nullable=False),
        sa.Column("lands", sa.Boolean(), nullable=False),
        sa.Column("in_pod", sa.Boolean(), nullable=True),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("wanted", sa.Text(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("cause", sa.Text(), nullable=True),
        sa.Column("turn", sa.Integer(), nullable=False),
        sa.Column("opening", sa.Text(), nullable=False),
        sa.Column("note", sa.Text(), nullable=True),
        sa.Column("has_session", sa.Boolean(), nullable=True),
        sa.Column("wakes", sa.Integer(), nullable=False),
        sa.Column("woken_seq", sa.BigInteger(), nullable=False),
        sa.Column("last_cli", sa.Text(), nullable=True),
        sa.Column("last_words", sa.Text(), nullable=True),
        sa.Column("diff", sa.Text(), nullable=True),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("started_at", sa.BigInteger(), nullable=True),
        sa.Column("ended_at", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(["agent_id"], ["agents.id"], name=op.f("fk_tasks_agent_id")),
        sa.PrimaryKeyConstraint("project_id", "id", name=op.f("pk_tasks")),
        sa.UniqueConstraint("agent_id", name=op.f("uq_tasks_agent_id")),
    )
    op.create_table(
        "tokens",
        sa.Column("hash", Key, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("person_id", Key, nullable=False),
        sa.Column("machine_id", Key, nullable=True),
        sa.Column("agent_id", Key, nullable=True),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=True),
        sa.Column("revoked_at", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(["agent_id"], ["agents.id"], name=op.f("fk_tokens_agent_id")),
        sa.ForeignKeyConstraint(["machine_id"], ["machines.id"], name=op.f("fk_tokens_machine_id")),
        sa.ForeignKeyConstraint(["person_id"], ["people.id"], name=op.f("fk_tokens_person_id")),
        sa.PrimaryKeyConstraint("hash", name=op.f("pk_tokens")),
    )
    op.create_table(
        "touches",
        sa.Column("agent_id", Key, nullable=False),
        sa.Column("path", Key, nullable=False),
        sa.Column("project_id", Key, nullable=False),
        sa.Column("blob", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["agent_id"], ["agents.id"], name=op.f("fk_touches_agent_id")),
        sa.PrimaryKeyConstraint("agent_id", "path", name=op.f("pk_touches")),
    )
    op.create_index("touches_by_project", "touches", ["project_id"], unique=False)
