import json
import re

import pytest
from markdown_it import MarkdownIt
from typer.main import get_command

from cli.main import app
from core.methods.registry import parse_spec
from core.plan import plan
from core.specs.builtin import BUILTINS
from docs.spec_reference import PAGE, reference
from tests.manual import PAGES, ROOT, blocks


def name(path):
    return str(path.relative_to(ROOT))


def links(page):
    text = page.read_text()
    inline = (child for token in MarkdownIt("js-default").parse(text) for child in token.children or ())
    targets = [child.attrs.get("href") or child.attrs.get("src") for child in inline]
    targets += re.findall(r'<img src="(.*?)"', text)
    return [target for target in targets if target and not target.startswith("http")]


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_every_relative_link_resolves(page):
    assert [link for link in links(page) if not resolves(page, link)] == []


def test_the_readme_links_every_page_of_the_manual():
    linked = set(links(ROOT / "README.md"))
    assert {name(page) for page in ROOT.glob("docs/**/*.md") if page.parent.name != "workflows"} <= linked


def test_the_manual_names_every_command_and_no_option_that_is_gone():
    page, top = (ROOT / "docs/cli.md").read_text(), get_command(app)
    assert set(re.findall(r"`fewlabel ([a-z]+)", page)) == set(top.commands)
    options = {option for command in (top, *top.commands.values()) for each in command.params for option in each.opts}
    assert set(re.findall(r"--[a-z][a-z-]*", page)) <= options | {"--help"}


def test_the_spec_reference_is_what_the_models_say():
    assert PAGE.read_text() == reference(), "Run `python docs/spec_reference.py`."


def check(spec):
    """Every cell of its grid is valid on its dataset."""
    assert plan(parse_spec(spec), lambda dataset, version: BUILTINS[dataset].summary).runs


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/**/*.json")), ids=name)
def test_every_example_is_a_valid_spec(example):
    check(json.loads(example.read_text()))


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page.read_text(), "json")], ids=name)
def test_every_spec_in_the_manual_is_valid(page):
    for block in blocks(page.read_text(), "json"):
        check(json.loads(block))
