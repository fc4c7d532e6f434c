"""Patterns, written lessons and labels, through the pages."""

from tests.learning.tool_runs import call, cents_error, patterns, record, say
from tests.world import queries, work

MARKUP = "<img src=x onerror=alert(1)>"


def waiting(world):
    return world.viewer.get("/proposals", state="pending")["items"]


def test_one_button_leads_from_a_familys_patterns_to_a_lesson_and_its_effect(world, tab):
    for _ in range(3):
        record(world, cents_error())
    assert "still being read" in tab("families/refunds").text
    patterns(world)
    page = tab("families/refunds")
    assert "It got past this in 3 of 3. How: multiply amount by 100" in page.text
    page.press("Draft lessons")
    work()
    (proposal,) = waiting(world)
    marked = tab(f"proposals/{proposal['id']}").soup.select("mark")
    assert [each.text for each in marked[:3]] == proposal["sources"][0]["quote"].split("\n…\n")
    world.decide(proposal)
    record(world, call("refund", {}, "Done."))
    patterns(world)
    page = tab(f"proposals/{proposal['id']}").follow("answers a pattern")
    assert "100% before it was approved (3 of 3), 0% since (0 of 1)." in page.text
    assert [page.soup.select_one(tag).text for tag in ("del", "ins")] == ["12.5", "1250"]


def test_the_list_takes_as_many_queries_for_many_patterns_as_for_few(world, reviewer):
    def queries_with(*tools):
        for tool in tools:
            record(world, call(tool, {}, "Error: no"))
        patterns(world)
        reviewer.get("/p/default/families/refunds/patterns")
        return len(queries(lambda: reviewer.get("/p/default/families/refunds/patterns")))

    assert queries_with("a") == queries_with(*"bcdefg")


def test_a_familys_total_leaves_out_placeholders_and_erased_episodes(world, tab):
    for origin in (None, "claim"):
        first, *_ = [world.episode(origin=origin) for _ in range(4)]
        world.admin.post("/erasures", {"episode": first["id"]})
    assert "3 episodes" in tab("families/refunds").text
    assert tab("families").text.split("refunds")[-1].split()[3] == "3"


def test_an_errors_text_stays_text(world, reviewer):
    failed = call(MARKUP, {MARKUP: 1}, f"Error: `{MARKUP}` {MARKUP}")
    episode = record(world, failed, call(MARKUP, {MARKUP: MARKUP}, "ok"), say("user", f"No, {MARKUP}"))
    paths = ["families/refunds", f"episodes/{episode}"]
    for each in patterns(world):
        paths += [f"patterns/{each['id']}", f"lessons/new?pattern={each['id']}"]
    for path in paths:
        page = reviewer.get(f"/p/default/{path}").text
        assert "&lt;img" in page and "<img src=x" not in page, path


def test_a_lesson_written_from_chosen_steps_quotes_them_and_answers_their_pattern(world, tab):
    episode = record(world, cents_error(), subject="kim")
    patterns(world)
    page = tab(f"episodes/{episode}").press("Write a lesson", step="1,2")
    page.press("Propose it", text=" ", applies_when="A refund is asked for.")
    assert (
        page.status == 422 and page.value("applies_when") == "A refund is asked for." and not waiting(world)
    )
    page.press("Propose it", text="Send amounts\r\nin cents.")
    (proposal,) = waiting(world)
    assert page.url.endswith(proposal["id"]) and patterns(world)[0]["proposal"] == proposal["id"]
    assert (proposal["text"], proposal["subject"], proposal["confidence"]) == (
        "Send amounts\nin cents.",
        None,
        0.6,
    )
    assert proposal["sources"][0]["quote"].endswith("12.5}\n…\nError: order A-1001 needs its amount in cents")
    assert world.served() == []


def test_a_lesson_written_from_the_queue_needs_an_episode_and_keeps_its_text_during_a_search(world, tab):
    wanted, elsewhere = world.episode(task="A torn tent")["id"], world.episode("shop")["id"]
    page = tab("").follow("Write a lesson").press("Propose it", text="Offer a repair.")
    assert "Tick at least one episode" in page.text
    page.press("Search", q="tent")
    assert [box["value"] for box in page.soup.select("[name=id]")] == [wanted]
    assert "belongs to one family" in page.press("Propose it", id=[wanted, elsewhere]).text
    page.press("Propose it", id=wanted)
    assert [(each["text"], each["family"]) for each in waiting(world)] == [("Offer a repair.", "refunds")]


def test_labelling_moves_on_to_the_familys_next_unlabelled_episode(world, tab):
    oldest, middle, newest = (world.episode(outcome="unknown")["id"] for _ in range(3))
    world.episode("shop", outcome="unknown")
    page = tab(f"episodes/{middle}").press("Failure", feedback="It refunded twice.")
    assert page.url.endswith(oldest) and page.press("Success").url.endswith(newest)
    assert "None is left unlabelled" in page.press("Success").text
    labelled = world.viewer.get(f"/episodes/{middle}")
    assert (labelled["outcome"], labelled["feedback"]) == ("failure", "It refunded twice.")
    assert page.press("Save feedback").status == 422


def test_a_label_on_an_old_page_changes_nothing_and_keeps_what_was_typed(world, tab):
    episode = world.episode(outcome="unknown")["id"]
    mine = tab(f"episodes/{episode}")
    tab(f"episodes/{episode}", "admin").press("Success")
    mine.press("Failure", feedback="It was rude.")
    assert mine.status == 409 and "default-admin marked it success" in mine.text
    assert world.viewer.get(f"/episodes/{episode}")["outcome"] == "success"
    mine.press("Failure")
    assert world.viewer.get(f"/episodes/{episode}")["feedback"] == "It was rude."


def test_drafting_can_be_limited_to_a_period_or_to_ticked_episodes(world, tab):
    episodes = [record(world, cents_error()) for _ in range(3)]
    page = tab("families/refunds/consolidations").press(
        "Draft lessons", since="2030-01-02T00:00", until="2030-01-01T00:00"
    )
    assert page.status == 422 and "before the start" in page.text
    page.press("Draft lessons", until="")
    work()
    assert "No episode is within the limits" in tab(page.url.removeprefix("/p/default/")).text
    tab("episodes").press("Draft lessons", id=episodes[:2])
    work()
    assert sorted(each["episode"] for each in waiting(world)[0]["sources"]) == sorted(episodes[:2])
