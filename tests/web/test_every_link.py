"""Follows the links and opens the panels of every kind of page, as each role, on the demo and on real data.

Links that differ only in their ids are of one kind, and a few of each kind are followed. With CRAWL_ALL=1
all of them are.
"""

import json
import os
import re
from collections import Counter, deque
from html import unescape
from urllib.parse import parse_qsl, urljoin, urlsplit

import pytest
from django.db.models.functions import Length
from django.test import Client
from django.urls import resolve

from memoryreview.core.access import Actor
from memoryreview.core.accounts.members import set_member
from memoryreview.demo import add_demo, demo_project
from memoryreview.models import Episode, Proposal, User
from memoryreview.schemas.accounts import MemberIn
from tests.evidence.replay.agents import follows_the_rule
from tests.ops.fixtures import cli  # noqa: F401
from tests.paths import DATA

ROLES = ("viewer", "reviewer", "admin")
EVERYTHING = os.environ.get("CRAWL_ALL") == "1"
OF_EACH_KIND = 3
ADDRESS = re.compile(r""" (?:href|hx-get)="([^"#]+)""")
BULK = {
    "proposals": ("approve", "tentative", "episodes", "reject", "undo"),
    "memories": ("tentative", "episodes", "revert", "retire", "reaffirm"),
}


def kind_of(url):
    parts = urlsplit(url)
    query = {
        name: value if name in ("do", "state", "action") else "" for name, value in parse_qsl(parts.query)
    }
    return resolve(parts.path).url_name, *sorted(query.items())


def crawl(client, first):
    """Returns the kinds of link that it followed. Those given `first` are all opened."""
    waiting, seen, kinds = deque(first), set(first), Counter()
    while waiting:
        response = client.get(url := waiting.popleft())
        assert response.status_code in (200, 204, 286, 302), url
        if not response["Content-Type"].startswith("text/html"):
            response.getvalue()
            continue
        assert not re.search(
            r">\s*None\s*<", re.sub(r"(?s)<(pre|div class=.prose).*?</(pre|div)>", "", response.text)
        ), url
        for found in {urljoin(url, unescape(each)) for each in ADDRESS.findall(response.text)} - seen:
            seen.add(found)
            if found.startswith("/p/") and (EVERYTHING or kinds[kind_of(found)] < OF_EACH_KIND):
                kinds[kind_of(found)] += 1
                waiting.append(found)
    return {name for name, *_ in kinds}


def signed_in(project, role):
    set_member(MemberIn(name=role, role=role), actor=Actor.system(project, "test"))
    client = Client()
    client.force_login(User.objects.get(username=role), "django.contrib.auth.backends.ModelBackend")
    return client


def test_the_demo(db):
    add_demo()
    project = demo_project()
    proposals = [f"/p/{project.name}/proposals/{pk}" for pk in Proposal.objects.values_list("pk", flat=True)]
    for role in ROLES:
        assert {"why", "blame", "revision", "policy"} <= crawl(signed_in(project, role), proposals)


def load_everything(world, cli):  # noqa: F811
    """Each file in a format that can be imported is. The rest go in through the API."""
    cli("import", DATA / "native")
    for folder in (*(DATA / "traces").iterdir(), DATA / "memories/claude-code"):
        cli("import", folder, "--family", folder.name)
    for playbook in (DATA / "memories/ace").iterdir():
        cli("import", playbook, "--family", playbook.stem)
    source = [world.episode("lessons")["id"]]
    skills = json.loads((DATA / "memories/lessons/skillrl-alfworld.json").read_text())
    lessons = [(each["principle"], each["when_to_apply"]) for each in skills["general_skills"]]
    lessons += [
        (each["content"], each["when_to_use"]) for each in records("memories/lessons/reme-appworld.jsonl")
    ]
    for text, condition in lessons:
        world.propose(text, "lessons", applies_when=condition, sources=source)
    sheet = world.memory("An empty sheet.", "sheet")
    for text in dict.fromkeys(each["text"] for each in records("memories/rewrites/cheatsheet-gpt-4o.jsonl")):
        sheet = world.act(
            sheet, "edit", edits={"text": text}, by=world.admin, override=True, reason="A test."
        )
    intents = json.loads((DATA / "clinc150/data_full.json").read_text())["val"][::10]
    cases = [{"family": "clinc", "task": task, "expected": label, "tags": [label]} for task, label in intents]
    world.reviewer.post("/cases/batch", {"items": cases})


def records(name):
    return map(json.loads, (DATA / name).read_text().splitlines())


def review_some(world):
    """Puts the longest and the shortest episodes behind every kind of decision. Returns the pages."""
    ordered = list(
        Episode.objects.filter(origin=None).order_by(Length("search_text")).values_list("pk", "family__name")
    )
    pages = []
    for number, (pk, family) in enumerate([*ordered[:2], *ordered[-3:]]):
        world.policy(family, runner="external")
        world.cases(2, family)
        waiting, approved, kept = (
            world.propose(f"{word} {number}.", family, sources=[pk]) for word in ("Wait", "Ask", "Look")
        )
        world.play(follows_the_rule)
        memories = [
            world.decide(approved)["memory"],
            world.decide(kept, "downgrade", to="episodes")["memory"],
        ]
        served = world.episode(family, receipt=world.recall(family)["receipt"])["id"]
        pages += [f"episodes/{each}{tab}" for each in (pk, served) for tab in ("", "/why")]
        pages += [
            f"proposals/{waiting['id']}?do={panel}"
            for panel in ("", "edit", "downgrade", "reject", "override")
        ]
        pages += [
            f"memories/{each}?do={panel}"
            for each in memories
            for panel in ("", "edit", "downgrade", "revert")
        ]
    return pages


@pytest.mark.skipif(not DATA.is_dir(), reason="The real data is not in ../shared/data.")
def test_real_data(world, cli):  # noqa: F811
    load_everything(world, cli)
    pages = [
        "",
        *review_some(world),
        *(f"families/{each['name']}" for each in world.viewer.get("/families")["items"]),
    ]
    chosen = {kind: "&id=".join(world.viewer.ids(f"/{kind}", limit=10)) for kind in BULK}
    bulk = [f"{kind}/bulk?action={action}&id={chosen[kind]}" for kind in BULK for action in BULK[kind]]
    # The fault that this page once had showed only on some lengths of episode.
    reports = [
        f"episodes/{pk}/why" for pk in Episode.objects.filter(origin=None).values_list("pk", flat=True)
    ]
    assert len(reports) > 670
    for role, more in zip(ROLES, (reports, bulk, bulk), strict=True):
        followed = crawl(world.browser(role), [f"/p/default/{path}" for path in (*pages, *more)])
        assert {"source", "episode-messages", "reach", "audit-export", "consolidations"} <= followed
