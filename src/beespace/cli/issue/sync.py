"""sync."""

import click

from beespace.beads import syncing
from beespace.cli import kit, layout
from beespace.cli.issue.common import ignored_flags
from beespace.cli.session import Session


@kit.command()
@click.option("--dry-run", is_flag=True, help="Only say what would change.")
@ignored_flags("--flush-only", "--no-push", "--no-pull")
def sync(session: Session, dry_run: bool) -> None:
    """Write this repo's issues to .beads/issues.jsonl. Committing it is up to you."""
    session.call("agent.whoami")
    done = syncing.sync(session.agent, dry_run=dry_run)
    verb = "Would write" if dry_run else "Wrote" if done.written else "Up to date:"
    changes = f" ({done.added} new, {done.changed} changed)" if done.added or done.changed else ""
    session.show(done._asdict(), f"{verb} {done.path}, {layout.count(done.issues, 'issue')}{changes}.")
