"""The commands of `beespace`."""

import click

from beespace import __version__
from beespace.cli import kit

# Each command has its module and attribute, and a summary that the help can show without importing it.
SECTIONS = {
    "Start here": {
        "demo": ("demo:run_demo", "Watch scripted agents in a scratch repository"),
        "init": ("workspaces:init", "Make this checkout a workspace with its own agent"),
        "add-worktree": ("workspaces:add_worktree", "Add an agent, in a new git worktree"),
        "backlog": ("backlog:backlog", "Have agents do and land a whole epic"),
        "status": ("status:status", "This agent, its team and all that they hold"),
        "dashboard": ("dashboard:dashboard", "Open the dashboard"),
        "doctor": ("doctor:doctor", "Check the set-up, and say how to mend it"),
    },
    "Set up and tidy": {
        "remove-worktree": ("snapshots:remove_worktree", "Save a worktree's work, then remove it"),
        "clean": ("clean:clean", "Remove the tasks, worktrees and branches that have landed"),
        "retire": ("workspaces:retire", "Retire an agent and free all that it holds"),
        "setup": ("setup:setup", "Configure an agent CLI"),
        "approve": ("preparation:approve", "Allow the commands of beespace.toml"),
        "uninstall": ("uninstall:uninstall", "Undo the set-up"),
    },
    "Look": {
        "who": ("team:who", "The agents and what they are on"),
        "whoami": ("team:whoami", "Which agent this workspace is"),
        "activity": ("activity:activity", "What happened lately"),
        "watch": ("watch:watch", "What happens, as it happens"),
    },
    "Work": {
        "issue": ("issue:issue", "Find, claim and change issues"),
        "reserve": ("reservations:reserve", "Reserve files, globs or named resources"),
        "release": ("reservations:release", "Give up reservations"),
        "reservations": ("reservations:reservations", "List the reservations"),
        "mail": ("mail:mail", "Send and read messages"),
        "chat": ("chat:chat", "Ask another agent and wait for the answer"),
        "board": ("board:board", "Declare the interfaces that others build on"),
        "skills": ("skills:skills", "Find and publish your org's skills"),
        "escalate": ("escalations:escalate", "Ask a person"),
    },
    "Merge and recover": {
        "conflicts": ("conflicts:conflicts", "Where workspaces would conflict now"),
        "diff": ("conflicts:diff", "Compare two agents' work"),
        "catch-up": ("catch_up:catch_up", "Bring the base into this workspace"),
        "land": ("landing:land", "Merge this branch into the base, if the check passes"),
        "landings": ("landing:landings", "List, approve and cancel landings"),
        "reverts": ("reverts:reverts", "Reopen or dismiss issues whose work was reverted"),
        "snapshots": ("snapshots:snapshots", "List the saved states of workspaces"),
        "restore": ("snapshots:restore", "Write a snapshot into a new directory"),
    },
    "Direct the agents": {
        "task": ("tasks:task", "Launch agents in pods, and follow them"),
        "pipeline": ("tasks.launching:pipeline", "Run stages in order on one branch"),
        "handoff": ("handoff:handoff", "Print the brief for taking over a workspace"),
        "escalations": ("escalations:escalations", "List the questions that wait for you"),
        "answer": ("escalations:answer", "Answer one"),
        "policy": ("policy:policy", "Read and change the project's rules"),
        "roles": ("policy:roles", "List and change roles"),
        "coordinator": ("conflicts:coordinator", "Add or remove the Workspace Coordinator"),
        "coordination": ("tasks.coordination:coordination", "Say whether tasks get the hive tools"),
    },
    "Hubs and plumbing": {
        "projects": ("projects:projects", "List, publish, move and delete projects"),
        "serve": ("beespace.server.admin.serving:serve", "Run a hub for a team"),
        "admin": ("beespace.server.admin.admin:admin", "Invites, people, tokens and backups"),
        "hub": ("hub:hub", "Manage the background process, and hubs that you joined"),
        "token": ("hub:token", "Print this agent's token, for the HTTP API"),
        "force-sync": ("issue.sync:force_sync", "Send the hub every issue again"),
        "mcp": ("hook:mcp", "Serve the hive tools on stdio"),
        "hook": ("hook:hook", "Handle one hook event"),
    },
}
COMMANDS = {name: place for section in SECTIONS.values() for name, (place, _) in section.items()}
COMMANDS["notify"] = "hook:notify"


class _Sections(kit.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for heading, section in SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), summary) for name, (_, summary) in section.items()])


@click.group(cls=_Sections, lazy=COMMANDS, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="beespace")
def beespace() -> None:
    """Let many coding agents work on one codebase without colliding.

    Run `beespace init` in a git repository. Then give each agent that you start a worktree, with `beespace
    add-worktree`, or have Beespace start them for a list of issues, with `beespace backlog run`.

    Every command has its own --help.
    """
