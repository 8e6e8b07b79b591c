"""Every relative link in the project's Markdown, and every page of the manual that a file names, leads somewhere."""

import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from tests.support.toy import write

ROOT = Path(__file__).parents[2]
PAGES = ("*.md", "docs/**/*.md", "skills/**/*.md", "tasks/bundled/**/*.md")
PACKAGES = ("waggle", "coordinator", "worker", "verifier", "tasks", "evidence_board", "benchmarks")
SOURCES = ("*.y*ml", ".env.example", "Dockerfile", "action/*", *(f"{package}/**/*.[hp]*" for package in PACKAGES))


def parse(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def anchors(page):
    """The anchors that GitHub gives to a page's headings."""
    tokens = parse(page)
    headings = [tokens[at + 1].content for at, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    targets = [child.attrGet("href") or child.attrGet("src") for token in parse(page) for child in token.children or []]
    return [target for target in targets if target and "://" not in target]


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def broken_links(page):
    return [link for link in links(page) if not resolves(link, page)]


def files(patterns):
    return sorted(path for pattern in patterns for path in ROOT.glob(pattern) if path.suffix != ".pyc")


@pytest.mark.parametrize("page", files(PAGES), ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_and_anchor_resolves(page):
    assert broken_links(page) == []


def test_a_missing_file_or_heading_is_found(tmp_path):
    page = "# `[run]` it\n\n[a](#run-it) [b](#gone) ![c](gone.png)\n\n| x |\n|---|\n| [d](b.md#code) [e](b.md#here) |\n"
    write(tmp_path, {"a.md": page, "b.md": "## Here\n\n```sh\n# code\n```\n"})
    assert broken_links(tmp_path / "a.md") == ["#gone", "gone.png", "b.md#code"]


def test_the_readme_leads_to_every_page_of_the_manual():
    linked = {ROOT / link for link in links(ROOT / "README.md")}
    assert set(ROOT.glob("docs/**/*.md")) - linked == set()


def test_the_pages_that_messages_and_comments_name_exist():
    named = {
        (source, link)
        for source in files(SOURCES)
        for link in re.findall(r"\bdocs/[\w/-]+\.md(?:#[\w-]+)?", source.read_text(errors="replace"))
    }
    assert named
    assert [(source, link) for source, link in named if not resolves(link, ROOT / "README.md")] == []


def test_the_table_of_the_source_has_every_folder_and_nothing_that_is_gone():
    source = (ROOT / "docs/design.md").read_text().partition("## The source")[2]
    listed = set()
    for layer, names in re.findall(r"^\| (\d?) ?\| ([*`].*?) \|", source, re.MULTILINE):
        paths = re.findall(r"`(.+?)`", names)
        if layer:
            package = ROOT / paths[0]
        else:
            listed |= {package / path for path in paths}
    assert [path for path in listed if not path.exists()] == []
    packages = {path.parent for path in listed}
    assert {module.parent for package in packages for module in package.glob("*/__init__.py")} - listed == set()
