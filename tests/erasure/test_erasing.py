"""Erasure is complete. The `world` fixture also checks, after each test, that the log still verifies."""

import json

import pytest
from django.db import connection, transaction

from memoryreview.models import Episode, Memory, Proposal, Run, Version

MARKER = "zq7731marker"


def tables_holding(text):
    found = []
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT * FROM {connection.ops.quote_name(table)}")
            found += [table] if text in repr(cursor.fetchall()).lower() else []
    return found


def erase(world, status=None, **named):
    return world.admin.post("/erasures", named, status)


def said(text):
    return [{"role": "user", "content": text}, {"role": "assistant", "content": "Noted."}]


def plant(world, subject):
    """The marker, in every place that a subject's words can get to. Returns what must survive."""
    world.replayable(2)
    own = world.episode(
        subject=subject, key=f"{MARKER}-key", task=None, messages=said(f"I live at {MARKER}.")
    )
    world.agent.post(f"/episodes/{own['id']}/feedback", {"feedback": MARKER})
    world.reviewer.post(
        "/cases/batch",
        {"items": [{"family": "refunds", "subject": subject, "task": MARKER, "expected": "x"}]},
    )
    cited = {"episode": own["id"], "quote": f"I live at {MARKER}."}
    fact = world.propose(f"Lives at {MARKER}.", subject=subject, kind="fact", sources=[cited], key=MARKER)
    world.play(lambda run: f"{run['task']} {run['prompt']}")
    world.reviewer.post(f"/proposals/{fact['id']}/comments", {"text": f"Is {MARKER} right?"})
    memory = world.read(world.decide(fact, reason=f"Saw {MARKER}.")["memory"])
    world.act(world.edit(memory, text=f"Lives near {MARKER}."), "revert", reason=MARKER)
    world.decide(
        world.propose(f"Lives at {MARKER}!", "*", subject=subject, sources=[own["id"]]),
        "reject",
        reason=MARKER,
    )
    shared = world.propose("Confirm the address first.", sources=[cited, world.episode()["id"]])
    world.play(lambda run: run["prompt"])
    world.reviewer.post(f"/proposals/{shared['id']}/comments", {"text": f"Like at {MARKER}."})
    shared = world.decide(shared, reason="Two good sources.")["memory"]
    world.reviewer.post(f"/episodes/{own['id']}/decision", {"action": "pin", "share": True})
    assert MARKER in world.recall()["prompt"]
    return shared


def test_a_subject_goes_from_every_table_and_every_answer(world):
    subject = f"{MARKER}-person"
    shared, before = plant(world, subject), world.seq
    assert len(tables_holding(MARKER)) >= 12
    preview = erase(world, subject=subject, dry_run=True)
    assert world.seq == before
    counts = erase(world, subject=subject)
    assert counts | {"files_pending": False} == preview
    assert (counts["episodes"], counts["memories"], counts["retired"], counts["flagged"]) == (1, 1, 2, 1)
    assert tables_holding(MARKER) == []
    for as_of in (None, before):
        recalled = world.recall(subject=subject, as_of=as_of, by=world.viewer)
        assert [memory["id"] for memory in recalled["memories"]] == [shared] and not recalled["episodes"]
    assert (
        world.viewer.get(f"/memories/{shared}/versions")["items"][0]["decision"]["reason"]
        == "Two good sources."
    )
    assert not any(erase(world, subject=subject)[name] for name in ("episodes", "versions", "flagged"))


def test_every_page_still_opens_and_keeps_who_and_when(world):
    plant(world, "kim")
    erase(world, subject="kim")
    paths = [
        "",
        "?state=rejected",
        "?state=approved",
        "rechecks",
        "memories?status=retired",
        "episodes",
        "audit",
    ]
    paths += [
        "families/refunds",
        "families/refunds/cases",
        "families/refunds/history?start=1",
        "families/refunds/rollback?to=20",
    ]
    paths += [
        f"memories/{m.pk}{tab}"
        for m in Memory.objects.all()
        for tab in ("", "?version=1", "?do=revert", "/blame", "/reach")
    ]
    paths += [f"proposals/{each.pk}" for each in Proposal.objects.all()]
    paths += [f"episodes/{each.pk}" for each in Episode.objects.all()]
    admin = world.browser("admin")
    for path in paths:
        page = admin.get(f"/p/default/{path}")
        assert page.status_code == 200 and MARKER not in page.text and ">None<" not in page.text, path
    gone = Memory.objects.get(erased_seq__isnull=False)
    versions = world.viewer.get(f"/memories/{gone.pk}/versions")["items"]
    assert [(each["erased"], each["decision"]["actor"]) for each in versions[1:]] == [
        (True, "user:default-reviewer")
    ] * 3
    for path in ("/proposals", "/memories", "/episodes", "/cases", "/audit"):
        assert MARKER not in json.dumps(world.viewer.get(path))


def test_all_of_a_subjects_episodes_go_and_nobody_elses(world, monkeypatch):
    monkeypatch.setattr("memoryreview.core.audit.tombstones._NAMED_BY_ONE_EVENT", 40)
    items = [{"family": f"f{n % 3}", "subject": "kim-lee", "task": f"{MARKER} {n}"} for n in range(101)]
    world.agent.post("/episodes/batch", {"items": items})
    others = [world.episode(subject=name)["id"] for name in ("kim_lee", "%", "kim-lee2")]
    assert erase(world, subject="kim-lee")["episodes"] == 101
    assert sorted(world.viewer.ids("/episodes")) == sorted(others)
    assert tables_holding(MARKER) == []


def test_what_rests_on_an_episode_alone_goes_and_the_rest_is_flagged(world):
    gone, kept = world.episode(key="run-1")["id"], world.episode()["id"]
    alone, both = world.memory("Alone.", sources=[gone]), world.memory("Both.", sources=[gone, kept])
    against = {"episode": kept, "stance": "contradicts"}
    waiting = [
        world.propose(text, sources=cited) for text, cited in (("A.", [gone, against]), ("B.", [gone, kept]))
    ]
    counts = erase(world, episode="run-1")
    assert (counts["retired"], counts["withdrawn"], counts["flagged"]) == (1, 1, 2)
    assert world.served() == ["Both."] and world.read(alone["id"])["status"] == "retired"
    assert [each.memory_id for each in Memory.objects.get(pk=both["id"]).rechecks.filter(open=True)] == [
        both["id"]
    ]
    first, second = map(world.reread, waiting)
    assert (first["state"], first["text"], second["state"]) == ("withdrawn", None, "pending")
    assert [each["episodes"] for each in second["findings"] if "erased" in each["message"]] == [[gone]]
    assert world.viewer.get(f"/episodes/{gone}", 404) and world.propose(sources=[gone], status=422)
    world.agent.post(f"/episodes/{gone}/feedback", {"feedback": MARKER}, 404)


def test_a_shared_lesson_goes_only_if_it_repeats_what_no_other_source_holds(world):
    gone = world.episode(task=f"Order {MARKER} of item sku-12345")["id"]
    sources = [gone, world.episode(task="Return sku-12345")["id"]]
    world.memory(f"Orders like {MARKER} need care.", sources=sources)
    world.memory("Item sku-12345 needs care.", sources=sources)
    erase(world, episode=gone)
    assert world.served() == ["Item sku-12345 needs care."] and tables_holding(MARKER) == []


def test_a_memory_goes_with_its_proposals_prompts_and_the_merge_that_carried_it_on(world):
    secret, other = world.memory("The vault opens with zanzibarian words."), world.memory("Be brief.")
    world.replayable(2)
    bystander = world.propose("Greet the customer.")
    world.play(lambda run: run["prompt"])
    world.decide(world.change("update", secret, confidence=0.5), "reject", reason="No.")
    world.propose("The vault opens with zanzibarian words!")
    world.decide(
        world.change(
            "merge",
            secret,
            other,
            text="Be brief. The vault opens with zanzibarian words.",
            applies_when="Always",
            confidence=0.5,
        )
    )
    erase(world, memory=secret["id"])
    assert tables_holding("zanzibarian") == [] and world.served() == []
    assert world.reread(bystander)["text"] == "Greet the customer."
    assert world.act(world.read(other["id"]), "revert")["text"] == "Be brief."


def test_a_tombstone_is_never_restored(world):
    episode = world.episode()["id"]
    proposal = world.decide(world.propose(sources=[episode]))
    approved = world.seq
    erase(world, episode=episode)
    memory = world.read(proposal["memory"])
    world.act(memory, "revert", status=409)
    assert "erased" in world.act(memory, "revert", to_version=1, status=409)["detail"]
    world.decide(proposal, "undo", status=409)
    retirement = world.viewer.get(f"/memories/{memory['id']}/versions")["items"][0]["decision"]
    world.reviewer.post(f"/decisions/{retirement['id']}/undo", None, 409)
    world.reviewer.post("/families/refunds/rollback", {"to": approved, "seq": memory["seq"]}, 409)
    assert world.served() == []


def test_a_run_in_flight_cannot_write_it_back_and_the_replay_can_start_again(world):
    world.replayable(3)
    sources = [world.episode(task=MARKER)["id"], world.episode()["id"]]
    proposal = world.propose(sources=sources)
    runs = world.claim()
    erase(world, episode=sources[0])
    for run in runs:
        status = 409 if MARKER in run["prompt"] else 200
        world.runner.post(f"/replay/runs/{run['id']}", {"output": run["prompt"]}, status)
    assert world.reread(proposal)["replay"]["state"] == "error" and tables_holding(MARKER) == []
    world.reviewer.post(f"/proposals/{proposal['id']}/replay")
    assert world.play(lambda run: run["prompt"]) and world.reread(proposal)["replay"]["state"] == "done"
    assert tables_holding(MARKER) == [] and Run.objects.filter(state="stopped").count() == 3


def test_another_processs_index_is_rebuilt(world, monkeypatch):
    sources = [world.episode(task=MARKER)["id"], world.episode(task="Stays")["id"]]
    world.decide(world.propose(sources=sources), "downgrade", to="episodes")
    before = world.recall()
    monkeypatch.setattr("memoryreview.erasure.eraser.drop_families", lambda families: None)
    erase(world, episode=sources[0])
    after = world.recall()
    assert [each["id"] for each in after["episodes"]] == sources[1:] and after["seq"] > before["seq"]


def test_verify_catches_a_tombstone_that_is_forged_refilled_or_denied(world):
    gone, kept = world.episode(), world.memory()
    erase(world, episode=gone["id"])
    row = Episode.objects.filter(pk=gone["id"])
    forge = {"erased_seq": world.seq, "text": None, "applies_when": None, "salt": None}
    for rows, edit in [
        (row, {"task": "Back"}),
        (row, {"erased_seq": None}),
        (row, {"outcome": "failure"}),
        (Version.objects.filter(memory=kept["id"]), forge),
    ]:
        with transaction.atomic():
            rows.update(**edit)
            assert world.fault(), edit
            transaction.set_rollback(True)


@pytest.mark.parametrize(
    ("named", "status"),
    [({}, 422), ({"subject": "a", "memory": "b"}, 422), ({"episode": "x"}, 404), ({"memory": "x"}, 404)],
)
def test_it_must_name_one_thing_that_exists(world, named, status):
    assert erase(world, status, **named)["detail"]


def test_the_page_previews_and_refuses_when_more_would_go_than_was_shown(world):
    world.memory("Likes tea.", subject="kim")
    admin, url = world.browser("admin"), "/p/default/settings/erasure"
    preview = admin.post(url, {"subject": "kim"})
    assert "Likes tea." in preview.text and world.served(subject="kim")
    confirmed = {"subject": "kim", "sure": "on", "seen": preview.context["plan"].mark}
    world.memory("Has a dog.", subject="kim")
    again = admin.post(url, confirmed)
    assert again.status_code == 409 and "Has a dog." in again.text
    done = admin.post(url, confirmed | {"seen": again.context["plan"].mark}, follow=True)
    assert "a subject" in done.text and "kim" not in done.text and not world.served(subject="kim")


def claim(world, text, **fields):
    body = {"family": "refunds", "text": text, "applies_when": "Always.", "confidence": 0.5}
    return world.agent.post("/claims", body | fields)


def test_a_stand_in_goes_with_its_last_citer_and_not_before(world):
    first = claim(world, f"Ask {MARKER}.", session="a")
    claim(world, f"Ask {MARKER}.", session="b")
    memory = world.read(world.decide(first)["memory"])
    theirs = world.episode(subject="kim", task="Order 88213")["id"]
    world.change("update", memory, text="Mind order 88213.", sources=[theirs])
    assert erase(world, subject="kim")["episodes"] == 1 and world.served() == [f"Ask {MARKER}."]
    erase(world, memory=memory["id"])
    assert tables_holding(MARKER) == []


def test_a_memory_goes_with_its_duplicates_and_its_rejected_copies(world):
    text = f"Always ask {MARKER} first."
    world.decide(world.propose(text), "reject", reason="No.")
    proposal = world.propose(text)
    world.decide(world.decide(proposal), "undo")
    erase(world, memory=world.decide(proposal)["memory"])
    assert tables_holding(MARKER) == []


@pytest.mark.parametrize("name", ["cust-4", "user:4471", "Kim Lee"])
def test_a_subjects_name_goes_from_what_cites_them_and_is_only_pointed_out_elsewhere(world, name):
    stranger = world.decide(claim(world, f"Refuse credit to {name}, who is bankrupt."))["memory"]
    earlier = world.edit(world.memory(f"Greet {name} warmly."), text="Greet everyone.")
    sources = [world.episode(subject=each)["id"] for each in (name, f"{name}2")]
    cited = world.memory(f"Give {name} a voucher.", sources=sources)
    rejected = world.decide(world.propose("Waive every fee."), "reject", reason=f"{name} sued us.")
    waiting = world.propose(f"Call {name} back.")

    listed = {(item["action"], item["id"]) for item in erase(world, subject=name)["items"]}

    kept = {("flag", stranger), ("keep", earlier["id"]), ("keep", rejected["id"]), ("flag", waiting["id"])}
    assert kept | {("retire", cited["id"])} <= listed
    assert sorted(world.served()) == ["Greet everyone.", f"Refuse credit to {name}, who is bankrupt."]
    assert Memory.objects.get(pk=stranger).rechecks.get(open=True).cause == "erased-words"
    assert "has just been erased" in world.reread(waiting)["comments"][0]["text"]


def test_a_short_name_or_a_shared_code_takes_nobody_elses_words(world):
    sources = [world.episode(subject="2", task="The 30-day plan")["id"], world.episode(task="Other")["id"]]
    world.memory("Wait 2 days.", sources=sources)
    world.agent.post(
        "/notes", {"family": "shop", "subject": "bob", "session": "s", "text": "Has 2 on the 30-day plan."}
    )
    assert erase(world, subject="2")["notes"] == 0 and world.served() == ["Wait 2 days."]
