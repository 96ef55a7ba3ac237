"""Holds the manual to the product. With REWRITE_DOCS=1, this writes the command reference."""

import inspect
import json
import os
import re
from pathlib import Path

import click
import pytest

from lab.product import lcs as run
from littlecoder_status.cli import GROUPS, MODULES, lcs
from littlecoder_status.settings import Settings

ROOT = Path(__file__).parent.parent
MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
OTHER_PAGES = [ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md", ROOT / "tests/bench/README.md"]
REFERENCE = ROOT / "docs/commands.md"
INTRODUCTION = """# Commands

This page is generated from `lcs COMMAND --help`, which also has examples. `CONVERSATION` is an id from `lcs usage`, or
the start of one; [Steering](steering.md#which-conversation) gives the default."""


def text_of(page):
    return page.read_text("utf-8")


def entry_for(name):
    context = click.Context(lcs)
    command = lcs.get_command(context, name)
    usage = [piece for piece in command.collect_usage_pieces(context) if piece != "[OPTIONS]"]
    paragraphs = inspect.cleandoc(command.help).split("\n\n")
    prose = [paragraph for paragraph in paragraphs if not paragraph.startswith("\b")]
    options = [option.get_help_record(context) for option in command.params if isinstance(option, click.Option)]
    listed = [f"- `{flags}`: {' '.join(meaning.split())}" for flags, meaning in options]
    return "\n\n".join(filter(None, [f"### `{' '.join(['lcs', name, *usage])}`", *prose, "\n".join(listed)]))


def test_the_command_reference_is_what_the_commands_say():
    unlisted = [name for name in MODULES if not any(name in names for names in GROUPS.values())]
    sections = [INTRODUCTION]
    for group, names in (GROUPS | {"Not listed by `lcs --help`": unlisted}).items():
        sections += [f"## {group}", *map(entry_for, names)]
    generated = "\n\n".join(sections) + "\n"
    if os.environ.get("REWRITE_DOCS"):
        REFERENCE.write_text(generated, "utf-8")
    assert text_of(REFERENCE) == generated, "Run this test with REWRITE_DOCS=1."


def test_the_manual_stays_short():
    assert sum(len(text_of(page).split()) for page in MANUAL) < 10_000


def anchors_in(page):
    headings = re.findall(r"(?m)^#+ (.*)", text_of(page))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", MANUAL + OTHER_PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors_in(target), f"{path}#{anchor}"


def test_the_manual_names_every_setting_and_no_other():
    variables = {field.alias for field in Settings.model_fields.values()}
    pattern = r"\bLITTLE_CODER_\w+|LLAMACPP_BASE_URL"
    assert set(re.findall(pattern, text_of(ROOT / "docs/settings.md"))) == variables
    assert set(re.findall(pattern, "".join(map(text_of, MANUAL)))) == variables


@pytest.mark.parametrize("command", ["status", "context", "usage"])
def test_the_manual_names_every_json_key(agent, command):
    agent.ask("Go.")
    printed = json.loads(run(command, "--json").stdout)
    keys = printed[0] if command == "usage" else printed
    assert [key for key in keys if f"`{key}`" not in text_of(ROOT / "docs/json.md")] == []
