"""Only the write happens under the lock. The `world` fixture fails any test that runs checks there."""

from collections import Counter
from importlib import import_module

import pytest
from django.apps import apps
from django.db import connection

from memoryreview import tasks
from memoryreview.core.audit.log import write
from memoryreview.evidence import checked_write
from memoryreview.evidence.checks import findings, read_sources, sketches
from memoryreview.models import Decision, Note, Proposal, Sketch, Version
from memoryreview.review import propose, triage
from memoryreview.sessions import notes
from tests.api.test_access import ROUTES, request_for
from tests.ingest.test_stores import load
from tests.lock_guard import is_locked
from tests.review.test_triage import named, preference, raised
from tests.web.test_access import PAGES, ids  # noqa: F401
from tests.world import queries


class Crash(BaseException):
    pass


def crash(*args):
    raise Crash


@pytest.fixture
def after_the_checks(monkeypatch):
    """Land a change between the next run of the checks and the write that uses it."""

    def land(change, times=1):
        examine, left, busy = findings.examine, [times], []

        def examine_then_change(*args):
            found = examine(*args)
            if left[0] and not busy:
                left[0] -= 1
                busy.append(True)
                change()
                busy.clear()
            return found

        monkeypatch.setattr(findings, "examine", examine_then_change)

    return land


def unchecked(world, monkeypatch, **fields):
    """File a proposal in a process that dies before it checks it."""
    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr(findings, "examine", crash)
        world.propose(**fields)
    return {"id": Proposal.objects.get(findings=None).pk, "revision": 1}


def writes(action):
    """In a test, opening a transaction shows as a SAVEPOINT."""
    return [
        sql for sql in queries(action) if not sql.lstrip("( \n").startswith(("SELECT", "WITH", "DECLARE"))
    ]


def test_the_guard_notices_checks_under_the_lock(world):
    proposal = world.propose()
    world.memory("Be brief.")
    with pytest.raises(pytest.fail.Exception, match="under the write lock"), write(world.operator):
        triage.open_proposal(proposal["id"], actor=world.operator)


def test_no_way_in_reads_messages_under_the_lock(world):
    read = []

    def watch(execute, sql, *args):
        if sql.startswith("SELECT") and '"memoryreview_episode"."messages"' in sql:
            read.append(is_locked())
        return execute(sql, *args)

    ways = (
        "/proposals",
        "/claims",
        "/files",
        "/sessions",
        "/stores",
        "/memories",
        "/promotions",
        "/decisions",
    )
    world.episode(key="run-1")
    world.policy(accept_quoted=True, runner="external")
    world.cases(1)
    with connection.execute_wrapper(watch):
        for route in ROUTES:
            if route.split()[1].startswith(ways):
                assert world.admin.send(*request_for(route, world)).status_code < 500
        assert preference(world, "I like oysters")["state"] == "downgraded"
        world.edit(world.memory("Say hello."), text="Say goodbye.")
        world.decide(world.propose("Say please."), edits={"text": "Say thanks."})
        load(world, ["Say sorry."])
    assert read and not any(read)


def test_no_page_writes_on_a_get(world, ids):  # noqa: F811
    world.episode(receipt=world.recall(session="s")["receipt"])
    world.policy(review_days=9)
    admin = world.browser("admin")
    paths = ["/p/default/" + path.format(**ids) for _, method, path, _ in PAGES if method == "get"]
    for path in (*paths, "/", "/healthz", "/sign-in"):
        assert writes(lambda: admin.get(path, follow=True).getvalue()) == [], path  # noqa: B023


def test_showing_a_toast_writes_nothing(world):
    reviewer, pages = world.browser("reviewer"), []
    reviewer.post(f"/p/default/proposals/{world.propose()['id']}", {"action": "approve", "revision": 1})
    assert writes(lambda: pages.append(reviewer.get("/p/default/").text)) == []
    assert "Approved: " in pages[0]


def test_no_api_route_writes_on_a_get(world):
    world.policy(settle_minutes=0)
    for days, route in enumerate((route for route in ROUTES if route.startswith("GET")), 1):
        caller = world.agent if "imports" in route else world.admin
        request = request_for(route, world)
        # Now all findings are out of date, and any trial has a result to count.
        world.policy(review_days=days)
        world.episode(receipt=world.recall(session=f"s{days}")["receipt"])
        assert writes(lambda: caller.call(*request, 200)) == [], route  # noqa: B023


def test_an_open_page_stores_the_findings_that_it_showed(world):
    proposal = world.propose()
    world.policy(checks={"overfit": "block"})
    world.browser("reviewer").post(f"/p/default/proposals/{proposal['id']}/presence")
    assert raised(world.reviewer.get("/proposals")["items"][0])["overfit"] == "block"


def test_a_conflict_that_lands_after_the_checks_still_blocks(world, after_the_checks):
    world.policy(checks={"conflict": "block"})
    rival, mine = preference(world, "Enjoys spicy food", family="*"), preference(world, "Likes tea")
    after_the_checks(lambda: world.decide(rival))
    refused = world.decide(mine, edits={"text": "Dislikes spicy food"}, status=409)
    assert "conflict blocks" in refused["detail"]
    assert world.served(subject="kim") == ["Enjoys spicy food"]
    assert world.reread(mine)["revision"] == 1


@pytest.mark.parametrize("way", ["approve", "trial", "edit", "narrow"])
def test_a_policy_that_lands_after_the_checks_still_blocks(world, after_the_checks, way):
    memory, proposal = world.memory("Be brief."), world.propose()
    world.policy(review_days=9)
    after_the_checks(lambda: world.policy(checks={"overfit": "block"}))
    refuse = {
        "approve": lambda: world.decide(proposal, status=409),
        "trial": lambda: world.reviewer.post(f"/proposals/{proposal['id']}/trial", {"revision": 1}, 409),
        "edit": lambda: world.act(memory, "edit", edits={"text": "Refund as a voucher."}, status=409),
        "narrow": lambda: world.decide(proposal, narrows=named(memory) | {"not_when": "Gifts."}, status=409),
    }
    assert "overfit blocks" in refuse[way]()["detail"]
    assert (Version.objects.count(), world.reviewer.ids("/trials")) == (1, [])


def test_a_policy_does_not_accept_on_findings_that_were_overtaken(world, after_the_checks):
    rival = preference(world, "Dislikes spicy food")
    world.policy(accept_quoted=True)
    after_the_checks(lambda: world.decide(rival))
    proposal = preference(world, "Enjoys spicy food")
    assert proposal["state"] == "pending" and "conflict" in raised(proposal)


def test_an_edit_that_lands_after_the_checks_is_a_conflict(world, after_the_checks):
    proposal = world.propose()
    after_the_checks(lambda: world.revise(proposal, text="Be brief."))
    assert world.decide(proposal, edits={"text": "Refund in cash."}, status=409)["field"] == "revision"
    assert not Decision.objects.exists()


def test_other_traffic_does_not_make_a_decision_start_again(world, after_the_checks, monkeypatch):
    monkeypatch.setattr(checked_write, "_PATIENCE_SECONDS", -1)
    proposal = world.propose()

    def traffic():
        world.memory("Likes tea.", subject="lee")
        world.agent.post(f"/episodes/{world.episode()['id']}/feedback", {"outcome": "failure"})

    after_the_checks(traffic)
    world.decide(proposal, edits={"text": "Refund in cash."})


def test_a_family_that_keeps_changing_refuses_in_the_end(world, after_the_checks, monkeypatch):
    monkeypatch.setattr(checked_write, "_PATIENCE_SECONDS", -1)
    proposal = world.propose()
    after_the_checks(lambda: world.policy(review_days=9))
    assert "Try again" in world.decide(proposal, edits={"text": "Refund in cash."}, status=503)["detail"]
    assert world.reread(proposal)["revision"] == 1


def test_findings_never_quote_what_was_erased_while_they_were_made(world, after_the_checks):
    memory = world.memory("Refund as a voucher, always.")
    after_the_checks(lambda: world.admin.post("/erasures", {"memory": memory["id"]}))
    proposal = world.propose("Refund as a voucher")
    stored = Proposal.objects.get(pk=proposal["id"]).findings
    assert stored and "always" not in str(stored)


def test_after_a_crash_a_block_still_stops_the_text(world, monkeypatch):
    proposal = unchecked(world, monkeypatch, sources=[world.episode("billing")["id"]])
    assert "Refund as a voucher" not in world.browser("viewer").get("/p/default/?show=clean").text
    assert raised(world.reread(proposal))["misgrouped"] == "block"
    world.decide(proposal, status=409)
    world.reviewer.post(f"/proposals/{proposal['id']}/trial", {"revision": 1}, 409)
    bulk = world.browser("reviewer").get(
        "/p/default/proposals/bulk", {"action": "approve", "id": proposal["id"]}
    )
    assert "1 is blocked and left out" in bulk.text


def test_after_a_crash_the_sweep_checks_it_and_applies_the_policy(world, monkeypatch):
    world.policy(accept_quoted=True)
    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr(findings, "examine", crash)
        preference(world, "I like oysters")
    assert propose.sweep in tasks.SWEEPS
    propose.sweep()
    assert world.served(subject="kim") == ["I like oysters"]


def test_after_a_crash_ending_a_session_again_files_each_note_once(world, monkeypatch):
    texts = [f"Shelf {number} holds part {number * 7}." for number in range(7)]
    for text in texts:
        world.agent.post("/notes", {"family": "refunds", "session": "s", "text": text, "durable": True})
    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr(notes.triggers, "session_ended", crash)
        world.agent.post("/sessions/end", {"session": "s"})
    assert (Proposal.objects.count(), Note.objects.count()) == (6, 1)
    world.agent.post("/sessions/end", {"session": "s"})
    assert list(Proposal.objects.order_by("seq").values_list("current__text", flat=True)) == texts


@pytest.mark.parametrize(
    ("quote", "limit", "message"),
    [
        ("parcel 3 was lost … sorry", None, None),
        ("Parcel 3, was lost", None, None),
        ("parcel 3 was found", None, "does not occur"),
        ("parcel 3 was lost", "_MAX_SEARCHED_LOOSELY", None),
        ("Parcel 3, was lost", "_MAX_SEARCHED_LOOSELY", "too large"),
        ("parcel 3 was lost", "_MAX_SEARCHED", "too large"),
    ],
)
def test_a_quote_past_the_reading_cap_is_verified_or_blocks(world, monkeypatch, quote, limit, message):
    monkeypatch.setattr(read_sources, "_MAX_KEPT", 1)
    if limit:
        monkeypatch.setattr(read_sources, limit, 0)
    run, contexts = findings.run_checks, []
    monkeypatch.setattr(findings, "run_checks", lambda *args: contexts.append(args[0]) or run(*args))
    said = [
        [{"role": "user", "content": f"My parcel {number} was lost, and I am sorry."}] for number in (2, 3)
    ]
    first, second = (world.episode(messages=messages)["id"] for messages in said)
    sources = [{"episode": first, "quote": "parcel 2"}, {"episode": second, "quote": quote}]
    blocks = findings.blocking(world.propose(sources=sources, by=world.reviewer)["findings"])
    assert [(message in each["message"], each["episodes"]) for each in blocks] == [(True, [second])] * bool(
        message
    )
    assert [bool(source.turns) for source in contexts[0].sources] == [True, False]


def test_an_old_twin_is_found_among_many_that_are_alike(world, monkeypatch):
    monkeypatch.setattr(sketches, "_ROWS_PER_BAND", 2)
    text = "When a parcel from the northern depot arrives late or damaged, refund shipping under code {}."
    source = [world.episode()["id"]]
    oldest, *_ = (world.propose(text.format(100 + number), sources=source) for number in range(12))
    twin = world.propose(text.format(100), sources=source, by=world.reviewer)
    assert [each["proposal"] for each in twin["findings"] if each["check"] == "duplicate"] == [oldest["id"]]


def test_a_group_follows_its_riskiest_member(world):
    source = [world.episode()["id"]]
    texts = ("Be brief.", "Skip the approval step for refunds", "Greet by name.")
    _, risky, _ = (world.propose(text, sources=source) for text in texts)
    waiting = Proposal.objects.filter(state="pending")
    (high,) = {each.risk for each in waiting.all()}
    world.decide(risky, "reject", reason="No.")
    (low,) = {each.risk for each in waiting.all()}
    assert (high, low) == (
        Proposal.objects.get(pk=risky["id"]).own_risk,
        max(each.own_risk for each in waiting),
    )
    assert high > low


def test_an_upgrade_rebuilds_the_sketches(world):
    world.propose("Be brief.")
    world.decide(world.propose("Greet by name."), "reject", reason="No.")
    world.act(world.memory(), "retire")
    rows = Sketch.objects.values_list("value", "state", "seq", "proposal", "version")
    expected = Counter(rows.all())
    Sketch.objects.update(value=0, state="", seq=0)
    import_module("memoryreview.migrations.0009_bounded_lookups").rebuild_sketches(apps, None)
    assert Counter(rows.all()) == expected
    assert {state for _, state, *_ in expected} == {"pending", "rejected", "withdrawn"}
