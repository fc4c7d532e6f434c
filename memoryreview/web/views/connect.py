"""The page that tells how to connect an agent, and shows its episodes as they arrive."""

import re
from typing import Any

from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import render

from memoryreview.core.access import ADMINS
from memoryreview.core.accounts.tokens import create_token
from memoryreview.ingest.otlp.staged_spans import unrecorded_traces
from memoryreview.models import Episode
from memoryreview.schemas.accounts import TokenIn
from memoryreview.vocabulary import Role
from memoryreview.web.manual import first_code
from memoryreview.web.pages import Request, page

# Each recipe's page and heading in the manual.
GROUPS = {
    "Coding agents": {
        "Claude Code, Codex, Gemini CLI or Cursor": ("how-to/coding-agents.md", "Connect"),
        "Past sessions and other files": ("how-to/coding-agents.md", "Upload past sessions"),
        "AGENTS.md, skills or rules": ("how-to/coding-agents.md", "Keep memory in git"),
    },
    "Frameworks": {
        "OpenAI Agents SDK": ("how-to/frameworks.md", "OpenAI Agents SDK"),
        "LangChain": ("how-to/frameworks.md", "LangChain"),
        "LangGraph": ("how-to/frameworks.md", "LangGraph"),
        "Pydantic AI": ("how-to/frameworks.md", "Pydantic AI"),
        "Vercel AI SDK": ("how-to/typescript.md", "The Vercel AI SDK"),
    },
    "Any other agent": {
        "curl": ("how-to/connect-an-agent.md", "curl"),
        "Python": ("how-to/python.md", "Python"),
        "The OpenAI SDK": ("how-to/python.md", "The OpenAI SDK"),
        "MCP over HTTP": ("how-to/mcp.md", "Streamable HTTP"),
        "MCP over stdio": ("how-to/mcp.md", "stdio"),
        "Claude's memory tool": ("how-to/adapters.md", "Claude's memory tool"),
        "A LangGraph store, or langmem": ("how-to/adapters.md", "LangGraph"),
        "OpenTelemetry": ("how-to/opentelemetry.md", "Sending spans"),
    },
}
RECIPES = {name: place for group in GROUPS.values() for name, place in group.items()}
_EXAMPLE_URL = re.compile(r"\$MEMORYREVIEW_URL|http://127\.0\.0\.1:8000")


def recipe(name: str) -> str:
    return first_code(*RECIPES[name])


@page(write=ADMINS)
def connect_page(request: Request) -> HttpResponse:
    url, secret = settings.PUBLIC_URL, None
    if request.method == "POST":
        _, secret = create_token(TokenIn.read({"role": Role.AGENT}), actor=request.actor)

    def filled_in(name: str) -> str:
        return _EXAMPLE_URL.sub(url, recipe(name)).replace("Client()", f'Client("{url}")')

    context = {
        "variables": f"export MEMORYREVIEW_URL={url} MEMORYREVIEW_TOKEN={secret or 'mr_…'}",
        "secret": secret,
        "groups": [(title, [(name, filled_in(name)) for name in group]) for title, group in GROUPS.items()],
        "unrecorded": unrecorded_traces(actor=request.actor)[:20],
    }
    return render(request, "settings/connect.html", context | _newest(request))


@page()
def arrivals(request: Request) -> HttpResponse:
    """Answer 204, which leaves the page as it is, until there is a newer episode."""
    context = _newest(request)
    if str(context["newest"]) == request.GET.get("newest"):
        return HttpResponse(status=204)
    return render(request, "settings/connect.html#arrivals", context)


def _newest(request: Request) -> dict[str, Any]:
    recent = request.actor.scope(Episode.objects.all()).select_related("family").defer(*Episode.bulky)
    episodes = [each for each in recent.order_by("-seq")[:20] if not (each.origin or each.erased)][:3]
    return {"episodes": episodes, "newest": episodes[0].seq if episodes else 0}
