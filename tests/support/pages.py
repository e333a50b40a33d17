"""The manual's pages, taken apart into code blocks, links and headings."""

import re
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

ROOT = Path(__file__).parents[2]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}

_FENCED = re.compile(r'^ *```(\w*)(?: title="(.+?)")?\n(.*?)^ *```$', re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Snippet:
    language: str
    file: str | None  # the name that the reader is to save it under
    text: str
    line: int  # of its opening fence


def snippets(page):
    text = page.read_text("utf-8")
    return [
        Snippet(block[1], block[2], dedent(block[3]), text.count("\n", 0, block.start()) + 1)
        for block in _FENCED.finditer(text)
    ]


def relative_links(page):
    without_code = re.sub(r"`[^`\n]*`", "", _prose(page))
    return [target for target in re.findall(r"\]\(([^)\s]+)\)", without_code) if "://" not in target]


def anchors(page):
    """Its headings, as GitHub spells them in a link."""
    headings = re.findall(r"^#+ (.*)", _prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def _prose(page):
    return _FENCED.sub("", page.read_text("utf-8"))
