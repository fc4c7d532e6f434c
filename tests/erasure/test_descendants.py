"""An erasure destroys all that descends from the erased data and repeats it, and nothing else."""

import json

import pytest

from memoryreview.models import Memory, Recheck, Upload
from tests.erasure.test_erasing import erase, said, tables_holding
from tests.ingest.test_uploads import Page, lines

PRIVATE = "My husband left me and I sleep in the car."
WORDS = "sleep in the car"


def confide(world, text=PRIVATE, **fields):
    """The subject's episode, and somebody else's."""
    own = world.episode(subject="kim", task=None, messages=said(f"Hello, I need a refund. {text}"), **fields)
    return [own["id"], world.episode(task=None, messages=said("I need a refund."))["id"]]


def test_a_name_with_nothing_stored_changes_nothing_and_says_so(world):
    rule = world.memory("Refunds above 10000 euros need a manager")
    world.memory("Walks 10000 steps a day", subject="20417")
    Page(world, {"a.jsonl": lines("One")}, family="shop").work()
    Page(world, {"unread.jsonl": lines("Two")}, family="shop")
    before = world.seq

    answer = erase(world, subject="10000")
    page = world.browser("admin").post("/p/default/settings/erasure", {"subject": "10000"}).text

    assert not answer["found"] and "Nothing is stored for this subject" in answer["message"]
    assert {item["action"] for item in answer["items"]} == {"keep"}
    assert "Nothing is stored for this subject" in page and rule["text"] in page
    assert (world.seq, Upload.objects.count(), len(world.served(subject="20417"))) == (before, 2, 2)


def test_a_subject_with_data_takes_no_strangers_memory_that_holds_their_number(world):
    world.episode(subject="10000")
    world.memory("Refunds above 10000 euros need a manager")
    world.memory("Walks 10000 steps a day", subject="20417")
    assert erase(world, subject="10000")["flagged"] == 2 and len(world.served(subject="20417")) == 2


@pytest.mark.parametrize(
    ("private", "repeated"),
    [
        (PRIVATE, PRIVATE),
        (PRIVATE, "One said “MY HUSBAND left me, and I sleep in the car” so be gentle."),
        (f"Since last week {PRIVATE} now", "Be gentle if my husband left me and I sleep in the car is said."),
        ("I have lupus.", "They may say I have lupus, so be gentle."),
        ("我丈夫离开了我，我睡在车里。", "客户说我丈夫离开了我，请耐心。"),
    ],
)
def test_a_repeated_sentence_goes_wherever_it_stands(world, private, repeated):
    sources = confide(world, private)
    reasoned = world.decide(world.propose("Be gentle.", sources=sources, rationale=repeated))
    world.memory(repeated, sources=sources)
    world.memory("Be quick.", sources=sources, not_when=repeated)
    world.decide(world.propose(f"Note: {repeated}", sources=sources), "reject", reason="It is private.")
    world.propose("Be kind.", sources=[sources[0], {"episode": sources[1], "quote": repeated}])

    erase(world, subject="kim")

    assert tables_holding(repeated.lower()) == [] and world.served() == ["Be gentle."]
    assert Recheck.objects.get(open=True).memory_id == reasoned["memory"]


def test_it_follows_the_words_after_the_source_was_dropped_and_through_a_merge(world):
    sources = confide(world)
    dropped = world.revise(world.propose(PRIVATE, sources=sources), sources=sources[1:])
    memory = world.read(world.decide(dropped)["memory"])
    merge = {"text": f"Be brief. {PRIVATE}", "applies_when": "Always.", "confidence": 0.5}
    world.decide(world.change("merge", memory, world.memory("Be brief."), **merge))
    erase(world, subject="kim")
    assert tables_holding(WORDS) == [] and world.served() == []


def test_a_lesson_learnt_again_from_the_prompt_goes_and_the_strangers_episode_stays(world):
    world.memory(PRIVATE, sources=confide(world))
    recalled = world.recall()
    prompted = [{"role": "system", "content": recalled["prompt"]}, *said("Refund my lamp.")]
    stranger = world.episode(subject="lee", messages=prompted, receipt=recalled["receipt"])["id"]
    world.memory(f"Remember: {PRIVATE}", sources=[stranger])
    innocent = world.decide(world.propose("Lamps are fragile.", sources=[stranger]), reason="A refund rule.")

    items = erase(world, subject="kim")["items"]

    assert world.served() == ["Lamps are fragile."] and world.reread(innocent)["decision"]["reason"]
    assert {"action": "keep", "kind": "episode", "id": stranger, "number": None} in items


def test_words_that_a_memory_had_before_the_subject_came_are_not_theirs(world):
    memory = world.memory(rule := "Refunds go back to the card that paid.")
    sources = confide(world, rule)
    world.decide(world.change("update", memory, text=f"{rule} Say so.", sources=sources))
    erase(world, subject="kim")
    assert world.served() == [f"{rule} Say so."]


def test_words_that_another_source_holds_too_stay(world):
    world.memory("When they say I need a refund, ask why.", sources=confide(world))
    assert erase(world, subject="kim")["versions"] == 0


def test_the_preview_names_each_item_and_its_plan_guards_the_erasure(world):
    sources = confide(world)
    own, shared = world.memory("Likes tea.", subject="kim"), world.memory(PRIVATE, sources=sources)
    preview = erase(world, subject="kim", dry_run=True)
    named = {(item["action"], item["kind"], item["id"], item["number"]) for item in preview["items"]}
    assert {
        ("erase", "episode", sources[0], None),
        ("erase", "memory", own["id"], None),
        ("erase", "version", shared["id"], 1),
        ("retire", "memory", shared["id"], None),
    } <= named
    page = world.browser("admin").post("/p/default/settings/erasure", {"subject": "kim"}).text
    assert all(f"/{item['id']}" in page for item in preview["items"])

    world.decide(world.propose(f"Again: {PRIVATE}", sources=sources), "reject", reason="No.")
    erase(world, 409, subject="kim", seen=preview["plan"])
    done = erase(world, subject="kim", seen=erase(world, subject="kim", dry_run=True)["plan"])
    assert WORDS not in json.dumps(done) and tables_holding(WORDS) == []


@pytest.mark.parametrize("action", [None, "reject", "approve"])
def test_a_proposal_can_be_erased_with_what_it_became(world, action):
    world.memory("Be brief.")
    proposal = world.revise(world.propose("Zanzibar!"), not_when="In zanzibar.")
    world.reviewer.post(f"/proposals/{proposal['id']}/comments", {"text": "Why zanzibar?"})
    if action and (memory := world.decide(proposal, action, reason="Zanzibar.")["memory"]):
        world.act(world.read(memory), "reaffirm")
    assert erase(world, proposal=proposal["id"])["proposals"] == 1
    assert tables_holding("zanzibar") == [] and world.served() == ["Be brief."]
    assert world.reread(proposal)["state"] != "pending"
    erase(world, 404, proposal="pr_none")


def test_erasing_an_update_leaves_the_version_before_it(world):
    memory = world.memory("Refund web orders as a voucher.")
    update = world.decide(world.change("update", memory, text="Refund web orders as a voucher. Zanzibar."))
    erase(world, proposal=update["id"])
    world.act(world.read(memory["id"]), "revert")
    assert tables_holding("zanzibar") == [] and world.served() == [memory["text"]]
    assert not Memory.objects.get().erased


def test_only_the_uploads_that_hold_the_subject_go(world):
    for subject in ("kim", "lee"):
        Page(world, {f"{subject}.jsonl": lines("One", subject=subject)}, family="shop").work()
    assert erase(world, subject="kim")["uploads"] == 1
    assert Upload.objects.get().files.get().name == "lee.jsonl"


def test_every_edit_of_a_subjects_case_goes(world):
    case = {"family": "refunds", "subject": "kim", "task": PRIVATE}
    (added,) = world.reviewer.post("/cases/batch", {"items": [case]})["items"]
    world.reviewer.patch(f"/cases/{added['id']}", {"subject": None})
    erase(world, subject="kim")
    assert tables_holding(WORDS) == []


def test_a_quotation_goes_from_comments_and_reasons_on_unrelated_proposals(world):
    confide(world, f"{PRIVATE} Looks good to me.", key="k")
    waiting = world.propose("Never throw boxes over fences.")
    for text in (f"Remember: {PRIVATE}", "Looks good to me."):
        world.reviewer.post(f"/proposals/{waiting['id']}/comments", {"text": text})
    approved = world.decide(world.propose("Ring twice."), reason=f"She said: {PRIVATE}")

    items = erase(world, subject="kim")["items"]

    assert not tables_holding(WORDS) and tables_holding("looks good to me") == ["memoryreview_comment"]
    assert {(each["action"], each["kind"], each["id"]) for each in items if each["kind"] != "episode"} == {
        ("erase", "comment", waiting["id"]),
        ("keep", "comment", waiting["id"]),
        ("erase", "reason", approved["id"]),
    }
    assert world.served() == ["Ring twice."]


def test_a_flag_tells_a_paraphrase_from_a_lost_source_and_spares_a_strangers_own_words(world):
    both = confide(world, "My daughter Orla has epilepsy. Please leave it with the neighbour.")
    own = world.episode(subject="tom", task=None, messages=said("Please leave it with the neighbour."))
    world.memory("Please leave it with the neighbour.", subject="tom", sources=[own["id"]])
    for text in ("Never ring, because Orla has epilepsy.", "Fragile parcels need a signature."):
        world.memory(text, sources=both)

    erase(world, subject="kim")

    assert dict(Recheck.objects.values_list("version__text", "cause")) == {
        "Never ring, because Orla has epilepsy.": "erased-words",
        "Fragile parcels need a signature.": "erased-source",
    }
