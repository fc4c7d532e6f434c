"""What each system's fields become."""

import json

import pytest

from tests.ingest.stores.samples import BLOCKS, CHEATSHEET, GRAPH, HERMES, MEMORIES, RUN, SECOND_AGENT_FILE
from tests.ingest.tables.reader import Result


def test_a_playbook_keeps_ids_sections_and_code(store):
    result = store("playbook.txt")
    assert result.said("key", "applies_when", "place") == [
        ("ref-00001", "REFUND RULES", "playbook.txt, line 2"),
        ("ref-00002", "When the café is closed", "playbook.txt, line 3"),
        ("code-00003", "SNIPPETS", "playbook.txt, line 8"),
        ("code-00004", "SNIPPETS", "playbook.txt, line 13"),
    ]
    first, _, snippet, _ = result.entries
    assert first.text == "Look the order up first."
    assert "helpful 8 and harmful 1" in first.rationale
    assert snippet.text.endswith("## every page\norders = list(pages())\n```")


def test_a_cheatsheet_has_its_count_inside_an_item_or_after_it(store):
    first, second = store("sheet.txt").entries
    assert first.text.endswith("n < total & n > 0.\n\ndivmod(1000, 3)")
    assert (first.applies_when, first.rationale[-3:]) == ("Splitting a café bill", " 2.")
    assert (second.text, second.applies_when) == ("Check the units last.", "GENERAL STRATEGIES")
    assert (second.place, second.rationale[-3:]) == ("sheet.txt, line 19", " 1.")


def test_of_a_runs_cheatsheets_the_last_counts(store):
    sheets = [CHEATSHEET, CHEATSHEET.replace("units", "signs")]
    result = store("run.jsonl", "\n".join(json.dumps({"final_cheatsheet": sheet}) for sheet in sheets))
    assert result.entries[1].text == "Check the signs last."
    assert result.left_out == {"earlier versions of a cheatsheet": 1}


def test_an_observation_keeps_its_day_and_its_children(store):
    result = store("log.md")
    first, second, third = result.entries
    assert (first.kind, first.rationale) == (
        "preference",
        "Observed Dec 4, 2025, 14:30. Its store marks it high priority.",
    )
    assert second.text.endswith("archive\n  * ✅ sent the receipt")
    assert third.text == "Dec 5, 2025: User may travel tomorrow."
    assert result.left_out == {"notes on the current task": 1}


def test_a_workflows_description_is_its_condition(store):
    workflow = store("shop.txt").entries[1]
    assert (workflow.key, workflow.kind) == ("print_receipt", "workflow")
    assert workflow.applies_when == "Given that an order is open, this workflow prints it."
    assert workflow.text.endswith("[button] Print -> CLICK")


def test_a_numbered_workflow_is_known_by_its_title(store):
    assert store("site.txt").said("key") == [("Find an order",), ("Sign out",)]


def test_a_causal_may_is_only_a_hypothesis(store):
    assert store("summary.txt").said("kind", "applies_when") == [
        ("lesson", "The goal is: giving change."),
        ("hypothesis", "The goal is: closing the day."),
        ("lesson", None),
    ]


def test_a_clin_run_gives_its_trace_with_no_outcome(store):
    episode, summary = store("run.json").sound
    assert (episode.outcome, episode.score, episode.messages[1]["content"]) == ("unknown", 40, "It opens.")
    assert {entry.applies_when for entry in summary.entries} == {"Give the customer change."}


def test_a_later_attempts_summary_replaces_the_earlier(store):
    runs = [RUN, RUN | {"episodeIdx": 1, "summary": "1. Smiling may contribute to tips"}]
    assert store("run.json", json.dumps(runs)).said("text") == [("Smiling may contribute to tips",)]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps({"results": MEMORIES}),
        json.dumps(MEMORIES),
        "\n".join(map(json.dumps, MEMORIES)).replace("user_id", "userId"),
        json.dumps([{"count": 2, "next": "?page=2", "results": MEMORIES[:1]}, {"results": MEMORIES[1:]}]),
    ],
)
def test_mem0_is_read_in_each_of_its_shapes(store, content):
    result = store("all.json", content)
    assert result.said("key", "subject", "kind", "applies_when") == [
        ("m-1", "kim", "preference", "The task involves food."),
        ("m-2", "lee", "fact", None),
    ]
    assert result.entries[1].expires_at.year == 2031


def test_an_expiry_is_read_in_the_given_order(store):
    content = json.dumps([MEMORIES[1] | {"expiration_date": "01/05/2031"}])
    assert store("all.json", content, date_order="dmy").entries[0].expires_at.month == 5


@pytest.mark.parametrize("more", [{"count": 3}, {"next": "?page=2"}, {"previous": "?page=1"}])
def test_one_page_of_several_is_refused(store, more):
    assert "every page" in store("all.json", json.dumps({"results": MEMORIES} | more)).error


@pytest.mark.parametrize(
    ("name", "content"),
    [("first.json", None), ("second.json", None), ("a.af", json.dumps(json.dumps(SECOND_AGENT_FILE)))],
)
def test_each_generation_of_agent_file_gives_the_same_blocks(store, name, content):
    result = store(name, content)
    assert result.said("key", "text", "applies_when") == [
        ("human", "Runs a café.", "What is known of the user."),
        ("house_style", "Answer in two lines.", "house style"),
    ]
    assert result.left_out == {"blocks that are deleted or empty": 1, "messages of Letta agents": 1}


def test_blocks_with_one_label_are_told_apart_by_their_agents(store):
    agents = [{"name": name, "block_ids": [name]} for name in "ab"]
    file = {"agents": agents, "blocks": [BLOCKS[0] | {"id": name} for name in "ab"]}
    assert store("a.af", json.dumps(file)).said("key") == [("a/human",), ("b/human",)]


def test_a_long_block_is_cut_up_for_review(store):
    value = "## Hours\n" + "\n".join(f"- Shop {number} closes at five on weekdays." for number in range(60))
    entries = store("a.af", json.dumps({"core_memory": [{"label": "shops", "value": value}]})).entries
    assert (len(entries), entries[0].applies_when) == (60, "shops › Hours")


def test_a_profile_and_its_notes_are_about_their_user(store):
    result = store("state.json")
    assert result.said("subject", "key", "text") == [
        ("crm-7", "profile.home_city", "Home city: Tromsø"),
        ("crm-7", "profile.loyalty", "Loyalty: rail: gold"),
        ("crm-7", None, "Prefers a window."),
    ]
    assert result.entries[2].rationale.endswith("2025-04-05.")
    assert result.left_out.total() == 2


def test_each_observation_and_relation_of_a_graph_names_its_entities(store):
    result = store("memory.jsonl")
    assert result.said("text", "applies_when", "kind") == [
        ("Café (shop): Opens at nine", "The task involves Café.", "fact"),
        ("Café (shop): Has a till", "The task involves Café.", "fact"),
        ("default_user (person): Prefers tea", "Always", "preference"),
        ("default_user works at Café", "The task involves Café.", "fact"),
    ]
    assert "till" not in result.entries[0].raw
    assert result.left_out == {"entities with no observations": 1}


def test_observations_that_are_not_text_are_refused(store):
    assert "list of strings" in store("a.jsonl", json.dumps(GRAPH[0] | {"observations": [{"a": 1}]})).error


def test_hermes_entries_end_only_at_a_line_with_a_section_sign(store):
    assert store("USER.md").said("text", "place", "kind") == [
        ("The café opens at nine.", "USER.md, line 1", "fact"),
        ("To cash up:\n\n- Count twice (see § 4).", "USER.md, line 3", "fact"),
        ("Prefers short answers.", "USER.md, line 7", "preference"),
    ]


@pytest.mark.parametrize(
    ("notes", "entries"),
    [("Open at nine.\n\nShut at five.", 1), ("# Hours\n\nOpen at nine.\n\nShut at five.", 2)],
)
def test_a_hermes_folder_is_two_stores_even_if_one_has_no_separator(tmp_path, notes, entries):
    (tmp_path / "MEMORY.md").write_text(notes)
    (tmp_path / "USER.md").write_text(HERMES)
    found = [(each.format, len(each.entries)) for each in Result(tmp_path).stores]
    assert found == [("hermes", entries), ("hermes", 3)]


def test_a_graph_with_a_record_that_is_not_understood_may_be_partial(store):
    entity = '{"type": "entity", "name": "Till", "entityType": "tool", "observations": ["Locks at six"]}\n'
    assert store("memory.jsonl", entity).sound[0].whole
    assert not store("memory.jsonl", entity + entity.replace('"entity"', '"Entity"')).sound[0].whole
