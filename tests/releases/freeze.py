"""Writes what this release stores and answers, for every later release to be tested against.

    .venv/bin/python -m tests.releases.freeze VERSION

Run it once for a release whose tables or API changed. What it has written is never edited.
"""

import json
import os
import sys
import zipfile
from pathlib import Path
from unittest.mock import patch

import django
from django.conf import settings
from django.db import connection


def populate(world):
    from memoryreview import tasks
    from memoryreview.core.episodes import search_index
    from tests.evidence.replay.agents import follows_the_rule
    from tests.ingest.test_stores import load

    said = [{"role": "user", "content": "Zoë 想退款。"}, {"role": "assistant", "content": "A voucher."}]
    first = world.episode(key="run-1", messages=said, score=0.5, metadata={"team": "web"})
    world.agent.post(f"/episodes/{first['id']}/feedback", {"outcome": "failure", "feedback": "Too slow."})
    world.replayable(10)
    proposal = world.propose(sources=[world.episode()["id"], {"episode": "run-1", "quote": "想退款"}])
    world.play(follows_the_rule)
    memory = world.read(world.decide(proposal)["memory"])
    world.act(world.edit(memory, not_when="It was bought in a shop."), "revert")
    world.episode(receipt=world.recall()["receipt"])
    world.memory("Likes tea.", "shop", subject="kim", kind="preference")
    world.memory("Has a dog.", "shop", subject="lee", kind="fact")
    world.admin.post("/erasures", {"subject": "lee"})
    world.decide(world.propose("Offer a repair first.", "shop"), "downgrade", to="episodes")
    world.decide(world.propose("Never refund.", "shop"), "reject", reason="It is wrong.")
    load(world, ["Run the linter before each commit."])
    world.agent.post("/notes", {"family": "shop", "session": "s-1", "text": "In a hurry."})
    for run in world.reviewer.post("/consolidations", {"family": "shop", "strategy": "awm"})["items"]:
        tasks.consolidate(run["id"])
    world.reviewer.post("/studies", {"family": "refunds"})
    populate_the_loop(world)
    list(search_index.fill())


def populate_the_loop(world):
    """A pattern, a live trial, a promoted memory and a second opinion."""
    from memoryreview.evidence.opinion import scheduling
    from tests.learning.tool_runs import a_pattern
    from tests.standin import StandIn
    from tests.trials.conftest import Live
    from tests.world import work

    a_pattern(world)
    live = Live(world)
    trial = live.run(live.start(), "success", "failure", pairs=2)
    world.reviewer.post(f"/trials/{trial['id']}/stop")
    memory = world.memory("Weigh the parcel first.", "shipping")
    parcel = world.reviewer.post(f"/memories/{memory['id']}/parcel", {"version": 1})
    world.reviewer.post("/promotions", parcel | {"identity": "elsewhere"})
    opinion = json.dumps({"quote": "I sold my car", "answer": "contradicted"})
    with StandIn(lambda system, messages: opinion) as model, patch.dict(os.environ, model.env()):
        said = world.episode("cars", subject="ana", messages=[{"role": "user", "content": "I sold my car."}])
        world.propose("Owns a car.", "cars", kind="fact", subject="ana", sources=[said["id"]])
        scheduling.wake_worker()
        work()


def reads(world):
    lists = ["/episodes", "/proposals", "/memories", "/cases", "/consolidations", "/trials", "/audit"]
    ones = [f"{path}/{pk}" for path in lists[:3] for pk in world.admin.ids(path)]
    return [
        *(("admin", "GET", path, None) for path in (*lists, *ones, "/audit/checkpoint")),
        ("admin", "GET", "/episodes?q=voucher", None),
        ("agent", "GET", "/notes?session=s-1", None),
        ("agent", "POST", "/recall", {"family": "refunds", "query": "Refund order 9"}),
        ("agent", "POST", "/recall", {"family": "shop", "subject": "kim"}),
        ("agent", "GET", "/audit", None),
    ]


def writes(world):
    waiting = world.admin.ids("/proposals", state="pending")[0]
    memory = world.admin.get("/memories", family="refunds")["items"][0]
    lesson = {"family": "returns", "text": "Ask for the receipt.", "applies_when": "A lamp is returned."}
    return [
        (
            "agent",
            "POST",
            "/episodes",
            {"key": "run-2", "family": "returns", "task": "Return a lamp", "session": "s-2"},
        ),
        ("agent", "POST", "/episodes", {"family": "returns"}),
        ("agent", "POST", "/proposals", lesson | {"sources": ["run-2"], "confidence": 0.7}),
        ("agent", "POST", "/sessions/end", {"session": "s-1"}),
        (
            "admin",
            "POST",
            f"/proposals/{waiting}/decision",
            {"action": "reject", "revision": 1, "reason": "No."},
        ),
        (
            "admin",
            "POST",
            f"/memories/{memory['id']}/decision",
            {"action": "retire", "version": memory["version"]},
        ),
        ("admin", "PATCH", "/families/refunds", {"require_replay": True}),
        ("agent", "POST", "/feedback", {"session": "s-2", "outcome": "failure"}),
        # A pattern's recent rate changes with the date, so only its types can be compared.
        ("admin", "GET", "/families/refunds/patterns", None),
    ]


def recorded(world, calls):
    for who, *request in calls:
        response = getattr(world, who).send(*request)
        yield {"as": who, "request": request, "status": response.status_code, "answer": response.json()}


def freeze(folder):
    from memoryreview.ops import archive, database
    from tests.world import World

    folder.mkdir()
    database.prepare()
    populate(world := World())
    archive.write(folder / "backup.zip")
    connection.cursor().execute("VACUUM INTO %s", [str(settings.HOME / "copy")])
    with zipfile.ZipFile(folder / "home.zip", "w", zipfile.ZIP_DEFLATED) as home:
        home.write(settings.HOME / "copy", "memoryreview.sqlite3")
        home.write(settings.HOME / "secret_key", "secret_key")
    transcript = {"tokens": {"admin": world.admin.token, "agent": world.agent.token}}
    transcript["reads"] = list(recorded(world, reads(world)))
    transcript["writes"] = list(recorded(world, writes(world)))
    (folder / "transcript.json").write_text(json.dumps(transcript, ensure_ascii=False) + "\n", "utf-8")


if __name__ == "__main__":
    os.environ |= {"DJANGO_SETTINGS_MODULE": "tests.settings", "TEST_DATABASE_URL": ""}
    django.setup()
    freeze(Path(__file__).with_name(sys.argv[1]))
