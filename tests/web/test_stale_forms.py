"""Each form names the state that it showed. If that has moved, nothing changes, and the page says why."""

import pytest

from memoryreview.core.accounts.members import get_member
from memoryreview.demo.story import refunds
from memoryreview.models import Family, Recheck
from memoryreview.review import rechecks
from tests.evidence.replay.agents import misled_by_the_rule

BO = "default-admin"


def bulk(action, *rows, kind="proposals"):
    return f"{kind}/bulk?action={action}" + "".join(f"&id={row['id']}" for row in rows)


@pytest.mark.parametrize("way", ["page", "bulk", "api"])
def test_an_old_undo_does_not_cancel_a_colleagues_approval(world, tab, way):
    rejected = world.decide(world.propose(), "reject", reason="No.")
    page = tab(f"proposals/{rejected['id']}" if way == "page" else bulk("undo", rejected))
    world.decide(world.decide(rejected, "undo", by=world.admin), by=world.admin)
    if way == "api":
        said = world.decide(rejected, "undo", decision=rejected["decision"]["id"], status=409)["detail"]
    else:
        said = page.press("Undo").text
    assert f"{BO} undid a decision, then {BO} approved it" in said and world.served()


@pytest.mark.parametrize("kind", ["proposals", "memories"])
def test_after_a_conflict_an_edit_keeps_the_colleagues_fields_and_sources(world, tab, kind):
    row = world.reread(world.propose()) if kind == "proposals" else world.memory()
    page = tab(f"{kind}/{row['id']}?do=edit")
    sources = [row["sources"][0]["episode"], world.episode()["id"]]
    theirs = {"not_when": "It is a gift.", "sources": sources}
    if kind == "proposals":
        world.admin.patch(f"/proposals/{row['id']}", theirs | {"revision": 1})
    else:
        world.act(row, "edit", edits=theirs, by=world.admin)
    save = "Save only" if kind == "proposals" else "Save as"

    page.press(save, text="Refund as credit.")
    assert (page.status, page.value("text"), page.value("not_when")) == (
        409,
        "Refund as credit.",
        "It is a gift.",
    )
    assert BO in page.soup.select_one("[role=alert]").text
    page.press(save)

    now = world.reviewer.get(f"/{kind}/{row['id']}")
    assert (now["text"], now["not_when"]) == ("Refund as credit.", "It is a gift.")
    assert [source["episode"] for source in now["sources"]] == sources


@pytest.mark.parametrize("kind", ["proposals", "memories"])
def test_a_panel_does_not_open_on_words_that_were_not_seen(world, tab, kind):
    row = world.propose() if kind == "proposals" else world.memory()
    page = tab(f"{kind}/{row['id']}")
    (world.revise if kind == "proposals" else world.edit)(row, text="Refund in cash.")
    page.follow("Downgrade", "#decide")
    assert page.status == 409 and "Refund in cash." in page.text and not page.soup.select("[value=tentative]")


def test_a_second_tab_changes_only_the_policy_field_that_was_edited(world, tab):
    world.policy(review_days=30)
    first, second, third = (tab("families/refunds/policy", "admin") for _ in range(3))
    first.press("Save", require_replay="on", runner="external", **{"check-vague": "block"})
    assert second.press("Save", description="Refunds.").status == 200
    assert third.press("Save", runner="model").status == 409
    assert Family.objects.get().settings == {
        "review_days": 30,
        "require_replay": True,
        "runner": "external",
        "checks": {"vague": "block"},
        "description": "Refunds.",
    }


def test_a_colleagues_change_to_the_policy_is_a_conflict_that_loses_nothing(world, tab):
    seen = world.policy(review_days=30)["seq"]
    page = tab("families/refunds/policy", "admin")
    world.person("admin", "cy").patch("/families/refunds", {"require_replay": True})
    world.admin.patch(f"/families/refunds?seen={seen}", {"description": "Refunds."}, 409)
    page.press("Save", description="Refunds.")
    assert "cy changed require replay" in page.text and Family.objects.get().policy.description is None
    page.press("Save")
    assert Family.objects.get().settings == {
        "review_days": 30,
        "require_replay": True,
        "description": "Refunds.",
    }


@pytest.mark.parametrize("button", ["Change role", "Remove"])
def test_a_role_that_has_changed_is_not_overwritten(world, tab, button):
    page = tab("settings", "admin")
    world.person("admin", "default-reviewer")
    page.press(button, "form:has([value=default-reviewer])", role="viewer")
    assert page.status == 409 and "made default-reviewer admin" in page.text
    assert get_member("default-reviewer", actor=world.operator).role == "admin"


def test_adding_a_member_again_asks_before_it_changes_their_role(world, tab):
    world.person("admin", "cy")
    page = tab("settings", "admin").press("Add the member", name="cy", role="viewer")
    assert "from admin to viewer?" in page.text and get_member("cy", actor=world.operator).role == "admin"
    page.press("Change it")
    assert get_member("cy", actor=world.operator).role == "viewer"


def test_two_edits_of_a_case_both_hold(world, tab):
    (case,) = world.cases(1, expected={"pay": "cash"})
    page = tab(f"cases/{case['id']}")
    world.admin.patch(f"/cases/{case['id']}", {"tags": ["web"]})
    assert f"{BO} edited it" in page.press("Save", expected='{"pay": "voucher"}').text
    page.press("Save")
    (now,) = world.viewer.get("/cases")["items"]
    assert (now["expected"], now["tags"]) == ({"pay": "voucher"}, ["web"])


@pytest.mark.parametrize("way", ["bulk", "page", "api"])
def test_a_conflict_that_was_not_shown_stops_an_approval(world, tab, way):
    always, never = (world.propose(f"{word} refund damaged items in cash") for word in ("Always", "Never"))
    page = tab(bulk("approve", always, never) if way == "bulk" else f"proposals/{never['id']}")
    if way != "bulk":
        world.decide(always)
    said = (
        world.decide(never, conflicts=[], status=409)["detail"]
        if way == "api"
        else page.press("Approve").text
    )
    assert "conflicts with a memory" in said and world.served() == [always["text"]]
    if way != "api":
        assert "Compare and resolve" in page.text and not page.soup.select("[name=id][checked]")


def test_the_bulk_page_gives_the_warnings_of_the_single_one(world, tab):
    memory = world.memory()
    stale = world.change("update", memory, text="Refund as credit.")
    world.edit(memory, confidence=0.5)
    page = tab(bulk("approve", stale))
    assert page.soup.select_one(".badge.warn").text == "stale" and not page.soup.select("[name=id][checked]")
    personal = world.propose("Be brief.", sources=[world.episode(subject="kim")["id"]])
    assert "only to that subject" in tab(bulk("episodes", personal)).text


def test_undoing_a_bulk_approval_takes_its_condition_and_confidence_back(world, tab):
    world.propose("Be brief.", "shop")
    rows = [
        world.propose(text, applies_when=None, confidence=None) for text in ("Ask why.", "Check the date.")
    ]
    page = tab("?family=refunds").press("Approve", id=[row["id"] for row in rows])
    page.press("Approve", confidence="0.9")
    assert len(world.served()) == 2 and page.url.endswith("?family=refunds")
    page.press("Undo", ".toast")
    after = [(each["state"], each["applies_when"], each["confidence"]) for each in map(world.reread, rows)]
    assert after == [("pending", None, None)] * 2 and page.url.endswith("?family=refunds")


def test_undoing_a_reaffirmation_brings_the_recheck_back(world, tab):
    memory = world.memory(review_by="2020-01-01T00:00:00Z")
    rechecks.flag_due()
    page = tab(f"memories/{memory['id']}").press("Reaffirm")
    assert not Recheck.objects.filter(open=True).exists()
    assert "its review date has passed" in page.press("Undo").text
    assert Recheck.objects.filter(open=True).count() == 1


def test_undoing_a_rollback_takes_its_flags_back_and_another_raises_them_again(world, tab):
    world.memory()
    world.memory(
        "Learnt under it.", "shop", sources=[world.episode("shop", receipt=world.recall()["receipt"])["id"]]
    )
    for _ in range(2):
        page = tab("families/refunds/rollback").press("Roll back", "main")
        assert Recheck.objects.filter(open=True).count() == 1
        page.press("Undo", ".toast")
        assert not Recheck.objects.filter(open=True).exists()


def test_a_fix_is_shown_before_it_is_saved_and_can_be_undone(world, tab):
    memory = world.memory(**refunds.RULE)
    proposal = world.change("update", memory, **refunds.STRIPPED)
    page = tab(f"proposals/{proposal['id']}").press("Restore what was lost")
    assert page.value("text") == refunds.RULE["text"] and page.soup.select("#fix ins")
    assert world.reread(proposal)["revision"] == 1

    page.press("Save", "#decide")
    assert world.reread(proposal)["text"] == refunds.RULE["text"]
    page.press("Undo", ".toast")
    assert world.reread(proposal)["text"] == refunds.STRIPPED["text"]
    page.follow("revision 2").press("Restore this revision")
    assert (world.reread(proposal)["text"], world.reread(proposal)["revision"]) == (refunds.RULE["text"], 4)


def test_the_fix_for_a_false_quote_removes_it(world, tab):
    proposal = world.propose(sources=[{"episode": world.episode()["id"], "quote": "Nobody ever said this."}])
    tab(f"proposals/{proposal['id']}").press("Remove the quote").press("Save", "#decide")
    assert world.reread(proposal)["sources"][0]["quote"] is None


def test_a_field_that_both_changed_shows_the_other_value(world, tab):
    world.policy()
    page = tab("families/refunds/policy", "admin")
    world.person("admin", "cy").patch("/families/refunds", {"rubric": "Be brief."})
    page.press("Save", rubric="Be kind.")
    assert "This is now “Be brief.”" in page.text and page.value("rubric") == "Be kind."


def test_what_was_typed_outlives_the_removal_of_its_case_or_memory(world, tab):
    (case,), memory = world.cases(1), world.memory()
    pages = {"task": tab(f"cases/{case['id']}"), "text": tab(f"memories/{memory['id']}?do=edit")}
    world.admin.call("DELETE", f"/cases/{case['id']}", None, 200)
    world.act(memory, "retire", by=world.admin)
    for field, page in pages.items():
        page.press("Save", **{field: "Mine."})
        assert page.status in (404, 409) and page.value(field) == "Mine." and "Save" not in page.text


def test_restored_words_still_show_the_replay_that_they_failed(world, tab):
    world.replayable(10)
    proposal = world.propose()
    world.play(misled_by_the_rule)
    world.reviewer.patch(f"/proposals/{proposal['id']}", {"revision": 1, "text": "Refund in cash."})
    page = tab(f"proposals/{proposal['id']}/revisions/1")
    assert "It did worse than" in page.text
    assert "Revision 1 had the same text, and failed its replay" in page.press("Restore").text
