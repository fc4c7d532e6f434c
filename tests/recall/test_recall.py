import random

import pytest

from memoryreview.lib.text.budget import estimate_tokens
from memoryreview.recall import cache as index_cache
from memoryreview.recall.prompt import FRAME_TOKENS
from memoryreview.review.decide_proposal import decide_proposal
from memoryreview.review.propose import propose_all
from memoryreview.schemas.decisions import ProposalDecisionIn
from memoryreview.schemas.proposals import ProposalIn
from tests.world import filler, queries


def stock(world, texts, **fields):
    """Many memories, faster than through the API."""
    body = {
        "family": "refunds",
        "applies_when": "Always.",
        "confidence": 0.5,
        "sources": [world.episode()["id"]],
    }
    items = [ProposalIn.read(body | fields | {"text": text}) for text in texts]
    for filed in propose_all(items, actor=world.operator):
        decide_proposal(
            filed.proposal.pk, ProposalDecisionIn(action="approve", revision=1), actor=world.operator
        )


def test_an_unknown_family_gives_an_empty_answer_and_is_not_made(world):
    empty = {"memories": [], "episodes": [], "prompt": "", "omitted": 0, "seq": 0}
    assert world.recall("unknown").items() >= empty.items()
    assert world.viewer.get("/families")["items"] == []


def test_matches_come_first_and_then_the_rest_by_status_and_confidence(world):
    order = [
        ("Damaged parcel.", "active", 0.1),
        ("Any parcel.", "active", 0.9),
        ("Damaged parcels, damaged parcels.", "tentative", 1),
        ("Sure.", "active", 0.3),
        ("Unsure.", "active", 0.2),
        ("A guess.", "tentative", 1),
    ]
    for text, status, confidence in reversed(order):
        proposal = world.propose(text, confidence=confidence)
        world.decide(proposal, **{} if status == "active" else {"action": "downgrade", "to": status})
    assert world.served(query="a damaged parcel") == [text for text, _, _ in order]


def test_matching_folds_case_and_accents_stems_and_needs_no_spaces(world):
    wanted = {
        "周末喜欢去爬山看日出": ["爬山看日出", "爬山", "山"],
        "Visit the Café in Łódź.": ["CAFE", "lodz", "ｃａｆｅ"],
        "Keep running tests.": ["runs", "tested"],
        "東京でラーメンを食べる": ["ラーメン", "ﾗｰﾒﾝ"],
        "ชอบกินข้าวผัด": ["ข้าวผัด"],
    }
    stock(world, ["周末喜欢在家看电影", "Unrelated."], confidence=1)
    stock(world, wanted)
    stock(world, ["By its condition."], applies_when="A chargeback arrives.")
    for text, searches in (wanted | {"By its condition.": ["chargebacks"]}).items():
        assert [world.served(query=query)[0] for query in searches] == [text] * len(searches)


def test_the_prompt_holds_each_condition_and_the_policy(world):
    world.memory("Text.", applies_when="When.", not_when="Unless.", invalid_if="Until.", kind="hypothesis")
    prompt = world.recall()["prompt"]
    assert "Text.\nApplies when: When.\nNot when: Unless.\nInvalid if: Until." in prompt
    assert 'kind="hypothesis" confidence="0.8"' in prompt
    assert "outranks session notes" in prompt


def test_the_prompt_fits_any_budget_and_counts_what_it_leaves_out(world):
    texts = [
        "Short.",
        "".join(map(chr, range(0x5C71, 0x5D07))),
        filler(200),
        "".join(map(chr, range(0x1F600, 0x1F628))),
    ]
    stock(world, texts[:2])
    stock(world, texts[2:], subject="kim")
    steps = [{"role": "assistant", "content": f"Step {n} " + "思考 " * n} for n in range(60)]
    sources = [world.episode(messages=steps[:length], outcome="unknown")["id"] for length in (1, 60)]
    world.decide(world.propose(sources=sources), "downgrade", to="episodes")
    for budget in [0.5, 1, *range(FRAME_TOKENS, 1200, 23), 5000, 1e300]:
        recalled = world.recall(subject="kim", budget_tokens=budget)
        served = [memory["text"] for memory in recalled["memories"]]
        assert estimate_tokens(recalled["prompt"]) <= budget
        assert all(text in recalled["prompt"] for text in served + [e["text"] for e in recalled["episodes"]])
        assert set(served) <= set(texts)
        assert recalled["omitted"] == 5 - len(served) - bool(recalled["episodes"])
        assert bool(recalled["prompt"]) == (recalled["omitted"] < 5)
    assert recalled["omitted"] == 0


def test_a_memory_that_does_not_fit_is_skipped_for_one_that_does(world):
    stock(world, ["parcel " + filler(2000), "Small."])
    recalled = world.recall(query="parcel")
    assert ([memory["text"] for memory in recalled["memories"]], recalled["omitted"]) == (["Small."], 1)


def test_a_long_episode_keeps_its_task_and_its_end_but_not_its_system_prompt(world):
    steps = [{"role": "system", "content": "Private instructions"}]
    steps += [{"role": "assistant", "content": f"Step {n}. " + "More. " * 50} for n in range(200)]
    source = world.episode(task="The task", messages=steps, expected="voucher")["id"]
    world.decide(world.propose(sources=[source]), "downgrade", to="episodes")
    (episode,) = world.recall(budget_tokens=500)["episodes"]
    assert episode["text"].startswith("task: The task\nassistant: Step 0.")
    assert episode["text"].endswith("correct answer: voucher")
    assert "Step 199." in episode["text"]
    assert "steps left out" in episode["text"]


def test_an_episode_cited_twice_is_served_once(world):
    source = world.episode()["id"]
    for text in ("A.", "B."):
        world.decide(world.propose(text, sources=[source]), "downgrade", to="episodes")
    assert [episode["id"] for episode in world.recall()["episodes"]] == [source]


def test_up_to_half_the_budget_is_kept_for_the_subject_and_none_is_wasted(world):
    stock(world, [f"Parcel rule {n:02}." for n in range(20)], confidence=1)
    stock(world, [f"Fact {n:02}." for n in range(20)], subject="kim")
    for limits in [{"budget_tokens": 600}, {"limit": 16}]:
        memories = world.recall(query="parcel", subject="kim", **limits)["memories"]
        assert 0.4 <= sum(memory["subject"] == "kim" for memory in memories) / len(memories) <= 0.5
        assert world.served(subject="lee", **limits) == world.served(**limits)
    assert len(world.served(subject="kim", limit=40)) == 40


def test_a_hundred_at_most_are_served_with_a_receipt_under_4_kb(world):
    stock(world, [f"Lesson {n}." for n in range(104)])
    recalled = world.recall(query="103", budget_tokens=10**6)
    assert [memory["text"] for memory in recalled["memories"]] == [f"Lesson {n}." for n in [103, *range(99)]]
    assert recalled["omitted"] == 4
    assert len(recalled["receipt"].encode()) <= 4096


def test_seq_moves_only_with_what_the_recall_draws_on(world):
    shared, kims = world.memory(), world.memory("Hers.", "*", subject="kim")
    world.memory("Elsewhere.", "shop")
    world.memory("His.", subject="lee")
    world.propose("Waiting.")
    assert (world.recall()["seq"], world.recall(subject="kim")["seq"]) == (shared["seq"], kims["seq"])
    assert world.act(shared, "retire")["seq"] == world.recall(subject="kim")["seq"]


def test_a_warm_recall_reads_twice_and_never_writes(world):
    world.memory()
    world.memory("Hers.", "*", subject="kim")
    cold, warm = (queries(lambda: world.recall(subject="kim", query="voucher")) for _ in range(2))
    assert len(warm) == 2
    assert not [sql for sql in cold if sql.startswith(("INSERT", "UPDATE", "DELETE"))]


def test_a_change_loads_only_what_changed(world, monkeypatch):
    stock(world, ["A.", "B."])
    memory = world.memory("C.")
    world.recall()
    world.edit(memory, text="D.")
    put, loaded = index_cache.Index.put, []
    monkeypatch.setattr(index_cache.Index, "put", lambda index, new: (loaded.append(new.id), put(index, new)))
    assert (world.served(), loaded) == (["D.", "A.", "B."], [memory["id"]])


def test_the_process_that_decides_catches_up_at_once(world, django_capture_on_commit_callbacks):
    memory = world.memory()
    with django_capture_on_commit_callbacks(execute=True):
        world.edit(memory, text="New.")
    assert len(queries(world.recall)) == 2 and world.served() == ["New."]


def test_a_revert_holds_in_a_process_that_did_not_make_it(world, new_process, monkeypatch):
    memory, other = world.edit(world.memory("Good."), text="Bad."), new_process()
    assert world.served() == ["Bad."]
    new_process()
    world.act(memory, "revert")
    monkeypatch.setattr(index_cache, "_cache", other)
    assert world.served() == ["Good."]


def test_an_index_kept_up_to_date_answers_as_a_fresh_one_does(world, new_process):
    chance, words, cache = (
        random.Random(1),
        ["parcel", "refund", "late", "爬山", "cash", "card"],
        new_process(),
    )
    memories = [world.memory(word) for word in words]
    for _ in range(90):
        position, text = chance.randrange(6), " ".join(chance.choices(words, k=chance.randint(1, 6)))
        memory = memories[position]
        if memory["status"] == "retired" or chance.random() < 0.1:
            memories[position] = world.act(memory, "revert" if memory["status"] == "retired" else "retire")
        else:
            memories[position] = world.edit(memory, text=text, confidence=chance.random())
        world.recall()
    ((cached, _),) = cache.held.values()
    assert len(cached.index) < len(cached.index.slots) < 70, "It holds dead slots, and was compacted."
    searches = ["", *words, " ".join(words)]
    warm = [world.recall(query=query) for query in searches]
    new_process()
    assert [world.recall(query=query) for query in searches] == warm


def test_a_load_that_fails_halfway_leaves_the_index_as_it_was(world, new_process, monkeypatch):
    cache, memories = new_process(), [world.memory("A."), world.memory("B.")]
    world.recall()
    # Not edits, whose checks would bring the index up to date.
    for memory in memories:
        world.act(memory, "reaffirm")
    load = index_cache.load_entries

    def load_one(*args):
        yield tuple(load(*args))[-1]
        raise ConnectionError

    with monkeypatch.context() as patch, pytest.raises(ConnectionError):
        patch.setattr(index_cache, "load_entries", load_one)
        world.recall()
    assert {entry.version for cached, _ in cache.held.values() for entry in cached.index} == {1}
    assert [memory["version"] for memory in world.recall()["memories"]] == [2, 2]


def test_the_cache_is_bounded_under_a_stream_of_subjects(world, new_process, monkeypatch):
    monkeypatch.setattr(index_cache, "CAPACITY", 30_000)
    cache = new_process()
    world.memory("Hers.", subject="kim")
    for subject in ["kim", *map(str, range(40)), "kim"]:
        assert world.served(subject=subject) == (["Hers."] if subject == "kim" else [])
        assert len(cache.held) <= 7


CHINESE = "".join(chr(0x4E00 + n) for n in range(60))


def cite_many(world, family):
    world.memory(family=family, sources=[world.episode(family)["id"] for _ in range(60)])


def keep_episodes(world, family):
    said = [{"role": "assistant", "content": "Let me look into that. " * 600}]
    proposal = world.propose(family=family, sources=[world.episode(family, messages=said)["id"]])
    world.decide(proposal, "downgrade", to="episodes")


@pytest.mark.parametrize(
    ("fill", "fitting"),
    [
        (lambda world, family: world.memory(family=family), 2),
        (lambda world, family: world.memory(filler(60), family), 1),
        (lambda world, family: world.memory(CHINESE, family), 1),
        (cite_many, 1),
        (keep_episodes, 1),
    ],
)
def test_the_cache_counts_terms_citations_and_episodes(world, new_process, monkeypatch, fill, fitting):
    monkeypatch.setattr(index_cache, "CAPACITY", 25_000)
    cache = new_process()
    for family in ("a", "b"):
        fill(world, family)
        world.recall(family)
    assert len(cache.held) == fitting
