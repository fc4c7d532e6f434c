"""From spans to one conversation."""

from itertools import permutations

import pytest

from tests.ingest.spans.building import called, chat, lines, pairs, request, returned, said, span, tool

ASK, DONE = said("user", "Refund order 88."), said("assistant", "Done.")
LOOK, PAID = called("order", {"id": 88}, "c1"), returned("paid", "c1")
WHOLE = ["user: Refund order 88.", 'order({"id": 88})', "order -> paid", "assistant: Done."]
ARGUMENTS = '{"id": 88}'
OPENAI_CALL = {"id": "c1", "type": "function", "function": {"name": "order", "arguments": ARGUMENTS}}


def event(name, **attributes):
    return {"name": name, "attributes": pairs(attributes)}


def test_history_is_told_once_whatever_the_order_of_the_spans(episode):
    system = {"gen_ai.system_instructions": [{"type": "text", "content": "Be brief."}]}
    spans = [
        chat(2, [ASK], LOOK, extra=system),
        tool(3, "order", {"id": 88}, "paid"),
        chat(4, [ASK, LOOK, PAID], DONE, extra=system),
    ]
    for order in permutations(spans):
        assert lines(episode(request(*order)).messages) == ["system: Be brief.", *WHOLE]


CONVENTIONS = {
    "indexed": {
        "gen_ai.prompt.0.role": "user",
        "gen_ai.prompt.0.content": "Refund order 88.",
        "gen_ai.prompt.2.role": "assistant",
        "gen_ai.prompt.2.tool_calls.0.id": "c1",
        "gen_ai.prompt.2.tool_calls.0.name": "order",
        "gen_ai.prompt.2.tool_calls.0.arguments": ARGUMENTS,
        "gen_ai.prompt.10.role": "tool",
        "gen_ai.prompt.10.tool_call_id": "c1",
        "gen_ai.prompt.10.content": "paid",
        "gen_ai.completion.0.content": "Done.",
    },
    "openinference": {
        "openinference.span.kind": "LLM",
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.contents.0.message_content.type": "text",
        "llm.input_messages.0.message.contents.0.message_content.text": "Refund order 88.",
        "llm.input_messages.1.message.role": "assistant",
        "llm.input_messages.1.message.tool_calls.0.tool_call.id": "c1",
        "llm.input_messages.1.message.tool_calls.0.tool_call.function.name": "order",
        "llm.input_messages.1.message.tool_calls.0.tool_call.function.arguments": ARGUMENTS,
        "llm.input_messages.2.message.role": "tool",
        "llm.input_messages.2.message.tool_call_id": "c1",
        "llm.input_messages.2.message.content": "paid",
        "llm.output_messages.0.message.role": "assistant",
        "llm.output_messages.0.message.content": "Done.",
    },
    "anthropic": {
        "openinference.span.kind": "LLM",
        "input.value": {
            "messages": [
                {"role": "user", "content": "Refund order 88."},
                {
                    "role": "assistant",
                    "content": [{"type": "tool_use", "id": "c1", "name": "order", "input": {"id": 88}}],
                },
                {
                    "role": "user",
                    "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "paid"}],
                },
            ]
        },
        "output.value": {"role": "assistant", "content": [{"type": "text", "text": "Done."}]},
    },
    "gemini": {
        "gen_ai.request.model": "m",
        "gcp.vertex.agent.llm_request": {
            "contents": [
                {"role": "user", "parts": [{"text": "Refund order 88."}]},
                {"role": "model", "parts": [{"function_call": {"name": "order", "args": {"id": 88}}}]},
                {"role": "user", "parts": [{"function_response": {"name": "order", "response": "paid"}}]},
            ]
        },
        "gcp.vertex.agent.llm_response": {"content": {"role": "model", "parts": [{"text": "Done."}]}},
    },
    "vercel": {
        "ai.model.id": "m",
        "ai.prompt.messages": [
            {"role": "user", "content": [{"type": "text", "text": "Refund order 88."}]},
            {
                "role": "assistant",
                "content": [
                    {"type": "tool-call", "toolCallId": "c1", "toolName": "order", "args": {"id": 88}}
                ],
            },
            {"role": "tool", "content": [{"type": "tool-result", "toolCallId": "c1", "result": "paid"}]},
        ],
        "ai.response.text": "Done.",
    },
    "langchain": {
        "openinference.span.kind": "CHAIN",
        "input.value": {"messages": [["human", "Refund order 88."]]},
        "output.value": {
            "messages": [
                {"type": "constructor", "id": ["HumanMessage"], "kwargs": {"content": "Refund order 88."}},
                {
                    "type": "ai",
                    "content": "",
                    "tool_calls": [{"id": "c1", "name": "order", "args": {"id": 88}}],
                },
                {"type": "tool", "content": "paid", "tool_call_id": "c1"},
                {"type": "ai", "data": {"content": "Done."}},
            ]
        },
    },
}


@pytest.mark.parametrize("name", CONVENTIONS)
def test_each_convention_tells_the_same_conversation(episode, name):
    read = episode(request(span(1, CONVENTIONS[name])))
    assert (read.task, lines(read.messages)) == ("Refund order 88.", WHOLE)


def test_messages_in_events(episode):
    events = [
        event("gen_ai.user.message", **{"gen_ai.event.content": {"content": "Refund order 88."}}),
        event("gen_ai.assistant.message", tool_calls=[OPENAI_CALL]),
        event("gen_ai.tool.message", id="c1", content="paid"),
        event("gen_ai.choice", message={"content": "Done."}),
    ]
    assert lines(episode(request(span(1, events=events))).messages) == WHOLE
    events = [
        event("gen_ai.content.prompt", **{"gen_ai.prompt": [{"role": "user", "content": "Hello."}]}),
        event("gen_ai.content.completion", **{"gen_ai.completion": "Hi."}),
    ]
    assert lines(episode(request(span(1, events=events))).messages) == ["user: Hello.", "assistant: Hi."]


def test_reasoning_and_attachments(episode):
    asked = {
        "role": "user",
        "parts": [*ASK["parts"], {"type": "blob", "modality": "image", "content": "AAAA"}],
    }
    answered = {"role": "assistant", "parts": [{"type": "reasoning", "content": "Hm."}, *DONE["parts"]]}
    assert lines(episode(request(chat(1, [asked], answered))).messages) == [
        "user: Refund order 88.\n[image]",
        "(Hm.)",
        "assistant: Done.",
    ]


@pytest.mark.parametrize("kept", [5, 2])
def test_what_is_really_said_twice_stays_even_if_history_is_trimmed(episode, kept):
    yes, sure, really = said("user", "Yes."), said("assistant", "Sure?"), said("assistant", "Really?")
    history = [ASK, sure, yes, really, yes]
    spans = chat(2, [ASK], sure), chat(3, history[:3], really), chat(4, history[-kept:], DONE)
    told = [line.partition(": ")[2] for line in lines(episode(request(*spans)).messages)]
    assert told == ["Refund order 88.", "Sure?", "Yes.", "Really?", "Yes.", "Done."]


def test_a_call_that_was_made_twice_keeps_both_results(episode):
    again = called("order", {"id": 88}, "c2")
    history = [ASK, LOOK, returned("busy", "c1"), again, returned("paid", "c2")]
    spans = chat(2, history[:1], LOOK), chat(3, history[:3], again), chat(4, history, DONE)
    assert lines(episode(request(*spans)).messages) == [*WHOLE[:2], "order -> busy", *WHOLE[1:]]


def test_results_without_ids_find_their_calls_by_their_arguments(episode):
    spans = [
        chat(2, [ASK], called("order", {"id": 88}), called("order", {"id": 89})),
        tool(3, "order", "{'id': 89}", status={"code": 2, "message": "No such order"}),
        tool(4, "order", {"kwargs": {"id": 88}}, "paid"),
    ]
    read = episode(request(*spans))
    assert lines(read.messages) == [*WHOLE[:3], 'order({"id": 89})', "order -> Error: No such order"]
    assert (read.outcome, read.metadata["errors"]) == ("unknown", ["span 3: No such order"])


def test_one_call_traced_by_several_layers_is_told_once(episode):
    outer = chat(2, [said("user", "Refund order 88.")], said("assistant", "Done."))
    assert lines(episode(request(outer, chat(3, [ASK], DONE, parent=2), chat(4, [ASK], DONE))).messages) == [
        WHOLE[0],
        WHOLE[-1],
    ]


def test_the_task_is_this_traces_request_and_not_the_sessions_first(episode):
    read = episode(request(chat(1, [said("user", "Hello."), said("assistant", "Hi."), ASK], DONE)))
    assert read.task == "Refund order 88."
    assert len(read.messages) == 4


def test_the_outer_request_and_reply_frame_a_prompt_that_was_built_from_them(episode):
    spans = [
        span(1, {"input.value": {"question": "Is 88 paid?"}, "output.value": {"answer": "It is."}}),
        span(2, {"openinference.span.kind": "EMBEDDING", "input.value": "Is 88 paid?"}),
        span(
            3,
            {
                "openinference.span.kind": "RETRIEVER",
                "input.value": "88",
                "retrieval.documents.0.document.content": "88: paid",
            },
            name="search",
        ),
        chat(4, [said("user", "88: paid. Is 88 paid?")], said("assistant", "YES")),
    ]
    read = episode(request(*spans))
    assert read.task == "Is 88 paid?"
    assert lines(read.messages) == [
        *("user: Is 88 paid?", "search(88)", "search -> 88: paid"),
        *("user: 88: paid. Is 88 paid?", "assistant: YES", "assistant: It is."),
    ]


def test_json_that_a_model_wrote_or_that_was_cut_short_stays_as_text(episode):
    attributes = {
        "gen_ai.input.messages": '[{"role": "us',
        "gen_ai.output.messages": [said("assistant", '{"text": 1}')],
    }
    assert lines(episode(request(span(1, attributes))).messages) == [
        'user: [{"role": "us',
        'assistant: {"text": 1}',
    ]


def test_in_a_session_earlier_requests_are_left_to_their_own_episodes(episode):
    history = [said("system", "Be brief."), ASK, called("refund", {}, "a"), returned("Sent.", "a"), DONE]
    read = episode(request(chat(1, [*history, ASK], DONE, extra={"session.id": "s-1"})))
    assert lines(read.messages) == [
        "system: Be brief.",
        "user: Refund order 88.",
        f"assistant: {DONE['parts'][0]['content']}",
    ]


@pytest.mark.parametrize(
    "result",
    [
        {"type": "tool-result", "toolCallId": "a", "output": {"type": "error-text", "value": "No stock."}},
        {"type": "tool_call_response", "id": "a", "response": "No stock.", "is_error": True},
    ],
)
def test_a_result_that_was_marked_as_an_error_stays_one(episode, result):
    asked = [ASK, called("ship", {}, "a"), {"role": "tool", "parts": [result]}]
    assert episode(request(chat(1, asked, DONE))).messages[2]["is_error"]
