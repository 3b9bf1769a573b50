"""demo: scripted agents in a scratch repository, through the real commands and a real hub."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import TypedDict

import click
import psutil

from beespace.cli import kit
from beespace.cli.invocation import Invocation
from beespace.client import processes
from beespace.protocol.errors import BeespaceError

_FILES = {
    "src/cart.py": "def total(items):\n    return sum(item.price for item in items)\n",
    "src/prices.py": "RATE = 1.0\n",
    "src/checkout.py": "from cart import total\n",
    "DONE.txt": "",
}
_LONGEST_WAIT_SECONDS = 10
_PLAN = """\
1. Add gift cards
2. Add vouchers
3. Redeem both at checkout (after 1, 2)
"""
# It adds its issue to a list. Called back for a conflict, it keeps both sides.
_AGENT = """\
if [ "$BEESPACE_REPAIR" = conflict ]; then
    kept=$(while read -r line; do case $line in (shop*) echo "$line";; esac; done < DONE.txt)
    echo "$kept" > DONE.txt
else
    echo "$BEESPACE_ISSUE" >> DONE.txt
fi
"""


class Step(TypedDict):
    """One command of the demo, as `--json` gives it."""

    agent: str
    command: str
    exit: int
    output: str


class Demo:
    """A scratch home and repository. The user's own are never touched."""

    def __init__(self, invocation: Invocation, folder: Path) -> None:
        self.invocation = invocation
        self.steps: list[Step] = []
        self.workspaces = {"alice": folder / "shop"}
        self.environment = {
            **{name: os.environ[name] for name in ("PATH", "LANG", "LC_ALL") if name in os.environ},
            "HOME": str(folder),
            "USER": "demo",
            "DEMO": str(folder),
            "BEESPACE_HOME": str(folder / "state"),
        }
        self._folder = folder

    def make_repository(self) -> None:
        root = self.workspaces["alice"]
        for name, content in _FILES.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(content)
        self._git("init", "-q", "-b", "main")
        self._git("config", "user.name", "demo")
        self._git("config", "user.email", "demo@example.invalid")
        self._git("add", ".")
        self._git("commit", "-qm", "Start the shop")

    def commit(self, name: str, content: str) -> None:
        """Commit one file on the base, and nothing else that alice has changed."""
        (self.workspaces["alice"] / name).write_text(content)
        self._git("add", name)
        self._git("commit", "-qm", f"Add {name}", name)
        self._print(f"  {click.style('alice', fg='yellow')} commits {name}: {content.splitlines()[-1]}")

    def scene(self, title: str) -> None:
        self._print(click.style(f"\n{title}", bold=True))

    def start(self, alias: str, *arguments: str) -> subprocess.Popen[str]:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "beespace", *arguments],
            cwd=self.workspaces[alias],
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )

    def finish(self, alias: str, process: subprocess.Popen[str], *, expect: int | None = 0, prompt: bool = True) -> int:
        output = process.communicate()[0].replace(f"{self._folder}/", "")
        if prompt:
            self.prompt(alias, process)
        self._print("\n".join(f"    {line}" for line in output.splitlines()))
        self.steps.append({"agent": alias, "command": _typed(process), "exit": process.returncode, "output": output})
        if expect not in (None, process.returncode):
            raise BeespaceError(f"The demo went wrong at `{_typed(process)}`: {output}")
        return process.returncode

    def prompt(self, alias: str, process: subprocess.Popen[str]) -> None:
        self._print(f"  {click.style(alias, fg='yellow')} $ {_typed(process)}")

    def play(self, alias: str, *arguments: str, expect: int = 0) -> None:
        self.finish(alias, self.start(alias, *arguments), expect=expect)

    def edit(self, alias: str, name: str, content: str) -> None:
        (self.workspaces[alias] / name).write_text(content)
        self._print(f"  {click.style(alias, fg='yellow')} saves {name}: {content.splitlines()[-1]}")

    def stop(self) -> None:
        """End the hub. A git that it had started lives on for a moment, and would write into a half-deleted folder."""
        self.start("alice", "hub", "stop").communicate()
        deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
        while self._has_git_at_work() and time.monotonic() < deadline:
            time.sleep(0.02)

    def _has_git_at_work(self) -> bool:
        lines = (" ".join(processes.command_line(process)) for process in psutil.process_iter())
        return any(line.startswith(f"git -C {self._folder}/") for line in lines)

    def _git(self, *arguments: str) -> None:
        subprocess.run(["git", *arguments], cwd=self.workspaces["alice"], env=self.environment, check=True)

    def _print(self, text: str) -> None:
        if not self.invocation.as_json:
            click.echo(text)


@kit.command("demo")
def run_demo(invocation: Invocation) -> None:
    """Watch scripted agents coordinate in a scratch repository."""
    with tempfile.TemporaryDirectory(prefix="beespace-demo-") as folder:
        demo = Demo(invocation, Path(folder).resolve())
        demo.make_repository()
        try:
            _set_up(demo)
            winner, loser = _race(demo)
            _collide(demo, winner, loser)
            _conflict(demo, winner, loser)
            _finish(demo, winner, loser)
            _run_backlog(demo)
            if invocation.is_interactive:
                _show_dashboard(demo, winner, loser)
        finally:
            demo.stop()
    invocation.show(demo.steps, "\nTo try it for real, run `beespace init` in a repository of your own.")


def _set_up(demo: Demo) -> None:
    demo.scene("1. Two commands set up two agents, each in its own worktree")
    demo.play("alice", "init", "--no-hooks")
    demo.play("alice", "add-worktree", "--no-hooks")
    demo.workspaces["bob"] = demo.workspaces["alice"].with_name("shop-bob")
    demo.play("alice", "issue", "create", "Totals ignore discounts", "-t", "bug", "-p", "0", "--id", "shop-1")
    demo.play("alice", "issue", "create", "Show tax at checkout", "--id", "shop-2")
    demo.play("bob", "issue", "ready")


def _race(demo: Demo) -> tuple[str, str]:
    demo.scene("2. Both go for the urgent issue at the same moment. One wins")
    racers = {alias: demo.start(alias, "issue", "update", "shop-1", "--claim") for alias in demo.workspaces}
    winner, loser = sorted(racers, key=lambda alias: racers[alias].wait())
    demo.finish(winner, racers[winner])
    demo.finish(loser, racers[loser], expect=1)
    demo.play(loser, "issue", "ready", "--claim")
    return winner, loser


def _collide(demo: Demo, winner: str, loser: str) -> None:
    demo.scene("3. Their files collide")
    demo.play(winner, "reserve", "src/**", "--issue", "shop-1")
    demo.play(loser, "reserve", "src/checkout.py", "--issue", "shop-2", expect=1)

    demo.scene("4. They settle it by chat")
    asking = demo.start(loser, "chat", "send-and-wait", winner, "May I have src/checkout.py?")
    try:
        demo.prompt(loser, asking)
        while not json.loads(demo.start(winner, "chat", "pending", "--json").communicate()[0]):
            if asking.poll() is not None:
                break
        demo.play(winner, "chat", "pending")
        demo.play(winner, "reserve", "src/cart.py", "--issue", "shop-1")
        demo.play(winner, "release", "src/**")
        demo.play(winner, "chat", "send-and-leave", loser, "Yes, I only need cart.py.")
        demo.scene(f"   {loser}'s wait ends")
        demo.finish(loser, asking, prompt=False)
    finally:
        asking.kill()
    demo.play(loser, "reserve", "src/checkout.py", "--issue", "shop-2")


def _conflict(demo: Demo, winner: str, loser: str) -> None:
    demo.scene("5. Both rewrite one line. Nothing is committed, yet both hear of the conflict")
    demo.edit(winner, "src/prices.py", "RATE = 0.9  # after the discount\n")
    demo.edit(loser, "src/prices.py", "RATE = 1.2  # with tax\n")
    demo.play(loser, "conflicts")
    demo.edit(loser, "src/prices.py", _FILES["src/prices.py"])
    demo.edit(loser, "src/checkout.py", "from cart import total\n\nTAX = 1.2\n")
    demo.play(winner, "conflicts")


def _finish(demo: Demo, winner: str, loser: str) -> None:
    demo.scene("6. Closing an issue frees its files, and mail shows after the next command")
    demo.play(winner, "issue", "close", "shop-1", "-r", "Discounts are applied")
    demo.play(winner, "mail", "send", loser, "total() now takes a discount.", "--category", "HANDOFF")
    demo.play(loser, "status")


def _run_backlog(demo: Demo) -> None:
    demo.scene("7. One command takes an epic to the base. Two of its issues collide, and one is repaired")
    root = demo.workspaces["alice"]
    (root.parent / "PLAN.md").write_text(_PLAN)
    (root.parent / "agent.sh").write_text(_AGENT)
    demo.commit("beespace.toml", 'check = "test -s DONE.txt"\n')
    demo.play("alice", "approve")
    demo.play("alice", "issue", "create", "Gifts", "-t", "epic", "--id", "shop-3")
    demo.play("alice", "issue", "create", "--file", "../PLAN.md", "--parent", "shop-3")
    demo.play("alice", "backlog", "run", "shop-3", "--command", '. "$DEMO/agent.sh"', "--no-pod", "--wait")


def _show_dashboard(demo: Demo, winner: str, loser: str) -> None:
    demo.scene("8. The dashboard shows what needs you. Try answering there")
    choices = ["--choice", "Before discounts", "--choice", "After discounts"]
    demo.play(loser, "escalate", "When is tax added?", "The issue does not say.", *choices, "--issue", "shop-2")
    demo.edit(loser, "src/prices.py", "RATE = 1.2  # with tax\n")
    url = json.loads(demo.start(winner, "dashboard", "--json").communicate()[0])["url"]
    click.echo(f"\n  {url}")
    click.launch(url)
    click.pause("\nPress a key to end the demo and remove all that it made.")


def _typed(process: subprocess.Popen[str]) -> str:
    assert isinstance(process.args, list)
    return shlex.join(["beespace", *map(str, process.args[4:])])
