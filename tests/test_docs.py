import re
import shlex

import click

from beespace.cli.main import beespace
from beespace.client.project_file import ProjectFile
from beespace.client.settings import Settings
from beespace.mcp.tools import TOOLS
from tests.support import ROOT

REFERENCE = (ROOT / "docs/reference.md").read_text()


def commands(group, path=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))
        elif not command.hidden:
            yield " ".join((*path, name))


def options_of(command, words):
    """Those of the command that the words begin with. None if they begin with no command."""
    context = click.Context(command)
    if isinstance(command, click.Group):
        inner = command.get_command(context, words[0]) if words else None
        return inner and options_of(inner, words[1:])
    return {name for option in command.get_params(context) for name in (*option.opts, *option.secondary_opts)}


def test_every_command_tool_and_setting_is_in_the_reference():
    names = [*commands(beespace), *TOOLS, *ProjectFile._fields, *Settings._fields]
    assert [name for name in names if f"`{name}`" not in REFERENCE] == []


def test_every_link_between_pages_leads_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            file = page.parent / target if target else page
            assert file.exists(), f"{page.name} links to {target}"
            headings = re.findall(r"(?m)^#+ (.*)", file.read_text()) if anchor else [""]
            anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
            assert anchor in anchors, f"{page.name} links to {target}#{anchor}"


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    listed = {index.parent / target for target in re.findall(r"\]\(([^)#]+)", index.read_text())}
    assert set(ROOT.glob("docs/**/*.md")) - listed == {index}


def test_every_option_that_a_page_gives_a_command_exists():
    unknown = []
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        for line in re.findall(r"\bbeespace ((?:[a-z-]+ )+[^`#\n]*)", page.read_text()):
            words = re.sub(r"""'[^']*'|"[^"]*\"""", "", line).split()
            if known := options_of(beespace, words):
                unknown += [(page.name, line, word) for word in words if word.startswith("--") and word not in known]
    assert unknown == []


def test_the_quick_start_runs(machine):
    section = (ROOT / "README.md").read_text().partition("## Quick start")[2].partition("\n## ")[0]
    lines = re.findall(r"^beespace .*", section, re.MULTILINE)
    place = machine.repository()
    for line in lines:
        place.run(*shlex.split(line, comments=True)[1:])
    assert [agent["alias"] for agent in place.json("who")] == ["alice", "bob"]
