"""The commands of `beespace`."""

import click

from beespace import __version__
from beespace.cli import kit

COMMANDS = {
    "init": "workspaces:init",
    "add-worktree": "workspaces:add_worktree",
    "remove-worktree": "snapshots:remove_worktree",
    "retire": "workspaces:retire",
    "status": "team:status",
    "who": "team:who",
    "whoami": "team:whoami",
    "activity": "activity:activity",
    "issue": "issue:issue",
    "reserve": "reservations:reserve",
    "release": "reservations:release",
    "reservations": "reservations:reservations",
    "mail": "mail:mail",
    "chat": "chat:chat",
    "escalate": "escalations:escalate",
    "escalations": "escalations:escalations",
    "answer": "escalations:answer",
    "watch": "watch:watch",
    "policy": "policy:policy",
    "roles": "policy:roles",
    "projects": "projects:projects",
    "force-sync": "issue.sync:force_sync",
    "conflicts": "conflicts:conflicts",
    "diff": "conflicts:diff",
    "coordinator": "conflicts:coordinator",
    "snapshots": "snapshots:snapshots",
    "restore": "snapshots:restore",
    "land": "landing:land",
    "landings": "landing:landings",
    "task": "tasks:task",
    "pipeline": "launching:pipeline",
    "handoff": "tasks:handoff",
    "coordination": "tasks:coordination",
    "board": "board:board",
    "skills": "skills:skills",
    "setup": "setup:setup",
    "approve": "setup:approve",
    "doctor": "doctor:doctor",
    "uninstall": "setup:uninstall",
    "hook": "hook:hook",
    "mcp": "hook:mcp",
    "notify": "hook:notify",
    "dashboard": "dashboard:dashboard",
    "token": "hub:token",
    "hub": "hub:hub",
    "serve": "beespace.operating.serving:serve",
    "admin": "beespace.operating.admin:admin",
    "demo": "demo:demo",
}


@click.group(cls=kit.Group, lazy=COMMANDS, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="beespace")
def beespace() -> None:
    """Let many coding agents work on one codebase without colliding.

    Start with `beespace init` in a git repository, then `beespace add-worktree` for each further agent.
    """
