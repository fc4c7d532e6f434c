"""Recall with embeddings, from a stand-in that knows a few synonyms."""

import time

import pytest

from memoryreview import tasks
from memoryreview.demo.project import add_demo
from memoryreview.lib.llm import ModelError
from memoryreview.models import Chore, Replay, Vector
from memoryreview.recall import hybrid, vectors
from tests.evidence.replay.agents import always_right, replay_of, run_more
from tests.standin import Response, StandIn
from tests.studies import story
from tests.world import filler, work

TOPICS = [("voucher", "coupon"), ("parcel", "package"), ("invoice", "bill")]
VOUCHER, PARCEL, INVOICE = "Refund as a voucher.", "Trace the parcel.", "Resend the invoice."


def by_topic(texts):
    return [[0.1, *(float(any(word in text for word in topic)) for topic in TOPICS)] for text in texts]


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(hybrid, "_outage", hybrid._Outage())
    with StandIn() as server:
        server.embed = by_topic
        monkeypatch.setenv("MEMORYREVIEW_EMBEDDINGS", "topics")
        monkeypatch.setenv("MEMORYREVIEW_EMBEDDINGS_URL", server.url)
        yield server


def tick():
    tasks.tick("test")
    work()


def stock(world):
    return [world.memory(text) for text in (VOUCHER, PARCEL, INVOICE)]


def best(world, query, **fields):
    answer = world.recall(query=query, limit=1, **fields)
    return answer["memories"][0]["text"], answer.get("hybrid")


def test_it_is_off_by_default(world):
    stock(world)
    tick()
    assert best(world, "my package") == (VOUCHER, None) and not Vector.objects.exists()


def test_a_memory_is_found_by_meaning_and_only_the_query_is_embedded(world, server):
    stock(world)
    tick()
    server.requests.clear()
    assert [best(world, query) for query in ("my package", "my bill")] == [
        (PARCEL, "applied"),
        (INVOICE, "applied"),
    ]
    assert [request["input"] for request in server.requests] == [["my package"], ["my bill"]]


def test_words_decide_between_equal_meanings(world, server):
    world.memory("Trace the parcel.")
    world.memory("Insure a fragile parcel.")
    world.memory(INVOICE)
    assert best(world, "a fragile package") == ("Insure a fragile parcel.", "applied")


def test_a_new_memory_is_found_before_the_worker_comes_and_recall_stores_nothing(world, server):
    stock(world)
    assert best(world, "my bill") == (INVOICE, "applied") and not Vector.objects.exists()


def test_a_large_backlog_is_left_to_the_worker(world, server, monkeypatch):
    with monkeypatch.context() as before:
        before.delenv("MEMORYREVIEW_EMBEDDINGS")
        before.delenv("MEMORYREVIEW_EMBEDDINGS_URL")
        stock(world)
    monkeypatch.setattr(hybrid, "MAX_INLINE", 2)
    assert best(world, "my bill") == (VOUCHER, "Skipped: the worker has not yet embedded these memories.")
    tick()
    assert best(world, "my bill") == (INVOICE, "applied")


def test_no_query_needs_no_embedding(world, server):
    stock(world)
    server.requests.clear()
    assert best(world, " ") == (VOUCHER, None) and server.requests == []


def test_another_subjects_memory_is_not_found_by_meaning(world, server):
    world.memory(VOUCHER)
    world.memory(PARCEL, "*", subject="kim")
    tick()
    assert [best(world, "package", subject=name)[0] for name in ("kim", "lee")] == [PARCEL, VOUCHER]


def test_the_past_is_ranked_by_meaning_too(world, server):
    memories, then = stock(world), world.seq
    world.edit(memories[2], text="Apologise first.")
    tick()
    assert best(world, "my bill", as_of=then, by=world.viewer) == (INVOICE, "applied")


def test_a_kept_index_answers_as_a_fresh_one_does(world, server, new_process):
    memories = stock(world)
    for number in range(20):
        memories[0] = world.edit(memories[0], text=f"Offer {TOPICS[number % 3][0]} number {number}.")
        world.recall(query="coupon")
    queries = ("coupon", "package", "offer a bill")
    warm = [world.recall(query=query) for query in queries]
    tick()
    new_process()
    assert [world.recall(query=query) for query in queries] == warm


def test_a_revert_made_while_the_model_works_holds(world, server, monkeypatch):
    memory, ask = world.edit(world.memory(VOUCHER), text=PARCEL), hybrid.embed_query

    def slowly(*arguments):
        meaning = ask(*arguments)
        world.act(memory, "revert")
        return meaning

    monkeypatch.setattr(hybrid, "embed_query", slowly)
    assert world.served(query="package") == [VOUCHER]


def trickle():
    for _ in range(100):
        time.sleep(0.05)
        yield b" "


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (lambda texts: Response({}, 401), "MEMORYREVIEW_EMBEDDINGS_KEY"),
        (lambda texts: Response({}, 503), "HTTP 503"),
        (lambda texts: Response(b"<html>"), "held no embeddings"),
        (lambda texts: Response({"data": [7]}), "held no embeddings"),
        (lambda texts: [], "not one embedding for each"),
        (lambda texts: [[0, 0, 0, 0]], "not one embedding for each"),
        (lambda texts: [[float("nan"), 1, 1, 1]], "not one embedding for each"),
        (lambda texts: [["a", None]], "not one embedding for each"),
        (lambda texts: [[[1, 2]]], "not one embedding for each"),
        (lambda texts: [[1, 2]], "changed size"),
        (lambda texts: time.sleep(2) or [], "did not answer"),
        (lambda texts: Response(trickle()), "did not answer"),
    ],
)
def test_a_server_that_fails_costs_only_the_meaning(world, server, monkeypatch, answer, said):
    stock(world)
    tick()
    monkeypatch.setattr(hybrid, "_TIMEOUT", 0.5 if said == "did not answer" else 30)
    server.embed = answer
    text, outcome = best(world, "the parcel")
    assert text == PARCEL and outcome.startswith("Skipped: ") and said in outcome


def test_after_a_failure_the_server_is_left_alone_for_a_while(world, server):
    stock(world)
    server.embed = lambda texts: Response({}, 503)
    server.requests.clear()
    assert best(world, "my bill") == best(world, "my bill") and len(server.requests) == 1
    server.embed, hybrid._outage.until = by_topic, 0
    assert best(world, "my bill") == (INVOICE, "applied")


@pytest.mark.parametrize("status", [400, 500])
def test_a_text_that_is_too_long_for_the_server_is_shortened_and_no_other(world, server, status):
    long, usual = f"{PARCEL} {filler(400)}", f"{INVOICE} {filler(120, 'hjqwx')}"
    world.memory(long), world.memory(usual)
    server.embed = lambda texts: Response({}, status) if max(map(len, texts)) > 1000 else by_topic(texts)
    tick()
    assert Vector.objects.count() == 2
    assert [
        len(text) for request in server.requests[1:] for text in request["input"] if "invoice" in text
    ] > [500]


def test_a_text_that_the_server_never_takes_holds_up_no_other(world, server):
    stock(world)
    world.memory("☃ Build a snowman.")
    server.embed = lambda texts: Response({}, 500) if "☃" in str(texts) else by_topic(texts)
    tick()
    assert Vector.objects.count() == 4
    assert best(world, "☃")[1] == "applied" and best(world, "my bill") == (INVOICE, "applied")


def test_a_worker_that_cannot_embed_says_why_and_tries_again_later(world, server, caplog):
    stock(world)
    server.embed = lambda texts: Response({}, 401)
    with pytest.raises(ModelError):
        tick()
    assert "Check MEMORYREVIEW_EMBEDDINGS_KEY" in caplog.text
    server.embed = by_topic
    Chore.release(vectors.CHORE)
    tick()
    assert Vector.objects.count() == 3


def test_another_model_gets_vectors_of_its_own(world, server, monkeypatch, new_process):
    stock(world)
    tick()
    monkeypatch.setenv("MEMORYREVIEW_EMBEDDINGS", "wider")
    server.embed = lambda texts: [[*vector, 0.1] for vector in by_topic(texts)]
    new_process()
    tick()
    assert [len(row.numbers) for row in Vector.objects.all()] == [10] * 3
    assert best(world, "my bill") == (INVOICE, "applied")


def test_a_replay_waits_for_its_vectors_and_tries_what_agents_would_get(world, server):
    """Only one memory fits, and by words it would be the oldest."""
    world.memory(PARCEL)
    world.policy(runner="external", budget_tokens=100)
    world.cases(10, expected="coupon")
    proposal = world.propose(VOUCHER)
    page = world.browser("viewer").get(f"/p/default/proposals/{proposal['id']}").text
    assert world.claim() == [] and "waits for the worker to embed" in page
    work()
    runs = world.play(lambda run: "coupon" if VOUCHER in run["prompt"] else "no idea")
    assert replay_of(world, proposal)["verdict"] == "pass"
    world.decide(proposal)
    tried = next(run for run in runs if VOUCHER in run["prompt"])
    assert world.recall(query=tried["task"], budget_tokens=100)["prompt"] == tried["prompt"]


def test_more_cases_wait_for_their_vectors_and_another_model_starts_afresh(world, server, monkeypatch):
    world.replayable(2)
    proposal = world.propose()
    work()
    world.play(always_right)
    first = replay_of(world, proposal)["id"]
    world.cases(2)
    assert "yet to embed" in run_more(world, proposal, 409)["detail"]
    tick()
    run_more(world, proposal)
    world.play(always_right)
    assert (replay_of(world, proposal)["id"], replay_of(world, proposal)["cases"]) == (first, 4)
    monkeypatch.setenv("MEMORYREVIEW_EMBEDDINGS", "another")
    run_more(world, proposal)
    assert replay_of(world, proposal)["id"] != first


def test_a_study_tries_what_agents_got(world, server):
    world.memory(PARCEL), world.memory(VOUCHER)
    world.policy(runner="external", budget_tokens=100)
    world.cases(10, expected="coupon")
    story.start(world, "curve")
    assert world.claim() == []
    work()
    assert any(VOUCHER in run["prompt"] for run in world.play(lambda run: "coupon"))


def test_an_erasure_takes_the_vectors_of_versions_revisions_and_cases(world, server):
    world.memory(PARCEL, subject="kim")
    world.policy(runner="external")
    world.cases(6, subject="kim")
    world.propose(INVOICE, subject="kim")
    kept = world.memory(VOUCHER, "invoices")
    tick()
    assert {owner.partition("_")[0] for owner in Vector.objects.values_list("pk", flat=True)} == {
        "ver",
        "rev",
        "case",
    }
    world.admin.post("/erasures", {"subject": "kim"})
    tick()
    assert Vector.objects.count() == 1 and world.served("invoices", query="coupon") == [kept["text"]]


def test_what_is_erased_while_the_model_works_gets_no_vector(world, server, monkeypatch):
    world.memory(PARCEL, subject="kim")
    model = vectors.embedder()
    embed = model.embed

    def slowly(*arguments, **options):
        world.admin.post("/erasures", {"subject": "kim"})
        return embed(*arguments, **options)

    monkeypatch.setattr(model, "embed", slowly)
    assert len(list(vectors.fill())) == 1 and not Vector.objects.exists()


def test_the_demo_loads_without_the_model(db, server):
    assert Replay.objects.filter(project=add_demo(), verdict="pass").exists() and server.requests == []
