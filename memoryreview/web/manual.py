"""Pages that show parts of docs/ in the app: the list of checks, and the recipes for connecting an agent."""

import re
from functools import cache
from itertools import pairwise

from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.safestring import SafeString
from django.utils.text import slugify
from markdown_it import MarkdownIt

from memoryreview.ingest.otlp.staged_spans import unrecorded_traces
from memoryreview.web.pages import Request, page

# A recipe's title, and the page and heading whose first code block it shows. The tests run the same blocks.
RECIPES = {
    "curl": ("how-to/connect-an-agent.md", "curl"),
    "Python": ("how-to/python.md", "Python"),
    "The OpenAI SDK": ("how-to/python.md", "The OpenAI SDK"),
    "MCP over HTTP": ("how-to/mcp.md", "Streamable HTTP"),
    "MCP over stdio": ("how-to/mcp.md", "stdio"),
    "Claude's memory tool": ("how-to/adapters.md", "Claude's memory tool"),
    "LangGraph": ("how-to/adapters.md", "LangGraph"),
    "OpenTelemetry": ("how-to/opentelemetry.md", "Sending spans"),
    "A coding agent's memory folder": ("how-to/sync.md", "Before a coding agent starts"),
}
_EXAMPLE_URL = re.compile(r"\$MEMORYREVIEW_URL|http://127\.0\.0\.1:8000")


@page()
def checks_page(request: Request) -> HttpResponse:
    return render(request, "manual.html", {"html": _render_checks()})


@cache
def _render_checks() -> SafeString:
    """Renders the section "The checks", with an id on each heading so that a finding can link to it."""
    text = _read_page("reference/checks.md")
    markdown = MarkdownIt("commonmark", {"html": False})
    tokens = markdown.parse(text.partition("\n## The checks\n")[2].partition("\n## ")[0])
    for opening, title in pairwise(tokens):
        if opening.type == "heading_open":
            opening.attrSet("id", slugify(title.content))
    return SafeString(markdown.renderer.render(tokens, markdown.options, {}))


def recipe(name: str) -> str:
    """Returns the recipe's code, exactly as the manual prints it."""
    page_name, heading = RECIPES[name]
    section = _read_page(page_name).partition(f"\n## {heading}\n")[2]
    return next(token.content for token in MarkdownIt().parse(section) if token.type == "fence").rstrip()


@page()
def connect_page(request: Request) -> HttpResponse:
    url = settings.PUBLIC_URL
    snippets = (
        _EXAMPLE_URL.sub(url, recipe(name)).replace("Client()", f'Client("{url}")') for name in RECIPES
    )
    context: dict[str, object] = {"url": url, "recipes": list(zip(RECIPES, snippets, strict=True))}
    context["unrecorded"] = unrecorded_traces(actor=request.actor)[:20]
    return render(request, "settings/connect.html", context)


def _read_page(name: str) -> str:
    return (settings.ASSETS / "docs" / name).read_text(encoding="utf-8")
