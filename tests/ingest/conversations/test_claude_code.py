import pytest

from tests.ingest.conversations.reading import UUID, as_lines, script
from tests.ingest.conversations.samples import FILES, SCRIPT, TOOL_USE, line

SESSION = FILES["claude-code"]


def test_a_reply_over_several_lines_is_one_message(read):
    thinking = line("2", "1", "assistant", [{"type": "thinking", "thinking": "Hm."}], {"id": "m1"})
    episode = read(SESSION[0], thinking, line("3", "2", "assistant", [TOOL_USE], {"id": "m1"})).episode
    assert [block["type"] for block in episode.messages[1]["content"]] == ["thinking", "tool_use"]
    assert (episode.key, episode.session) == (f"claude-code:{UUID}", UUID)


def test_only_the_users_own_words_are_the_users(read):
    episode = read(
        line("a", None, "user", "<local-command-caveat>Caveat</local-command-caveat>", isMeta=True),
        line("b", "a", "user", "<command-name>/model</command-name><command-args>opus</command-args>"),
        line("c", "b", "user", "<local-command-stdout>Set \x1b[1mopus\x1b[22m</local-command-stdout>"),
        line("d", "c", "user", "<ide_opened_file>a.py</ide_opened_file>\nFix the build"),
        {"type": "attachment", "attachment": {"type": "queued_command", "prompt": "And the docs"}},
        line("e", "d", "user", "The story so far", isCompactSummary=True),
    ).episode
    assert episode.task == "Fix the build"
    assert script(episode) == [
        "system: <local-command-caveat>Caveat</local-command-caveat>",
        "user: /model opus",
        "result output: Set opus",
        "system: <ide_opened_file>a.py</ide_opened_file>",
        "user: Fix the build",
        "user: And the docs",
        "system: The story so far",
    ]


def test_a_command_that_claude_answers_is_the_task(read):
    command = "<command-message/><command-name>/review</command-name><command-args>7</command-args>"
    lines = [line("a", None, "user", command), line("b", "a", "user", "Review it.", isMeta=True)]
    assert read(*lines, line("c", "b", "assistant", "Fine.")).episode.task == "/review 7"


def test_a_session_of_local_commands_is_counted(read):
    result = read(line("a", None, "user", "<command-name>/clear</command-name>"))
    assert (result.episodes, result.left_out) == ([], {"sessions that hold only local commands": 1})


@pytest.mark.parametrize(("marks", "agent"), [({"agentId": "a7"}, "a7"), ({}, "s1")])
def test_a_sub_agent_is_an_episode_of_the_same_session(read, marks, agent):
    asked = line("s1", None, "user", "Find the order", isSidechain=True, **marks)
    answered = line("s2", "s1", "assistant", "Found.", isSidechain=True, **marks)
    main, helper = read(*SESSION[:2], asked, SESSION[2], answered, SESSION[3]).episodes
    assert (script(main), script(helper)) == (SCRIPT, ["user: Find the order", "assistant: Found."])
    assert (helper.key, helper.session) == (f"claude-code:{UUID}/{agent}", UUID)


def test_a_resumed_session_goes_on_and_another_does_not(read):
    progress = {"type": "progress", "uuid": "p", "parentUuid": "4", "sessionId": UUID}
    resumed = line("5", "p", "user", "And 89", sessionId="resumed")
    result = read(*SESSION, progress, resumed, line("6", None, "user", "Hello", sessionId="other"))
    assert [(each.session, len(each.messages)) for each in result.episodes] == [("resumed", 5), ("other", 1)]


def test_every_other_line_is_accounted_for(read):
    summaries = [{"type": "summary", "summary": text, "leafUuid": leaf} for text, leaf in ("A4", "B9")]
    result = read(*summaries, *SESSION, SESSION[3], 42, {"type": "progress"}, line("5", "4", "user", None))
    assert (script(result.episode), result.episode.metadata["title"]) == (SCRIPT, "A")
    assert result.left_out == {
        "summaries of sessions that are in another file": 1,
        "lines that repeat an earlier one": 1,
        "lines that are not JSON objects": 1,
        "progress lines": 1,
        "lines whose message has no content": 1,
    }


def test_a_running_session_may_end_in_the_middle_of_a_line(read):
    result = read(text=as_lines(SESSION) + '{"type": "assi')
    assert (script(result.episode), result.left_out) == (
        SCRIPT,
        {"last lines that were still being written": 1},
    )
    assert read(text=as_lines(SESSION) + '{"type": "assi\n').errors
