import pytest

from memoryreview.ingest.formats.conversations.claude_code import messages_of
from memoryreview.lib.text.conversation import turns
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


def test_only_what_a_user_would_miss_is_reported(read):
    summaries = [{"type": "summary", "summary": text, "leafUuid": leaf} for text, leaf in ("A4", "B9")]
    quiet = [
        {"type": "progress", "data": {"message": "Working"}},
        {"type": "mode"},
        line("5", "4", "user", None),
    ]
    missed = [42, {"type": "aside", "text": "Hm."}, {"type": "attachment", "attachment": {"type": "file"}}]
    result = read(*summaries, *SESSION, SESSION[3], *quiet, *missed)
    assert (script(result.episode), result.episode.metadata["title"]) == (SCRIPT, "A")
    assert result.left_out == {
        "lines that are not JSON objects": 1,
        "aside entries, whose text is not understood": 1,
        "files that were attached to a message": 1,
    }


def queue(operation, **more):
    return {"type": "queue-operation", "operation": operation, "sessionId": UUID} | more


ABSORBED = queue("remove", content="As cash", reason="absorbed_mid_turn")
ATTACHED = {"type": "attachment", "attachment": {"type": "queued_command", "prompt": "As cash"}}


@pytest.mark.parametrize(
    ("lines", "times"),
    [
        ([ABSORBED], 1),
        ([queue("remove")], 1),
        ([ABSORBED, ATTACHED], 1),
        ([ATTACHED, ABSORBED], 1),
        ([queue("dequeue"), line("q", "3", "user", "As cash")], 1),
        ([queue("popAll", content="As cash")], 0),
        ([ABSORBED | {"reason": "cancelled"}], 0),
    ],
)
def test_a_message_typed_in_mid_turn_comes_once_if_claude_got_it(read, lines, times):
    session = [*SESSION[:2], queue("enqueue", content="As cash"), SESSION[2], *lines, SESSION[3]]
    result = read(*session)
    assert (script(result.episode), result.left_out) == (
        [*SCRIPT[:3], *["user: As cash"] * times, SCRIPT[3]],
        {},
    )
    assert turns(messages_of(session)) == turns(result.episode.messages)


def test_another_agents_queued_message_is_not_the_users(read):
    result = read(*SESSION, ABSORBED | {"content": "<agent-message>Hi</agent-message>"})
    assert script(result.episode)[-1] == "system: <agent-message>Hi</agent-message>"


def test_a_running_session_may_end_in_the_middle_of_a_line(read):
    result = read(text=as_lines(SESSION) + '{"type": "assi')
    assert (script(result.episode), result.left_out) == (
        SCRIPT,
        {"last lines that were still being written": 1},
    )
    assert read(text=as_lines(SESSION) + '{"type": "assi\n').errors
