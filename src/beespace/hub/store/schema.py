"""The tables. A change here needs a migration; a test holds the two together."""

from typing import TypeVar

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    text,
)
from sqlalchemy.types import TypeEngine

T = TypeVar("T")

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
    }
)

# Compared byte by byte on both databases, so that order and prefix ranges agree.
Key = Text().with_variant(Text(collation="C"), "postgresql")
Time = BigInteger


def _key(name: str) -> Column[str]:
    return Column(name, Key, primary_key=True)


def _link(
    name: str, table: str, *, nullable: bool = False, primary_key: bool = False, unique: bool = False
) -> Column[str]:
    return Column(name, Key, ForeignKey(f"{table}.id"), nullable=nullable, primary_key=primary_key, unique=unique)


def _required(name: str, kind: TypeEngine[T] | type[TypeEngine[T]]) -> Column[T]:
    return Column(name, kind, nullable=False)


def _partial(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    """The migrations make it on both databases. To name PostgreSQL here would load its dialect, which takes 3 MB."""
    return Index(name, *columns, unique=unique, sqlite_where=text(where))


orgs = Table(
    "orgs",
    metadata,
    _key("id"),
    Column("name", Key, nullable=False, unique=True),
    # If so, its tasks get neither the hive tools nor the hooks.
    Column("is_uncoordinated", Boolean),
    _required("created_at", Time),
)

people = Table(
    "people",
    metadata,
    _key("id"),
    _link("org_id", "orgs"),
    _required("name", Key),
    _required("is_admin", Boolean),
    _required("created_at", Time),
    Column("removed_at", Time),
    Index("people_by_name", "org_id", "name", unique=True),
)

machines = Table(
    "machines",
    metadata,
    _key("id"),
    _link("person_id", "people"),
    _required("name", Key),
    _required("created_at", Time),
)

projects = Table(
    "projects",
    metadata,
    _key("id"),
    _link("org_id", "orgs"),
    _required("name", Key),
    _required("last_seq", BigInteger),
    _required("is_public", Boolean),
    _required("created_at", Time),
    Index("projects_by_name", "org_id", "name", unique=True),
)

# An admin reaches every project of the org without a membership.
memberships = Table(
    "memberships",
    metadata,
    _link("project_id", "projects", primary_key=True),
    _link("person_id", "people", primary_key=True),
)

invites = Table(
    "invites",
    metadata,
    _key("hash"),
    _link("project_id", "projects"),
    _required("is_admin", Boolean),
    # Whom it is for, if it adds a machine of theirs. Once it is used, who used it.
    _link("person_id", "people", nullable=True),
    _required("created_at", Time),
    _required("expires_at", Time),
    Column("used_at", Time),
)

repos = Table(
    "repos",
    metadata,
    _key("id"),
    _link("project_id", "projects"),
    _required("name", Text),
    Column("origin", Key),
    Column("root_commit", Key),
    # Tells a repository apart until it has a commit or an origin.
    Column("birthplace", Key),
    Column("issue_prefix", Text),
    # If so, bd has the truth about its issues, and the hub a mirror.
    _required("uses_bd", Boolean),
    _required("created_at", Time),
    Index("repos_by_origin", "project_id", "origin", unique=True),
)

# What each machine last said of its git's settings for a repo.
repo_reports = Table(
    "repo_reports",
    metadata,
    _link("repo_id", "repos", primary_key=True),
    _key("machine_id"),
    _required("project_id", Key),
    _required("ignores_case", Boolean),
)

agents = Table(
    "agents",
    metadata,
    _key("id"),
    _link("project_id", "projects"),
    _link("repo_id", "repos"),
    _link("machine_id", "machines"),
    _required("alias", Text),
    _required("alias_key", Key),
    Column("display_name", Text),
    _required("role", Text),
    _required("path", Key),
    _required("is_default", Boolean),
    Column("branch", Text),
    _required("created_at", Time),
    _required("last_seen_at", Time),
    # Whether one of its sessions, with a process that is watched, is in the middle of a turn.
    _required("is_busy", Boolean),
    # When the grace ends that began as its last session ended. Any sign of life clears it.
    Column("abandons_at", Time),
    # For a task's agent: the task's state, or `rate_limited`.
    Column("task_state", Text),
    Column("retired_at", Time),
    # The person who cancelled a landing of this agent's, until a person asks for one or approves one.
    Column("vetoed_by", Text),
    _partial("agents_one_per_alias", "project_id", "alias_key", where="retired_at IS NULL", unique=True),
)

tokens = Table(
    "tokens",
    metadata,
    _key("hash"),
    _required("kind", Text),
    _link("person_id", "people"),
    _link("machine_id", "machines", nullable=True),
    _link("agent_id", "agents", nullable=True),
    _required("created_at", Time),
    # Set for a sign-in link and for a browser.
    Column("expires_at", Time),
    Column("revoked_at", Time),
)

events = Table(
    "events",
    metadata,
    _key("project_id"),
    Column("seq", BigInteger, primary_key=True),
    _required("kind", Text),
    Column("actor", Text),
    Column("issue_id", Key),
    _required("payload", Text),
    _required("created_at", Time),
    _partial("events_by_issue", "project_id", "issue_id", "seq", where="issue_id IS NOT NULL"),
)

receipts = Table(
    "receipts",
    metadata,
    _key("key"),
    _required("request_digest", Text),
    _required("answer", Text),
    _required("created_at", Time),
    Index("receipts_by_age", "created_at"),
)

# `record` is the whole beads record. The other columns, `dependencies` and `labels` are derived from it, for queries.
issues = Table(
    "issues",
    metadata,
    _key("project_id"),
    _key("id"),
    _link("repo_id", "repos"),
    _required("record", Text),
    _required("lineage", Text),
    # For a mirrored issue: which bd database it was read from, and when by that machine's clock.
    Column("source", Key),
    Column("read_at", Time),
    _required("title", Text),
    _required("status", Key),
    _required("priority", Integer),
    _required("issue_type", Key),
    Column("assignee", Key),  # In lower case.
    _required("pinned", Boolean),
    _required("ephemeral", Boolean),
    _required("is_template", Boolean),
    _required("created_at", Time),
    _required("updated_at", Time),
    Column("closed_at", Time),
    Column("due_at", Time),
    Column("defer_until", Time),
    # The agent that closed it. This is no part of the record.
    Column("closer_id", Key),
    # The group that the Sessions Hub shows it in, as `issues/epics.py` works that out. None if it is in none.
    Column("epic_id", Key),
)
Index(
    "issues_by_rank", issues.c.project_id, issues.c.status, issues.c.priority, issues.c.created_at.desc(), issues.c.id
)
Index(
    "issues_by_epic",
    *issues.c["project_id", "status", "epic_id", "priority"],
    issues.c.updated_at.desc(),
    issues.c.id,
)

dependencies = Table(
    "dependencies",
    metadata,
    _key("project_id"),
    _key("issue_id"),
    _key("depends_on_id"),
    _key("type"),
    _required("any_child", Boolean),
    Index("dependencies_by_target", "project_id", "depends_on_id", "type", "issue_id"),
)

labels = Table(
    "labels",
    metadata,
    _key("project_id"),
    _key("issue_id"),
    _key("label"),
)

claims = Table(
    "claims",
    metadata,
    _key("project_id"),
    _key("issue_id"),
    _link("agent_id", "agents", primary_key=True),
    # Set on a shared claim: why its agent jumped in.
    Column("reason", Text),
    _required("created_at", Time),
    _partial("claims_one_winner", "project_id", "issue_id", where="reason IS NULL", unique=True),
    Index("claims_by_agent", "agent_id"),
)

reservations = Table(
    "reservations",
    metadata,
    _key("id"),
    _required("project_id", Key),
    _link("agent_id", "agents"),
    # The repo's id for files, the project's for named resources.
    _required("space", Key),
    _required("scope", Key),
    # With its case folded in every repo, so that the index still serves when a repo comes to ignore case.
    _required("stem", Key),
    _required("shared", Boolean),
    Column("issue_id", Key),
    Column("reason", Text),
    _required("ttl", BigInteger),
    _required("created_at", Time),
    _required("expires_at", Time),
    Index("reservations_by_agent", "agent_id", "scope", unique=True),
    Index("reservations_by_stem", "space", "stem"),
    Index("reservations_by_expiry", "project_id", "expires_at"),
    _partial("reservations_by_issue", "project_id", "issue_id", where="issue_id IS NOT NULL"),
)

# A message's `seq` is that of the event that announced it.
messages = Table(
    "messages",
    metadata,
    _key("project_id"),
    Column("seq", BigInteger, primary_key=True),
    _required("kind", Text),
    _required("sender_kind", Text),
    Column("sender_id", Key),
    _required("sender", Text),
    _required("audience", Text),
    Column("thread", Key),
    Column("issue_id", Key),
    _required("category", Text),
    _required("priority", Text),
    Column("subject", Text),
    _required("body", Text),
    _required("requires_ack", Boolean),
    _required("created_at", Time),
    _partial("messages_by_thread", "project_id", "thread", "seq", where="thread IS NOT NULL"),
    _partial("messages_by_issue", "project_id", "issue_id", "seq", where="issue_id IS NOT NULL"),
    Index("messages_by_sender", "sender_id", "seq"),
)

deliveries = Table(
    "deliveries",
    metadata,
    _key("agent_id"),
    Column("seq", BigInteger, primary_key=True),
    _required("project_id", Key),
    _required("requires_ack", Boolean),
    _required("is_chat", Boolean),
    _required("is_question", Boolean),
    Column("issue_id", Key),
    # Only what someone waits on is worth a turn: a question, its answer, a person's word or a failed landing.
    _required("wakes", Boolean),
    # When it kept its agent from stopping, which it does once.
    Column("held_at", Time),
    # Until then, some command is about to show the message.
    _required("leased_until", Time),
    Column("previewed_at", Time),
    Column("delivered_at", Time),
    Column("read_at", Time),
    Column("acked_at", Time),
    # Set once it is read and, where that is asked for, acknowledged or answered.
    Column("settled_at", Time),
    # When a notice stopped being true. One that had not been shown by then is withdrawn, and counts as settled.
    Column("outdated_at", Time),
    Column("withdrawn_at", Time),
    _partial("deliveries_news", "agent_id", "seq", where="delivered_at IS NULL"),
    _partial("deliveries_inbox", "agent_id", "seq", where="settled_at IS NULL"),
    _partial(
        "deliveries_owed", "project_id", "seq", "issue_id", "agent_id", where="settled_at IS NULL AND requires_ack"
    ),
    # With `is_chat` as a column too, SQLite prefers it to the inbox's.
    _partial("deliveries_chat", "agent_id", "is_chat", "seq", where="settled_at IS NULL AND is_chat"),
    _partial("deliveries_unread", "project_id", "issue_id", where="read_at IS NULL AND issue_id IS NOT NULL"),
    Index("deliveries_by_message", "project_id", "seq"),
)

# An agent's mail to a person.
person_deliveries = Table(
    "person_deliveries",
    metadata,
    _key("project_id"),
    Column("seq", BigInteger, primary_key=True),
    _key("person_id"),
    Column("read_at", Time),
)

# The facts that each delivery of a notice rests on, for as long as it could be taken for the present state.
notice_grounds = Table(
    "notice_grounds",
    metadata,
    _key("project_id"),
    _key("ground"),
    _key("agent_id"),
    Column("seq", BigInteger, primary_key=True),
    # For a notice that lists things: the place of one in the list, and the text around the list.
    Column("place", Integer, primary_key=True),
    _required("facts", Text),
    Column("wording", Text),
    Index("notice_grounds_by_delivery", "agent_id", "seq"),
)

# One row for each agent that a wait is for.
waits = Table(
    "waits",
    metadata,
    _key("id"),
    _key("target_id"),
    _required("project_id", Key),
    _required("agent_id", Key),
    _required("created_at", Time),
    _required("thread", Key),
    _required("deadline", Time),
    Column("reply_seq", BigInteger),
    Index("waits_by_target", "target_id"),
    Index("waits_by_project", "project_id", "deadline"),
)

policies = Table(
    "policies",
    metadata,
    _key("project_id"),
    Column("version", Integer, primary_key=True),
    _required("invariants", Text),
    _required("playbooks", Text),
    Column("author", Text),
    _required("summary", Text),
    _required("created_at", Time),
)

escalations = Table(
    "escalations",
    metadata,
    _key("project_id"),
    Column("seq", BigInteger, primary_key=True),
    _link("agent_id", "agents"),
    _required("subject", Text),
    _required("situation", Text),
    _required("choices", Text),
    # The agents that get its answer.
    _required("audience", Text),
    Column("issue_id", Key),
    _required("status", Text),
    Column("answer", Text),
    Column("answered_by", Text),
    # The message that told its agent how it ended.
    Column("message_seq", BigInteger),
    _required("created_at", Time),
    _required("expires_at", Time),
    Column("ended_at", Time),
    # Until then, a command of its agent's is blocked on the answer.
    Column("awaited_until", Time),
    Index("escalations_by_status", "project_id", "status", "seq"),
)


# A run of an agent CLI, as its hooks report it. The row goes when it ends.
sessions = Table(
    "sessions",
    metadata,
    _link("agent_id", "agents", primary_key=True),
    _key("id"),
    _required("project_id", Key),
    _required("cli", Text),
    # Opaque here. The worker knows by it whether the process lives.
    Column("process", Text),
    _required("state", Text),
    _required("needs_brief", Boolean),
    _required("needs_warning", Boolean),
    _required("compactions", Integer),
    _required("subagents", Integer),
    _required("can_wake", Boolean),
    Column("waker", Text),
    _required("woken_seq", BigInteger),
    _required("updated_at", Time),
    Index("sessions_by_project", "project_id"),
)

refused_edits = Table(
    "refused_edits",
    metadata,
    _key("reservation_id"),
    _key("agent_id"),
    _key("path_digest"),
    _required("project_id", Key),
    # The context that was told: a new session or a subagent has not been.
    _required("listener", Text),
    _required("edit_digest", Text),
    _required("is_overridden", Boolean),
    _required("created_at", Time),
)

contracts = Table(
    "contracts",
    metadata,
    _key("project_id"),
    _key("key"),
    Column("version", Integer, primary_key=True),
    _required("is_latest", Boolean),
    # Empty once it is removed.
    _required("body", Text),
    _required("author", Text),
    _required("created_at", Time),
)

contract_readers = Table(
    "contract_readers",
    metadata,
    _key("project_id"),
    _key("key"),
    _link("agent_id", "agents", primary_key=True),
)

# Each database searches it with its own engine: see `search.py`.
skills = Table(
    "skills",
    metadata,
    _link("org_id", "orgs", primary_key=True),
    _key("name"),
    _required("description", Text),
    _required("body", Text),
    _required("author", Text),
    _required("updated_at", Time),
)

# Every version of a skill, the one in `skills` included.
skill_versions = Table(
    "skill_versions",
    metadata,
    _link("org_id", "orgs", primary_key=True),
    _key("name"),
    Column("version", Integer, primary_key=True),
    _required("description", Text),
    # Empty for a removal.
    _required("body", Text),
    _required("author", Text),
    _required("created_at", Time),
)


touches = Table(
    "touches",
    metadata,
    _link("agent_id", "agents", primary_key=True),
    _key("path"),
    _required("project_id", Key),
    _required("blob", Text),
    # When the agent first changed the file, and when last.
    _required("created_at", Time),
    _required("changed_at", Time),
    Index("touches_by_project", "project_id"),
)

conflicts = Table(
    "conflicts",
    metadata,
    _link("repo_id", "repos", primary_key=True),
    _key("first"),
    _key("second"),
    _key("kind"),
    _required("project_id", Key),
    # The one that reported it last.
    _required("machine_id", Key),
    # How to tell of it and show it, as its detector says.
    _required("description", Text),
    _required("files", Text),
    # The end of what a program printed about it.
    Column("output", Text),
    _required("is_muted", Boolean),
    # The paths that its sides have heard of, and since when.
    _required("told", Text),
    Column("told_at", Time),
    Column("fixer", Key),
    _required("reminders", Integer),
    Column("escalation_id", Text),
    _required("created_at", Time),
)

# Each machine's last report of a repo: what it found besides conflicts, and the last request that it answered.
checks = Table(
    "checks",
    metadata,
    _link("repo_id", "repos", primary_key=True),
    _key("machine_id"),
    _required("project_id", Key),
    _required("answered", BigInteger),
    # Since when it has been asked for another, and not been heard from.
    Column("asked_at", Time),
    _required("report", Text),
)

# Questions for patches, each with the answer of the machine that it was put to.
patch_questions = Table(
    "patch_questions",
    metadata,
    _key("project_id"),
    Column("seq", BigInteger, primary_key=True),
    # The asker, if that is an agent.
    Column("agent_id", Key),
    # None if the hub has the answer itself.
    Column("machine_id", Key),
    Column("task_id", Key),
    _required("question", Text),
    Column("shown", Text),
    Column("problem", Text),
    _required("expires_at", Time),
)

diff_questions = Table(
    "diff_questions",
    metadata,
    _key("project_id"),
    Column("seq", BigInteger, primary_key=True),
    _required("agent_id", Key),
    _required("machine_id", Key),
    _required("question", Text),
    # Its machine has begun on it.
    _required("is_taken", Boolean),
    Column("diff_id", Key),
    Column("problem", Text),
    _required("asked_at", Time),
)

# The diffs that people review. A listing names each file's text by its key.
diffs = Table(
    "diffs",
    metadata,
    _key("project_id"),
    _key("id"),
    _required("agent_id", Key),
    Column("branch", Text),
    Column("commit", Text),
    _required("is_of_landing", Boolean),
    # The hub made it of a task's or a landing's `diff`, for want of its machine.
    _required("is_from_report", Boolean),
    # When the work was last found to be so.
    _required("created_at", Time),
    # Until then, a text that is missing is waited for.
    _required("filling_until", Time),
    _required("used_at", Time),
    _required("listing", Text),
    Index("diffs_by_agent", "project_id", "agent_id", "created_at"),
)

diff_texts = Table(
    "diff_texts",
    metadata,
    _key("project_id"),
    _key("agent_id"),
    _key("key"),
    _required("used_at", Time),
    _required("text", Text),
)

review_looks = Table(
    "review_looks",
    metadata,
    _key("project_id"),
    _key("person_id"),
    _key("diff_id"),
    _required("looked_at", Time),
)

# The files that a person has marked as viewed.
review_marks = Table(
    "review_marks",
    metadata,
    _key("project_id"),
    _key("person_id"),
    _key("agent_id"),
    # A path can be too long for an index.
    _key("path_digest"),
    _required("path", Text),
    # The mark holds only while the file has this content.
    _required("content", Text),
)

review_comments = Table(
    "review_comments",
    metadata,
    _key("project_id"),
    _key("id"),
    _required("agent_id", Key),
    _required("person_id", Key),
    _required("author", Text),
    _required("text", Text),
    Column("path", Text),
    _required("side", Text),
    _required("version", Text),
    _required("first_line", Integer),
    _required("last_line", Integer),
    _required("quote", Text),
    _required("created_at", Time),
    # Both are None for a draft.
    Column("sent_at", Time),
    Column("branch", Text),
    Index("review_comments_by_agent", "project_id", "agent_id"),
)

# Uploads: bytes too many for one request, in base64.
upload_parts = Table(
    "parcels",
    metadata,
    _key("project_id"),
    _key("id"),
    Column("part", Integer, primary_key=True),
    _required("data", Text),
    _required("created_at", Time),
)

# Each workspace's latest snapshot, for the repo's other machines.
shares = Table(
    "shares",
    metadata,
    _link("agent_id", "agents", primary_key=True),
    _required("project_id", Key),
    _required("seq", BigInteger),
    Column("parcel_id", Key),
    _required("description", Text),
)


relayed_comments = Table(
    "relayed_comments",
    metadata,
    _key("project_id"),
    Column("seq", BigInteger, primary_key=True),
    _link("repo_id", "repos"),
    _required("issue_id", Key),
    _required("author", Text),
    _required("text", Text),
    _required("created_at", Time),
)

# A person's edits that are on their way to bd, or that it did not take.
relayed_edits = Table(
    "relayed_edits",
    metadata,
    _key("project_id"),
    Column("seq", BigInteger, primary_key=True),
    _link("repo_id", "repos"),
    # Null for a new issue.
    Column("issue_id", Key),
    _required("id_ending", Text),
    _required("author", Text),
    _required("edit", Text),
    Column("failure", Text),
    # The database that is being given the edit, and since when.
    Column("taken_by", Key),
    Column("taken_at", Time),
    # Set if it is no person's, but closes an issue in this agent's name.
    Column("agent_id", Key),
    _required("created_at", Time),
)


tasks = Table(
    "tasks",
    metadata,
    _key("project_id"),
    _key("id"),
    _link("agent_id", "agents", unique=True),
    _required("prompt", Text),
    Column("issue_id", Key),
    Column("pipeline", Text),
    _required("stages", Text),
    _required("stage", Integer),
    _required("cli", Text),
    Column("model", Text),
    _required("fallback", Text),
    # The CLIs that their vendors have denied since it last got anywhere.
    _required("limited", Text),
    _required("deadline_seconds", Integer),
    _required("lands", Boolean),
    Column("in_pod", Boolean),
    _required("state", Text),
    Column("wanted", Text),
    Column("reason", Text),
    Column("cause", Text),
    _required("turn", Integer),
    _required("opening", Text),
    Column("note", Text),
    # Whether a hook has fired in this turn.
    Column("has_session", Boolean),
    _required("wakes", Integer),
    _required("woken_seq", BigInteger),
    Column("last_cli", Text),
    Column("last_words", Text),
    Column("diff", Text),
    _required("created_at", Time),
    Column("started_at", Time),
    Column("ended_at", Time),
    Column("verdict", Text),
    _required("most_repairs", Integer),
    # The kind of the repair that it is in, and the last landing of its that failed for what a repair can mend.
    Column("repair", Text),
    _required("fault_seq", BigInteger),
    # How many repairs it has begun since a person last resumed it, and how many of those have failed.
    _required("repairs", Integer),
    _required("failed_repairs", Integer),
    # Why its agent holds that the issue needs no change.
    Column("no_change_reason", Text),
    # The backlog run that made it, and how often that has tried it again since a person last did.
    Column("run_id", Key),
    _required("retries", Integer),
    # How many turns in a row have ended because their pod went away.
    _required("lost_pods", Integer),
    # The task of a machine that vanished, whose last shared snapshot this one starts from.
    Column("continues", Key),
    # The turn after which its work had landed and its machine deleted its clone.
    Column("cleared_turn", Integer),
    # Its agent has retired, but it was not removed: it can still be read.
    Column("is_archived", Boolean, nullable=False, default=False),
    Index("tasks_by_run", "project_id", "run_id"),
)

task_logs = Table(
    "task_logs",
    metadata,
    _key("project_id"),
    _key("task_id"),
    Column("seq", BigInteger, primary_key=True),
    _required("text", Text),
    _required("created_at", Time),
)

# A row is made when its turn starts, and stays when its task is removed.
task_turns = Table(
    "task_turns",
    metadata,
    _key("project_id"),
    _key("task_id"),
    Column("turn", Integer, primary_key=True),
    Column("issue_id", Key),
    # These three are null for a turn that is older than this table.
    Column("cli", Text),
    Column("model", Text),
    Column("started_at", Time),
    # What is known to have been used. Only the flag beside a figure says that it is all.
    _required("input_tokens", BigInteger),
    _required("cached_input_tokens", BigInteger),
    _required("output_tokens", BigInteger),
    _required("has_all_tokens", Boolean),
    _required("microdollars", BigInteger),
    _required("has_all_cost", Boolean),
    Column("run_id", Key),
    # Whether it counts against a cap on turns.
    _required("is_counted", Boolean),
    Index("task_turns_by_issue", "project_id", "issue_id"),
    Index("task_turns_by_run", "project_id", "run_id"),
)

backlog_runs = Table(
    "backlog_runs",
    metadata,
    _key("project_id"),
    _key("id"),
    _link("repo_id", "repos"),
    # The machine that it was started on. Only that one has its commands.
    _required("machine_id", Key),
    _required("started_by", Text),
    Column("epic_id", Key),
    _required("labels", Text),
    Column("lowest_priority", Integer),
    _required("stages", Text),
    Column("pipeline", Text),
    _required("fallback", Text),
    _required("deadline_seconds", Integer),
    _required("most_tasks", Integer),
    Column("most_pull_requests", Integer),
    _required("most_repairs", Integer),
    _required("needs_review", Boolean),
    _required("issue_turns", Integer),
    _required("issue_tokens", BigInteger),
    _required("run_turns", Integer),
    _required("run_tokens", BigInteger),
    _required("state", Text),
    Column("cause", Text),
    # By agent CLI, why it gets no new turn. By issue, what a person has ruled. And the issues that bd is to close.
    _required("holds", Text),
    _required("rulings", Text),
    _required("to_close", Text),
    # The version grows whenever the digest of the issues' states changes.
    _required("version", BigInteger),
    _required("digest", Text),
    # The last event that the scheduler has taken into account, and when it must look again if no other comes.
    _required("considered_seq", BigInteger),
    _required("look_again_at", Time),
    # Its issues as they stood when it ended.
    Column("final_issues", Text),
    _required("created_at", Time),
    Column("ended_at", Time),
)

# What each machine last offered to the project's backlog runs.
machine_offers = Table(
    "machine_offers",
    metadata,
    _key("project_id"),
    _key("machine_id"),
    _required("most_running", Integer),
    # How many more tasks it had room for at that moment.
    _required("room", Integer),
    _required("takes_team_work", Boolean),
    _required("repo_ids", Text),
    _required("clis", Text),
    # Since when its offers have come without a break.
    _required("present_since", Time),
    _required("seen_at", Time),
)

# The lifetime caps that a person has raised above those of a run.
issue_caps = Table(
    "issue_caps",
    metadata,
    _key("project_id"),
    _key("issue_id"),
    _required("turns", Integer),
    _required("tokens", BigInteger),
)


landings = Table(
    "landings",
    metadata,
    _key("project_id"),
    Column("seq", BigInteger, primary_key=True),
    _link("agent_id", "agents"),
    _required("branch", Text),
    Column("commit", Text),
    _required("issues", Text),
    _required("state", Text),
    # Whether a person asked. If it is automatic too, they did so only by starting a task that was to land.
    _required("is_persons", Boolean),
    _required("is_automatic", Boolean),
    # It is of a backlog run whose landings all wait for a person.
    _required("needs_review", Boolean),
    Column("approved_by", Text),
    # What the worker last found, and whether a person has approved it since it arose.
    _required("changes_settings", Boolean),
    _required("are_settings_approved", Boolean),
    Column("question", Text),
    Column("question_cause", Text),
    _required("is_question_approved", Boolean),
    # Says what other work on its issue the base has got.
    Column("duplicate", Text),
    _required("is_duplicate_approved", Boolean),
    # The person who let its commit land whatever the checkers say.
    Column("overridden_by", Text),
    # The landing that a person had queued or approved, if this one took its place without a person's word.
    Column("displaced_seq", BigInteger),
    # The agent's claims that a person chose not to close.
    _required("kept_open", Text),
    _required("is_postponed", Boolean),
    # Set as the base is about to move.
    _required("is_final", Boolean),
    _required("is_urgent", Boolean),
    # Whether the check both failed and passed on the tree that landed.
    _required("is_flaky", Boolean),
    # Whether it landed with no check, and with no answer from the checkers.
    _required("is_code_unknown", Boolean),
    # The queue goes by this. It is `seq` or, after a repair, the place of the landing that failed.
    _required("place", BigInteger),
    # A JSON list: the files that it changes or, once it has collided with the base, those in which it did.
    Column("paths", Text),
    # The commit of the base that it was last merged onto. Its diff is told from that, even once it has landed.
    Column("start", Text),
    Column("renewed_at", Time),
    # While a checked commit is on its way to the base: the landing method, and what it needs in order to go on.
    Column("delivery_method", Text),
    Column("delivery_progress", Text),
    # The pull request that has its commit, or that it is to update.
    Column("pull_request_seq", BigInteger),
    # What its asker wrote for that pull request.
    Column("summary", Text),
    Column("diff", Text),
    # The code for `reason`.
    Column("cause", Text),
    Column("reason", Text),
    Column("output", Text),
    Column("message_seq", BigInteger),
    _required("created_at", Time),
    Column("ended_at", Time),
    Index("landings_by_state", "project_id", "state"),
    Index("landings_by_agent", "agent_id", "seq"),
)

pull_requests = Table(
    "pull_requests",
    metadata,
    _key("project_id"),
    # That of the landing which opened it. `number` is the forge's.
    Column("seq", BigInteger, primary_key=True),
    _link("agent_id", "agents"),
    _required("branch", Text),
    _required("number", Integer),
    _required("url", Text),
    _required("state", Text),
    # The landing whose commit was last pushed to it, and its head before that push, until the forge has caught up.
    _required("landing_seq", BigInteger),
    Column("replaced_commit", Text),
    _required("head_commit", Text),
    _required("head_since", Time),
    # JSON: what the forge has said of it since that push, and the requests for changes that its agent was given.
    Column("facts", Text),
    _required("handled_requests", Text),
    # The fault for which that landing was sent back, and the one for which the landing before it was.
    Column("fault", Text),
    Column("earlier_fault", Text),
    # Why the worker can't follow it for now.
    Column("obstacle", Text),
    Column("obstacle_reason", Text),
    Index("pull_requests_by_state", "project_id", "state"),
    Index("pull_requests_by_agent", "agent_id", "state"),
)

# The commits of the base that have an issue's work.
issue_commits = Table(
    "issue_commits",
    metadata,
    _key("project_id"),
    _key("issue_id"),
    _key("commit"),
    _link("repo_id", "repos"),
    _required("is_reverted", Boolean),
    _required("created_at", Time),
    Index("issue_commits_by_age", "repo_id", "created_at"),
)

# The commits that took an issue's work back. A row stays when a person has dealt with it, so that it is news once.
reverts = Table(
    "reverts",
    metadata,
    _key("project_id"),
    _key("issue_id"),
    _key("commit"),
    _required("base", Text),
    _required("subject", Text),
    _required("author", Text),
    # The base was rewritten without the work, and `commit` is its new tip.
    _required("is_removal", Boolean),
    # The issue's, as it was then. Once that differs, the issue has been reopened or closed since.
    Column("closed_at", Time),
    _required("created_at", Time),
    Column("ended_at", Time),
)
