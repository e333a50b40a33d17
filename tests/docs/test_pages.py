"""Links lead somewhere, and what the README quotes is current."""

from textwrap import indent

import pytest

from benchmarks.gallery import SPECS
from tests.support.pages import PAGES, ROOT, anchors, relative_links, snippets

README = PAGES["README.md"]


@pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
def test_relative_links_resolve(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = page.parent / (path or page.name)
        return target.exists() and (not anchor or anchor in anchors(target))

    assert [link for link in relative_links(page) if not resolves(link)] == []


def test_the_readme_lists_every_page():
    assert {f"docs/{name}" for name in PAGES.keys() - {"README.md"}} <= set(relative_links(README))


@pytest.mark.parametrize(
    ("language", "source", "margin"), [("pde", "specs/allen_cahn.pde", ""), ("py", "generated/allen_cahn.py", "    ")]
)
def test_the_readme_quotes_the_current_files(language, source, margin):
    excerpt = next(snippet.text for snippet in snippets(README) if snippet.language == language)
    assert indent(excerpt, margin) in (ROOT / source).read_text("utf-8")


def test_the_gallery_has_every_spec_and_picture():
    specs = {f"../specs/{path.name}" for path in (ROOT / "specs").glob("*.pde")}
    assert specs | {f"images/{name}.png" for name in SPECS} <= set(relative_links(PAGES["gallery.md"]))
