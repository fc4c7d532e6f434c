"""What is particular to each agent's or app's own record of a session."""

import pytest

from memoryreview.ingest.formats.conversations.branches import OTHER_BRANCHES
from memoryreview.lib.text.conversation import turns
from tests.ingest.conversations.agent_samples import (
    AGENT_FILES,
    CLINE,
    ORDER,
    TIME,
    claude_chat,
    cline_message,
    opencode_export,
    opencode_message,
    opencode_tool,
    pi_entry,
    qwen_line,
    text,
)
from tests.ingest.conversations.reading import UUID, said, script
from tests.ingest.conversations.samples import ASKED, SCRIPT

PI, QWEN = AGENT_FILES["pi"], AGENT_FILES["qwen-code"]
STOPPED = "system: [Request interrupted by user]"
GEMINI = [
    {"sessionId": "g-1", "projectHash": "ab"},
    {"id": "1", "type": "user", "content": "Refund order 88"},
]
CODEX = [
    {"type": "session_meta", "payload": {"id": "c-1"}},
    {"type": "response_item", "payload": ASKED | {"type": "message"}},
]
CURSOR = [{"role": "user", "message": {"content": [text("Refund order 88")]}, "model": "auto"}]


class TestPi:
    def test_the_last_branch_is_kept_with_what_came_before_its_compaction(self, read):
        result = read(
            *PI,
            {"type": "branch_summary", "id": "e", "parentId": "a", "summary": "Tried a refund."},
            {"type": "compaction", "id": "f", "parentId": "e", "summary": "So far."},
            pi_entry("g", "f", "assistant", [], stopReason="aborted"),
        )
        assert script(result.episode) == [SCRIPT[0], "system: Tried a refund.", "system: So far.", STOPPED]
        assert result.left_out == {OTHER_BRANCHES: 3}

    def test_a_missing_parent_loses_nothing(self, read):
        assert script(read(*PI[:4], PI[4] | {"parentId": "gone"}).episode) == SCRIPT

    def test_openclaws_envelope_is_not_the_task(self, read):
        sent = 'Sender (untrusted metadata):\n```json\n{"id": 7}\n```\n\n[Sun 2026-03-01 09:30 UTC] Refund it'
        assert read(PI[0], pi_entry("a", None, "user", sent)).episode.stated_task == "Refund it"

    @pytest.mark.parametrize(
        "pasted",
        [
            '<file name="/a.txt">\nTerms\n</file>\n<file name="/b.png"></file>\n',
            '<skill name="till" location="/s">\nCount.\n</skill>\n\n',
        ],
    )
    def test_a_pasted_file_or_skill_is_not_the_task_unless_it_is_alone(self, read, pasted):
        episode = read(PI[0], pi_entry("a", None, "user", f"{pasted}Refund it")).episode
        assert script(episode) == [f"system: {pasted.strip()}", "user: Refund it"]
        assert read(PI[0], pi_entry("a", None, "user", pasted)).episode.stated_task == pasted.strip()

    def test_the_events_of_a_growing_message_are_not_messages(self, read):
        events = [PI[1] | {"type": kind} for kind in ("message_start", "message_end")]
        result = read(PI[0], {"type": "agent_start"}, *events, {"type": "agent_end", "messages": [ASKED]})
        assert not result.episodes and "~/.pi/agent/sessions" in result.errors[0]
        assert not read(PI[0], *events, named="pi").episodes

    def test_a_shell_command_is_not_the_task(self, read):
        ran = pi_entry("z", None, "bashExecution", None, command="ls", output="a.py")
        assert script(read(PI[0], ran, PI[1] | {"parentId": "z"}).episode) == [
            "system: The user ran: ls",
            "result output: a.py",
            SCRIPT[0],
        ]


def test_qwen_code_tells_the_user_from_notices_thoughts_and_sub_agents(read):
    result = read(
        qwen_line("system", subtype="ui_telemetry", systemPayload={"uiEvent": {"message": "Sent."}}),
        qwen_line("user", {"text": "A job ended."}, subtype="notification"),
        qwen_line(
            "user", {"text": "Read @a"}, {"text": "a's text"}, systemPayload={"displayText": "Read @a"}
        ),
        qwen_line("user", {"text": "Find it"}, agentId="x1"),
        qwen_line("assistant", {"text": "Hm.", "thought": True}, {"text": "Read."}),
    )
    main, helper = result.episodes
    assert script(main) == [
        *("system: A job ended.", "system: a's text", "user: Read @a", "thinking: Hm.", "assistant: Read.")
    ]
    assert (helper.key, helper.session, result.left_out) == (f"qwen-code:{UUID}/x1", UUID, {})


def test_qwen_codes_pasted_files_are_not_the_task(read):
    parts = ("Read @a", "\n--- Content from referenced files ---", "Terms")
    episode = read(qwen_line("user", *({"text": part} for part in parts))).episode
    assert script(episode) == ["system: --- Content from referenced files ---\nTerms", "user: Read @a"]


def test_claude_codes_record_of_its_own_prompt_is_not_missed(read):
    asked = {"type": "user", "sessionId": UUID, "uuid": "1", "message": ASKED}
    assert read(asked, {"type": "api-request-shape", "shape": {"system": [text("Be brief.")]}}).left_out == {}


def test_a_printed_stream_lacks_its_request_and_is_claude_codes_only(read):
    start = {"type": "system", "subtype": "init", "session_id": UUID}
    reply = {
        "type": "assistant",
        "session_id": UUID,
        "parent_tool_use_id": None,
        "message": said("assistant", "Done."),
    }
    (notice,) = read(start, reply).left_out
    assert notice.startswith("requests, which stream-json does not print")
    assert not read(start, reply | {"type": "user", "message": ASKED}, reply).left_out
    result = read(start | {"qwen_code_version": "1"}, reply)
    assert not result.episodes and "~/.qwen/projects" in result.errors[0]


class TestOpenCode:
    def test_added_text_failures_and_summaries(self, read):
        asked = opencode_message("user", text("Called Read.", synthetic=True), text("Refund order 88"))
        failed = opencode_tool(status="error", error="No such order")
        stopped = opencode_message("assistant", failed, error={"name": "MessageAbortedError"})
        summary = opencode_message(
            "assistant", text("So far."), {"type": "note", "text": "Hm."}, summary=True
        )
        result = read(opencode_export(asked, stopped, summary))
        assert script(result.episode) == [
            *("system: Called Read.", *SCRIPT[:2], "result refund: No such order", STOPPED, "system: So far.")
        ]
        assert turns(result.episode.messages)[3].is_error
        assert result.left_out == {"note entries, whose text is not understood": 1}

    def test_the_layout_without_parts(self, read):
        state = {"status": "completed", "input": ORDER, "content": [text("ok")]}
        content = [{"type": "tool", "id": "c1", "name": "refund", "state": state}, text("Done.")]
        export = opencode_export(
            {"type": "user", "text": "Refund order 88"}, {"type": "assistant", "content": content}
        )
        assert script(read(export).episode) == SCRIPT


class TestClaudeAi:
    def test_an_edited_first_message_starts_the_branch_that_is_kept(self, read):
        links = [
            ("a", "root", "human"),
            ("b", "a", "assistant"),
            ("c", "root", "human"),
            ("d", "c", "assistant"),
        ]
        messages = [
            {"uuid": own, "parent_message_uuid": to, "sender": by, "text": own} for own, to, by in links
        ]
        result = read(claude_chat(*messages))
        assert (script(result.episode), result.left_out) == (["user: c", "assistant: d"], {OTHER_BRANCHES: 2})

    def test_a_document_is_not_the_users_words(self, read):
        files = [{"file_name": "a.txt", "extracted_content": "Terms"}]
        episode = read(claude_chat({"sender": "human", "text": "Read it", "attachments": files})).episode
        assert script(episode) == ["system: [file: a.txt]\nTerms", "user: Read it", "user: [file: a.txt]"]


class TestCline:
    def test_only_the_tagged_words_are_the_users(self, read):
        result = read(
            *CLINE,
            cline_message("assistant", "<attempt_completion>\n<result>Done.</result>\n</attempt_completion>"),
            cline_message("user", "[attempt_completion] Result:", "See:\n<feedback>\nUse 89\n</feedback>"),
            cline_message("user", "[ERROR] Use a tool."),
        )
        assert (result.format, result.episode.stated_task) == ("cline", "Refund order 88")
        assert script(result.episode)[2:] == [
            "assistant: I will look.",
            'call read_file: {"path": "88.xml"}',
            "result read_file: <answer>paid</answer>",
            'call attempt_completion: {"result": "Done."}',
            "result attempt_completion: See:",
            "user: Use 89",
            "system: [ERROR] Use a tool.",
        ]

    def test_each_result_goes_to_its_own_call(self, read):
        names = {"a": "read_file", "b": "read_file", "c": "use_subagents"}
        calls = [{"type": "tool_use", "id": call, "name": name, "input": {}} for call, name in names.items()]
        results = (
            "[read_file for 'a'] Result:\n1",
            "[read_file for 'b'] Result:\n2",
            "[subagents] Result:\n3",
        )
        episode = read([CLINE[0], said("assistant", calls), cline_message("user", *results)]).episode
        assert [(each["tool_call_id"], each["name"]) for each in episode.messages[-3:]] == list(names.items())

    def test_roo_codes_native_calls_and_times(self, read):
        asked = cline_message("user", "<user_message>\nRefund order 88\n</user_message>") | {
            "ts": 1772357400000
        }
        call = {"type": "tool_use", "id": "t", "name": "ask_followup_question", "input": {}}
        answer = {"type": "tool_result", "tool_use_id": "t", "content": "<user_message>Cash</user_message>"}
        task = [asked, said("assistant", [call]), said("user", [answer])]
        episode = read(task, name="api_conversation_history.json").episode
        assert (script(episode)[-1], episode.occurred_at.year) == ("user: Cash", 2026)
        assert episode.stated_task == "Refund order 88"


class TestCodex:
    def test_the_layout_without_payloads(self, read):
        header = {"id": UUID, "timestamp": TIME, "instructions": None}
        result = read(header, {"record_type": "state"}, CODEX[1]["payload"])
        assert (result.episode.key, script(result.episode), result.left_out) == (
            f"codex:{UUID}",
            SCRIPT[:1],
            {},
        )

    def test_the_editors_context_and_snapshots_are_nobodys_words(self, read):
        asked = said("user", "# Context from my IDE setup:\na.py\n## My request for Codex:\nFix it")
        items = (asked, {"type": "ghost_snapshot", "ghost_commit": {"id": "9f"}})
        episode = read(CODEX[0], *({"type": "response_item", "payload": item} for item in items)).episode
        assert script(episode) == ["system: # Context from my IDE setup:\na.py", "user: Fix it"]


def test_gemini_cli_history_that_was_saved_again_as_parts(read):
    answers = [{"functionResponse": {"id": each, "response": {"output": each}}} for each in "ab"]
    calls = [{"id": "a", "name": "ls", "result": answers}, {"id": "b", "name": "ls"}]
    reply = {"id": "2", "type": "gemini", "content": [{"text": "Hm.", "thought": True}], "toolCalls": calls}
    saved = {"$set": {"messages": [GEMINI[1], reply, {"id": "3", "type": "user", "content": answers}]}}
    assert script(read(*GEMINI, saved).episode)[1:] == [
        *("thinking: Hm.", "call ls: ", "call ls: ", "result ls: a", "result ls: b")
    ]


def test_gemini_clis_patches_repeat_its_messages(read):
    result = read(*GEMINI, {"$patch": {"updates": [{"id": "1", "content": [{"text": "Masked"}]}]}})
    assert (script(result.episode), result.left_out) == (SCRIPT[:1], {})


def test_cursors_content_may_be_a_string(read):
    result = read({"role": "user", "message": {"content": "<user_query>Refund order 88</user_query>"}})
    assert (result.format, script(result.episode)) == ("cursor", SCRIPT[:1])


def test_cursor_quoting_its_own_tag_is_not_the_user(read):
    reply = {"role": "assistant", "message": {"content": "Put it in <user_query>x</user_query>."}}
    assert [turn.speaker for turn in turns(read(*CURSOR, reply).episode.messages)] == ["user", "assistant"]


@pytest.mark.parametrize("lines", [PI, QWEN, GEMINI, CODEX, CURSOR])
def test_an_unknown_entry_is_reported_only_if_it_holds_text(read, lines):
    result = read(*lines, {"type": "tick", "count": 3}, {"type": "aside", "text": "Keep the receipt."})
    assert script(result.episode)[0] == SCRIPT[0]
    assert result.left_out == {"aside entries, whose text is not understood": 1}


@pytest.mark.parametrize(
    ("lines", "header"),
    [(PI, {"id": "two"}), (GEMINI, {"sessionId": "two"}), (CODEX, {"payload": {"id": "two"}})],
)
def test_files_that_were_joined_stay_separate_sessions(read, lines, header):
    first, second = read(*lines, lines[0] | header, *lines[1:]).episodes
    assert (second.session, second.messages) == ("two", first.messages)


@pytest.mark.parametrize(
    "lines",
    [
        [{"type": "session_start", "id": "1"}, {"type": "message", "message": ASKED}],
        [{"type": "user", "session_id": UUID, "message": ASKED}, {"type": "result", "session_id": UUID}],
        [{"type": "file-history-snapshot"}, ASKED | {"type": "message", "sessionId": UUID}],
        [{"schema_version": 1, "agent": "clerk", "steps": [{"action": "refund"}]}],
    ],
)
def test_another_agents_transcript_is_not_taken(read, lines):
    result = read(*lines)
    assert not result.episodes
    assert "no known format" in result.errors[0]
