import re
from itertools import pairwise
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from tests.paths import DOCS, ROOT

PAGES = sorted([*ROOT.glob("*.md"), *DOCS.rglob("*.md"), *ROOT.glob("benchmarks/**/README.md")])


def parse(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def relative_links(page):
    """Yields the file and the anchor of each link or image that stays in the repository."""
    for block in parse(page):
        for token in block.children or []:
            address = token.attrGet("href") or token.attrGet("src")
            if address and not (url := urlsplit(address)).scheme:
                target = page.parent / unquote(url.path) if url.path else page
                yield target.resolve(), unquote(url.fragment)


def anchors(page):
    """Returns the anchor that GitHub gives each heading."""
    titles = [title.content for opening, title in pairwise(parse(page)) if opening.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_relative_link_resolves(page):
    for target, anchor in relative_links(page):
        assert target.exists() and target.is_relative_to(ROOT), f"No such file: {target}"
        assert not anchor or anchor in anchors(target), f"No such heading: {target}#{anchor}"


def test_the_index_lists_every_page():
    index = DOCS / "README.md"
    listed = {target for target, _ in relative_links(index)}
    assert set(DOCS.rglob("*.md")) - listed == {index}
