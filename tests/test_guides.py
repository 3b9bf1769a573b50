"""Each guide's own commands, through the real product. The tests do only what a guide leaves to agents and people."""

import re
from pathlib import Path

import pytest

from tests.support import only_on_linux, until
from tests.support.agent_clis import AgentMachine
from tests.support.forges.fixtures import ON_GITEA
from tests.support.guides import GUIDES, Reader
from tests.support.machines import SCRIPTS, Machine
from tests.support.model import say, shell
from tests.support.serving import certify_loopback, clones, reserved_port

pytestmark = pytest.mark.slow
needs_pods = only_on_linux("The guide uses pods.")

PRICES = "src/prices.py"
FILES = {
    PRICES: "def total(items, discount=0):\n    return sum(items)\n",
    "test_prices.py": "from src.prices import total\n\n\ndef test_total():\n    assert total([1, 2]) == 3\n",
    ".gitignore": "__pycache__\n",
}


def change_total(place, expression):
    place.write(PRICES, FILES[PRICES].replace("sum(items)", expression))


def is_saved(place, alias, count):
    """Whether the agent's latest snapshot has so many uncommitted files."""
    return f"{count} file" in place.run("snapshots", alias).stdout.partition("\n")[0]


def on_gitea(test):
    for mark in ON_GITEA:
        test = mark(test)
    return test


def test_each_guide_opens_with_an_example_and_is_followed_here():
    for guide in GUIDES.iterdir():
        assert "```" in "".join(guide.read_text().splitlines()[:8]), guide.name
        assert f'Reader("{guide.name}"' in Path(__file__).read_text()


@needs_pods
def test_agents_side_by_side(machine):
    alice = machine.allow_pods().repository(files=FILES).at(PATH=f"{machine.bin}:{SCRIPTS}")
    bob = alice.at("../shop-bob")
    with Reader("side-by-side.md", alice) as reader:
        reader.follow_through("beespace doctor")
        assert alice.git("status", "--porcelain") == ""
        reader.follow_through("beespace reserve 'src/**'", expect=1)

        reader.follow_to("beespace conflicts")
        change_total(alice, "sum(items) * TAX")
        change_total(bob, "sum(items) - discount")
        reader.follow_through("beespace catch-up")
        assert bob.git("rev-parse", "HEAD") == alice.git("rev-parse", "main")
        reader.follow_to_the_end()

    assert "- discount" in (alice.path / PRICES).read_text()
    assert not bob.path.exists()
    assert not (alice.path / ".beespace").exists()


@needs_pods
def test_a_backlog_overnight(tmp_path):
    def work(request):
        if "flat rate" in request.news:
            return shell("echo 'TAX = 0.2' > src/tax.py")
        if request.news != request.opening:
            return say("Done")
        if "rates.csv" in request.opening:
            return shell("beespace task no-change 'There is no rates.csv'")
        name = "receipts" if "Add receipts" in request.opening else "cart"
        return shell(f"echo pass > src/{name}.py")

    with AgentMachine(tmp_path / "machine", clis=("claude", "codex")) as box:
        alice, _ = box.for_tasks(box.repository(files=FILES), claude=[work] * 20, codex=[])
        with Reader("backlog-overnight.md", alice) as reader:
            reader.follow_through("beespace backlog status", expect=1)
            log = reader.follow_through("git log")

        assert alice.git("ls-files", "src").split() == [
            f"src/{name}.py" for name in ("app", "cart", "prices", "receipts", "tax")
        ]
        assert len(log.splitlines()) == 2 + 3


@on_gitea
def test_pull_requests(machine, gitea):
    alice = machine.repository(files=FILES).at(**gitea.environment)
    bob = alice.at("../shop-bob")
    stand_ins = {"--agent claude": "--no-pod --command 'echo pass > src/tax.py'"}
    with Reader("pull-requests.md", alice, stand_ins) as reader:
        reader.follow_to("beespace init")
        alice.git("add", "beespace.toml")
        alice.git("commit", "-qm", "Land by pull request")
        alice.git("remote", "add", "origin", gitea.push_url())
        alice.git("push", "-qu", "origin", "main")

        reader.follow_to("git commit")
        change_total(bob, "sum(items) - discount")
        reader.follow_through("beespace landings")
        [pull] = gitea.pull_requests()
        assert pull.title == reader.real("Totals ignore discounts (shop-a1b)")
        assert "Subtracts the discount" in pull.body

        gitea.review(pull.number, "changes_requested", "Round to cents.")
        until(lambda: bob.json("landings", "list", "--all")[-1]["cause"] == "changes_requested", 60)
        reader.follow_to("git commit")
        change_total(bob, "round(sum(items) - discount, 2)")
        reader.follow_through("beespace land")
        until(lambda: [pull.commit for pull in gitea.pull_requests()] == [bob.git("rev-parse", "HEAD")])

        gitea.merge(pull.number, "squash")
        until(lambda: bob.json("issue", "show", reader.real("shop-a1b"))[0]["status"] == "closed", 60)
        number = gitea.open_issue("Add tax", labels=["agent"])
        reader.follow_to_the_end()

    [opened] = until(lambda: gitea.pull_requests()[1:], 60)
    assert opened.title.startswith("Add tax")
    assert f"Closes #{number}" in opened.body


@needs_pods
def test_getting_work_back(own_machine):
    alice, bob = own_machine.allow_pods().install("cp").team(files=FILES)
    bob.write("src/tax.py", "TAX = 0.2\n")
    until(lambda: is_saved(alice, "bob", 1))
    with Reader("getting-work-back.md", bob) as reader:
        reader.follow_through("git clean")
        until(lambda: "vanished" in alice.run("snapshots", "bob").stdout)
        reader.follow_through("cp")
        assert (bob.path / "src/tax.py").read_text() == "TAX = 0.2\n"

        change_total(alice, "sum(items) - discount")
        alice.git("commit", "-qam", "Subtract discounts")
        reader.follow_through("beespace catch-up")
        assert "- discount" in (bob.path / PRICES).read_text()
        reader.follow_through("beespace catch-up --undo")
        assert (bob.path / PRICES).read_text() == FILES[PRICES]

        reader.follow_through("beespace restore")
        assert (alice.path.with_name("bob-again") / "src/tax.py").read_text() == "TAX = 0.2\n"
        reader.follow_through("beespace task run", expect=1)

        reader.follow_to("beespace admin restore")
        alice.run("doctor")  # It takes the first backup, which the hub would otherwise take within a minute.
        alice.run("hub", "stop")
        (own_machine.home / "hub.db").write_bytes(b"damaged" * 1000)
        reader.follow_through("beespace admin restore")
        assert alice.json("whoami")["alias"] == "alice"

        alice.write("token.txt", "made up\n")
        until(lambda: is_saved(alice, "alice", 1))
        assert re.match("Purged from [1-9]", reader.follow_through("beespace snapshots purge"))


def test_a_team(tmp_path):
    with (
        Machine(tmp_path / "server") as server,
        Machine(tmp_path / "first") as first,
        Machine(tmp_path / "second") as second,
        reserved_port() as port,
    ):
        second.environment["USER"] = "teammate"
        alice, bob = clones([first, second], FILES)
        chain = server.folder / "chain.pem"
        certify_loopback(chain, server.folder / "key.pem")
        stand_ins = {
            "--host 0.0.0.0": f"--host 127.0.0.1 --port {port}",
            "hub.example.com:8420": f"127.0.0.1:{port}",
            "--invite": f"--ca-file {chain} --invite",
            "NAME": "teammate",
        }
        with (
            Reader("team.md", server.at(server.folder), stand_ins) as reader,
            (tmp_path / "serve.log").open("w") as log,
            reader.start_next(stderr=log) as hub,
        ):
            try:
                assert hub.stdout.readline()
                for place in (alice, bob):
                    reader.follow_through("beespace admin invite")
                    reader.place = place
                    reader.follow_through("beespace init")

                change_total(alice, "sum(items) * TAX")
                change_total(bob, "sum(items) - discount")
                reader.follow_through("beespace conflicts")
                reader.place = alice
                reader.follow_through("git push")
                bob.git("switch", "-qc", "discounts")
                bob.git("commit", "-qam", "Subtract discounts")
                bob.git("fetch", "-q")
                bob.run("land")
                assert "- discount" in bob.git("show", f"origin/main:{PRICES}")

                reader.follow_to_the_end()
                assert bob.error("who")["code"] == "revoked"
            finally:
                hub.terminate()
