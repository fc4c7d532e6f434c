import re

from tests.paths import DOCS

NEEDED = {"applies_when": "A refund is due.", "confidence": 0.8}


def recipe(page, heading):
    """The first fenced block under the heading."""
    section = (DOCS / page).read_text().partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return re.search(r"```\w+\n(.*?)```", section, re.DOTALL)[1]


def waiting(world):
    return world.viewer.get("/proposals", state="pending", limit=500)["items"]


def approve_all(world):
    """As a reviewer would, giving a condition and a confidence where there is none."""
    for proposal in waiting(world):
        edits = {name: value for name, value in NEEDED.items() if proposal[name] is None}
        world.decide(proposal, edits=edits, by=world.admin, override=True, reason="Read it.")
