"""Shows parts of docs/ in the app."""

import re
from functools import cache
from itertools import pairwise

from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.safestring import SafeString
from django.utils.text import slugify
from markdown_it import MarkdownIt

from memoryreview.web.pages import Request, page

# The app serves no other page of the manual, so such a link becomes plain text.
_LINK_TO_A_PAGE = re.compile(r"\[([^\]]*)\]\([\w./-]+\.md[^)]*\)")


@page()
def checks_page(request: Request) -> HttpResponse:
    return render(request, "manual.html", {"html": _render_checks()})


@cache
def _render_checks() -> SafeString:
    """Renders the section "The checks", with an id on each heading so that a finding can link to it."""
    text = _read_page("reference/checks.md")
    text = _LINK_TO_A_PAGE.sub(r"\1", text)
    markdown = MarkdownIt("commonmark", {"html": False})
    tokens = markdown.parse(text.partition("\n## The checks\n")[2].partition("\n## ")[0])
    for opening, title in pairwise(tokens):
        if opening.type == "heading_open":
            opening.attrSet("id", slugify(title.content))
    return SafeString(markdown.renderer.render(tokens, markdown.options, {}))


def first_code(page_name: str, heading: str) -> str:
    """Returns the first block of code under a heading, exactly as the manual prints it."""
    section = _read_page(page_name).partition(f"\n## {heading}\n")[2]
    return next(token.content for token in MarkdownIt().parse(section) if token.type == "fence").rstrip()


def _read_page(name: str) -> str:
    return (settings.ASSETS / "docs" / name).read_text(encoding="utf-8")
