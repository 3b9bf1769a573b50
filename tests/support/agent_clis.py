"""The real agent CLIs, in a sandbox, talking to a scripted model."""

import shutil
import subprocess
import time
import uuid

from tests.support import ROOT, bubblewrap, lacking, until
from tests.support.model import Model, Script
from tests.support.rigs import CLIS
from tests.support.rigs.rig import KEY_ENDING
from tests.support.sandbox import INSTALL, Sandbox

INSTALLED = (ROOT / ".deps" / "agent-clis").resolve()
NODE = (ROOT / ".deps" / "node").resolve()
PATIENCE_SECONDS = 90
# Those on the PATH of a test that asks for no others. Each one more makes `init` and `add-worktree` do more.
USUAL_CLIS = ("claude", "codex", "gemini")
# Node would spend a third of a short run on optimising code and on collecting a small heap.
_NODE_OPTIONS = "--liftoff-only --no-opt --min-semi-space-size=32 --max-semi-space-size=64"


def clis_of(request):
    """For a fixture: the CLI that is its test's parameter `cli`, or else the usual ones."""
    parameters = request.node.callspec.params if hasattr(request.node, "callspec") else {}
    return [parameters["cli"]] if "cli" in parameters else USUAL_CLIS


class AgentMachine(Sandbox):
    """A sandbox with the CLIs on its PATH."""

    def __init__(self, folder, clis=USUAL_CLIS):
        bubblewrap()
        if not (INSTALLED / "installed").exists():
            lacking("The agent CLIs' installation", INSTALL)
        super().__init__(folder, programs=("tmux", "socat"), readable=[INSTALLED, NODE])
        self.model, self._agents = Model(self.listener), []
        # The link stays on PATH, by which a pod finds Node's installation.
        self._real_node = NODE / "bin" / "node"
        (self.bin / "real-node").symlink_to(self._real_node)
        self._wrap_node()
        self.clis = []
        for name in clis:
            self.install(name)

    def install(self, cli):
        """Put the CLI on PATH, as after its first start. `for_tasks` does this by itself."""
        if cli not in self.clis:
            self.clis.append(cli)
            (self.bin / cli).symlink_to(INSTALLED / "node_modules" / ".bin" / cli)
            CLIS[cli].prepare(self.folder, self.model.url)
            CLIS[cli].unpack(self)

    def __exit__(self, *_):
        self.model.close()
        super().__exit__()
        for agent in self._agents:
            agent.process.wait()
        # Interactive Codex copies its 400 MB here, and pytest keeps scratch folders.
        shutil.rmtree(self.folder / ".codex" / "packages", ignore_errors=True)
        for cli in self.clis:
            CLIS[cli].remove_unpacked(self)
        self.raise_models_error()

    def raise_models_error(self):
        if errors := self.model.errors:
            self.model.errors = []
            raise errors[0]

    def start_gemini_once(self):
        """Gemini CLI loads itself, and then again in a child with a larger heap. Tests of its output need only one."""
        self._wrap_node("GEMINI_CLI_NO_RELAUNCH=true")
        return self

    def _wrap_node(self, assignment=""):
        node = self.bin / "node"
        node.write_text(f'#!/bin/sh\n{assignment} exec "{self._real_node}" {_NODE_OPTIONS} "$@"\n')
        node.chmod(0o755)

    def trust(self, cli, place):
        """Answer yes to the CLI's question about this folder."""
        CLIS[cli].trust(self.folder, place)

    def headless(self, cli, place, *steps, prompt="Get to work.", arguments=(), **options):
        place, script, flags = self._launch(cli, place, steps, **options)
        agent = Headless(place, script, [cli, *CLIS[cli].headless, *flags, *arguments], prompt)
        self._agents.append(agent)
        return agent

    def interactive(self, cli, place, *steps, arguments=(), **options):
        place, script, flags = self._launch(cli, place, steps, **options)
        if cli == "codex":
            self.model.scripts[str(place.path)] = script
        return Interactive(place, script, [cli, *flags, *arguments])

    def for_tasks(self, place, **steps):
        """A place whose tasks follow these steps, and each CLI's script."""
        environment, scripts = {}, {}
        for cli, own in steps.items():
            self.install(cli)
            key = f"{uuid.uuid4().hex}-{KEY_ENDING}"
            variables = CLIS[cli].environment(self.model.url, key)
            # Where CLIs share a variable they share its key, and their models tell them apart.
            key = next((environment[name] for name in environment if variables.get(name) == key), key)
            environment |= CLIS[cli].environment(self.model.url, key)
            scripts[cli] = Script(own, cli)
            if model := CLIS[cli].task_model:
                self.model.scripts[key, model.rpartition("/")[2]] = scripts[cli]
            if not model or key not in self.model.scripts:
                self.model.scripts[key] = scripts[cli]
        if "OPENAI_API_KEY" in environment:
            environment["OPENAI_BASE_URL"] = f"{self.model.url}/v1"
        return place.at(**environment), scripts

    def _launch(self, cli, place, steps, trusted=True, permissive=True):
        """`permissive` allows edits and shell commands, but not MCP calls, without asking."""
        self.install(cli)
        if trusted:
            self.trust(cli, place)
        key = f"{uuid.uuid4().hex}-{KEY_ENDING}"
        script = self.model.scripts[key] = Script(steps, cli)
        place = place.at(**CLIS[cli].environment(self.model.url, key))
        return place, script, CLIS[cli].permissive if permissive else ()


class Agent:
    def __init__(self, place, script):
        self.place, self.script, self.requests = place, script, script.requests

    def then(self, *steps):
        self.script.steps.extend(steps)

    def saw(self, text):
        return any(text in request.text for request in self.requests)

    def until(self, condition, seconds=PATIENCE_SECONDS):
        try:
            return until(condition, seconds)
        except AssertionError as error:
            error.add_note(f"After {len(self.requests)} requests, the CLI shows:\n{self.screen()}")
            raise


class Headless(Agent):
    def __init__(self, place, script, command, prompt):
        super().__init__(place, script)
        name = place.machine.folder / f".agent-{uuid.uuid4().hex[:8]}"
        self._output = name.with_suffix(".out")
        name.write_text(prompt)
        with name.open() as stdin, self._output.open("a") as stdout:
            self.process = place.start(
                *command[1:], program=command[0], stdin=stdin, stdout=stdout, stderr=subprocess.STDOUT
            )

    def screen(self):
        return self._output.read_text()

    def finish(self, expect=0):
        self.until(lambda: self.process.poll() is not None)
        assert expect in (None, self.process.returncode), f"exit {self.process.returncode}: {self.screen()}"
        return self


class Interactive(Agent):
    def __init__(self, place, script, command):
        super().__init__(place, script)
        self._cli = CLIS[command[0]]
        self._name = uuid.uuid4().hex[:8]  # A tmux server each, since it hands its own environment on.
        keep_last_screen = ("set-option", "-g", "remain-on-exit", "on", ";")
        self._tmux(*keep_last_screen, "new-session", "-d", "-x", "160", "-y", "50", "env", *command)

    def running(self):
        return self._tmux("display-message", "-p", "#{pane_dead}").strip() == "0"

    def screen(self):
        return self._tmux("capture-pane", "-p", "-J", "-S", "-")

    def shows(self, text):
        self.until(lambda: text in self.screen())

    def press(self, *keys):
        self._tmux("send-keys", *keys)

    def type(self, line):
        """Wait for the prompt, type one short line and submit it."""
        self.shows(self._cli.ready)
        before = self.screen().count(line)
        self.press("-l", "--", line)
        self.until(lambda: self.screen().count(line) > before)
        time.sleep(0.3)  # Any sooner, and Codex and Gemini take Enter for a line break in pasted text.
        self.press("Enter")

    def paste(self, text, shown_as):
        self.shows(self._cli.ready)
        self._tmux("set-buffer", "--", text, ";", "paste-buffer", "-p")
        self.shows(shown_as)
        self.press("Enter")

    def quit(self):
        self.type(self._cli.quit_command)
        self.until(lambda: not self.running())

    def hang_up(self):
        """Close the terminal's window."""
        self._tmux("kill-server")

    def _tmux(self, *arguments):
        return self.place.run("-L", self._name, *arguments, program="tmux").stdout
