"""The pages as plain forms, as they work with no script."""

import csv
import html
import io
import json
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.world import visible_text

MARKUP = '<script>alert(1)</script><img src=x onerror="alert(2)">'


def url(proposal):
    return f"/p/default/proposals/{proposal['id']}"


def preview_in(response):
    return html.unescape(re.search(r'data-preview=.*?<pre tabindex="0">(.*?)</pre>', response.text, re.S)[1])


def test_what_is_served_is_the_preview_byte_for_byte(world, reviewer):
    text = "\n  Two lines,\r\nwith <b> & trailing space </memory> "
    proposal = world.propose(text, not_when="In store.")
    preview = preview_in(reviewer.get(url(proposal)))
    reviewer.post(url(proposal), {"action": "approve", "revision": 1})
    assert preview in world.recall()["prompt"]
    assert world.served() == [text]


def test_the_episodes_served_are_the_preview(world, reviewer):
    proposal = world.propose()
    page = reviewer.get(url(proposal), {"do": "downgrade"}).text.partition('data-preview="episodes"')[2]
    preview = html.unescape(re.search(r"<pre[^>]*>(.*?)</pre>", page, re.S)[1])
    reviewer.post(url(proposal), {"action": "episodes", "revision": 1})
    assert "Refund order 1" in preview
    assert preview in world.recall()["prompt"]


def test_a_browsers_line_ends_and_dropped_seconds_are_not_edits(world, reviewer):
    proposal = world.propose("One\nTwo", expires_at="2099-01-01T10:30:45Z")
    form = {"action": "approve", "revision": 1, "text": "One\r\nTwo", "expires_at": "2099-01-01T10:30"}
    reviewer.post(url(proposal), form)
    assert world.reviewer.get(f"/proposals/{proposal['id']}")["revision"] == 1
    assert world.served() == ["One\nTwo"]


def test_a_conflict_keeps_what_was_typed_and_shows_what_moved(world, reviewer):
    proposal = world.propose()
    world.admin.patch(f"/proposals/{proposal['id']}", {"revision": 1, "text": "Their words."})
    response = reviewer.post(
        url(proposal) + "?do=edit", {"action": "approve", "revision": 1, "text": "My words."}
    )
    assert response.status_code == 409
    assert "My words.</textarea>" in response.text
    assert "Their words." in response.text
    assert world.served() == []


def test_typing_survives_even_when_someone_else_has_decided(world, reviewer):
    proposal = world.propose()
    world.decide(proposal, "reject", reason="No.")
    response = reviewer.post(url(proposal), {"action": "approve", "revision": 1, "text": "My words."})
    assert (response.status_code, "My words." in response.text) == (409, True)


def test_a_missing_condition_is_suggested_from_each_proposals_own_source(world, reviewer):
    ids = []
    for name in ("Nick Park", "Lara Croft"):
        source = world.episode(task=f"Who created {name}?")["id"]
        ids.append(
            world.propose(f"Search {name} first.", applies_when=None, confidence=None, sources=[source])["id"]
        )
    page = reviewer.get("/p/default/proposals/bulk", {"action": "approve", "id": ids}).text
    assert "The task is about Nick Park.</textarea>" in page
    assert "The task is about Lara Croft.</textarea>" in page


def test_approval_asks_for_a_confidence_in_plain_words(world, reviewer):
    response = reviewer.post(url(world.propose(confidence=None)), {"action": "approve", "revision": 1})
    assert (response.status_code, "Confidence: Choose a confidence" in response.text) == (422, True)


def test_a_decision_moves_on_within_the_chosen_family(world, reviewer):
    first, _, third = world.propose("A."), world.propose("B.", "billing"), world.propose("C.")
    response = reviewer.post(url(first) + "?family=refunds", {"action": "approve", "revision": 1})
    assert response.url == url(third) + "?family=refunds"
    assert (
        reviewer.post(response.url, {"action": "approve", "revision": 1}).url == "/p/default/?family=refunds"
    )


def test_a_stale_proposal_can_be_moved_onto_the_current_version(world, reviewer):
    memory = world.memory()
    proposal = world.change("update", memory, text="Refund in cash.")
    world.act(memory, "edit", edits={"not_when": "In store."})
    assert "Stale." in reviewer.get(url(proposal)).text
    reviewer.post(url(proposal), {"action": "rebase", "revision": 1, "target": f"{memory['id']}:2"})
    reviewer.post(url(proposal), {"action": "approve", "revision": 2})
    assert [(m["text"], m["not_when"]) for m in world.recall()["memories"]] == [
        ("Refund in cash.", "In store.")
    ]


def test_sources_can_be_dropped_and_added(world, reviewer):
    kept, dropped, added = (world.episode(key=key)["id"] for key in ("kept", "dropped", "added"))
    proposal = world.propose(sources=[kept, dropped])
    form = {"action": "save", "revision": 1, "sources_shown": 1, "source": kept, "add_sources": "added\r\n"}
    reviewer.post(url(proposal), form)
    assert world.agent.get(f"/proposals/{proposal['id']}")["sources"] == [kept, added]


def test_one_refusal_does_not_hold_up_a_bulk_decision(world, reviewer):
    sound, moved = world.propose("A."), world.propose("B.")
    world.admin.patch(f"/proposals/{moved['id']}", {"revision": 1, "text": "B, edited."})
    form = {"id": [sound["id"], moved["id"]], f"{sound['id']}-seen": 1, f"{moved['id']}-seen": 1}
    response = reviewer.post("/p/default/proposals/bulk?action=approve", form)
    assert (response.status_code, "1 was left out" in response.text) == (409, True)
    assert world.served() == ["A."]
    assert world.reviewer.get(f"/proposals/{sound['id']}")["decision"]["in_bulk"]


def test_proposals_from_one_task_are_grouped_in_the_queue(world, reviewer):
    for text, task in (("First.", "Same task"), ("Between.", "Another"), ("Second.", "same  TASK")):
        world.propose(text, sources=[world.episode(task=task)["id"]])
    page = visible_text(reviewer.get("/p/default/"))
    assert (
        page.index("2 related proposals")
        < page.index("First.")
        < page.index("Second.")
        < page.index("Between.")
    )


def test_the_evidence_shows_who_said_each_line_and_marks_the_quote(world, reviewer):
    messages = [{"role": "user", "content": "I drink  tea"}, {"role": "assistant", "content": "You like it."}]
    episode = world.episode(messages=messages)
    page = reviewer.get(url(world.propose(sources=[{"episode": episode["id"], "quote": "drink tea"}]))).text
    assert re.search(r'speaker">user</span>\s*<div[^>]*>I <mark>drink  tea</mark>', page)
    assert re.search(r'speaker">assistant</span>\s*<div[^>]*>You like it', page)


def test_a_long_episode_is_abridged_but_keeps_its_quote(world, reviewer):
    episode = world.episode(messages=[{"role": "user", "content": f"Step {n}."} for n in range(100)])
    page = reviewer.get(url(world.propose(sources=[{"episode": episode["id"], "quote": "Step 50."}]))).text
    assert ("<mark>Step 50.</mark>" in page, "Step 49." in page, "Show 40 more steps" in page) == (
        True,
        False,
        True,
    )


def test_the_preview_warns_of_a_memory_that_could_never_fit(world, reviewer):
    assert "can never fit" in reviewer.get(url(world.propose("word " * 3000))).text


def test_another_reviewer_on_the_proposal_is_shown(world, reviewer):
    presence = url(world.propose()) + "/presence?revision=1"
    assert "looking" not in world.browser("admin").post(presence).text
    assert "default-admin is looking" in reviewer.post(presence).text


def test_a_memory_shows_its_use_by_version(world, reviewer):
    memory = world.memory()
    world.episode(receipt=world.recall()["receipt"], outcome="failure")
    assert "served 1 time: 0 succeeded, 1 failed" in visible_text(reviewer.get("/p/default/memories"))
    world.act(memory, "edit", edits={"text": "Refund in cash."})
    assert "no recorded use" in reviewer.get("/p/default/memories").text


def test_try_a_recall_shows_an_agents_very_prompt(world, reviewer):
    world.memory("周末喜欢去爬山看日出", subject="kim")
    page = reviewer.get("/p/default/families/refunds", {"query": "爬山", "subject": "kim"}).text
    assert html.escape(world.recall(query="爬山", subject="kim")["prompt"]) in page


def test_text_from_agents_stays_text_on_every_page(world, reviewer):
    name = '"><img src=x onerror=alert(3)>'
    call = {"id": "1", "function": {"name": MARKUP, "arguments": MARKUP}}
    messages = [{"role": MARKUP, "content": MARKUP, "tool_calls": [call]}]
    episode = world.episode(
        name, task=MARKUP, key=MARKUP, subject=MARKUP, messages=messages, metadata={"a": MARKUP}
    )
    source = {"episode": episode["id"], "quote": "alert(1)"}
    memory = world.memory(MARKUP, name, applies_when=MARKUP, sources=[source], subject=MARKUP)
    update = world.change("update", memory, text=MARKUP + " more", rationale=MARKUP, not_when=MARKUP)
    paths = ["", "memories", "episodes", "families", "audit", f"families/{name}", f"episodes/{episode['id']}"]
    paths += [f"memories/{memory['id']}?do={do}" for do in ("", "edit", "revert", "downgrade")]
    paths += [f"proposals/{update['id']}?do={do}" for do in ("", "edit", "downgrade")]
    for path in paths:
        response = reviewer.get("/p/default/" + path)
        assert response.status_code == 200
        assert not re.search("<script>|<img src=x", response.text), path
        assert "script-src 'self'" in response["Content-Security-Policy"]


def test_the_log_exports_whole_and_holds_no_formula(world, reviewer):
    world.memory(family="=HYPERLINK(1)")
    exported = {
        suffix: b"".join(reviewer.get(f"/p/default/audit/export.{suffix}").streaming_content).decode(
            "utf-8-sig"
        )
        for suffix in ("csv", "jsonl")
    }
    rows = list(csv.DictReader(io.StringIO(exported["csv"])))
    assert (len(rows), rows[-1]["family"]) == (world.seq, "'=HYPERLINK(1)")
    assert json.loads(exported["jsonl"].splitlines()[-1])["family"] == "=HYPERLINK(1)"


def test_the_log_reads_as_sentences(world, reviewer):
    world.memory()
    page = visible_text(reviewer.get("/p/default/audit", {"action": "proposal.approved"}))
    assert "default-reviewer approved Refund as a voucher." in page
    assert "recorded the episode" not in page


@pytest.mark.parametrize("path", ["", "?state=approved", "memories", "episodes", "families", "audit"])
def test_a_list_takes_as_many_queries_for_many_rows_as_for_few(world, reviewer, path):
    def queries_after_adding(families):
        for family in families:
            world.change("update", world.memory(family=family), text="Refund in cash.")
        reviewer.get("/p/default/" + path)
        with CaptureQueriesContext(connection) as queries:
            reviewer.get("/p/default/" + path)
        return len(queries)

    assert queries_after_adding("a") == queries_after_adding("bcd")
