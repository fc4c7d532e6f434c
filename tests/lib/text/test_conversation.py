"""Reading the messages of Vercel's AI SDK and of LangChain."""

import pytest

from memoryreview.lib.text.conversation import first_user_text, turns
from memoryreview.lib.text.tool_calls import tool_calls

ORDER, FAULT = {"order": 1}, "The amount must be in cents."


def part(kind, call_id, **fields):
    return {"type": kind, "toolCallId": call_id, **fields}


def exchange(call_id, output):
    return [
        {"role": "assistant", "content": [part("tool-call", call_id, toolName="refund", input=ORDER)]},
        {"role": "tool", "content": [part("tool-result", call_id, toolName="refund", output=output)]},
    ]


def langchain_exchange(call_id, content, status):
    # As a streamed Anthropic model leaves it.
    use = {"type": "tool_use", "id": call_id, "name": "refund", "input": {}}
    return [
        {"type": "ai", "content": [use], "tool_calls": [{"id": call_id, "name": "refund", "args": ORDER}]},
        {"type": "tool", "content": content, "tool_call_id": call_id, "status": status},
    ]


THOUGHT, DONE = {"type": "reasoning", "text": "Hmm."}, {"type": "text", "text": "Done."}
CONVERSATIONS = {
    "ModelMessage": [
        {"role": "user", "content": "Refund 1"},
        {"role": "assistant", "content": [THOUGHT]},
        *exchange("a", {"type": "error-text", "value": FAULT}),
        *exchange("b", {"type": "json", "value": {"sent": True}}),
        {"role": "assistant", "content": [DONE]},
    ],
    "UIMessage": [
        {"id": "1", "role": "user", "parts": [{"type": "text", "text": "Refund 1"}]},
        {
            "role": "assistant",
            "parts": [
                {"type": "step-start"},
                THOUGHT,
                part("tool-refund", "a", state="output-error", input=ORDER, errorText=FAULT),
                part(
                    "dynamic-tool",
                    "b",
                    toolName="refund",
                    state="output-available",
                    input=ORDER,
                    output={"sent": True},
                ),
                DONE,
            ],
        },
    ],
    "LangChain": [
        {"type": "human", "content": "Refund 1"},
        {"type": "ai", "content": [{"type": "reasoning", "reasoning": "Hmm."}]},
        *langchain_exchange("a", FAULT, "error"),
        *langchain_exchange("b", '{"sent": true}', "success"),
        {"type": "ai", "content": "Done."},
    ],
}


@pytest.mark.parametrize("name", CONVERSATIONS)
def test_each_form_tells_the_same_conversation(name):
    read = turns(CONVERSATIONS[name])
    assert [(turn.speaker, turn.kind, turn.tool, turn.text) for turn in read] == [
        ("user", "speech", "", "Refund 1"),
        ("assistant", "thinking", "", "Hmm."),
        ("assistant", "call", "refund", '{"order": 1}'),
        ("tool", "result", "refund", FAULT),
        ("assistant", "call", "refund", '{"order": 1}'),
        ("tool", "result", "refund", '{"sent": true}'),
        ("assistant", "speech", "", "Done."),
    ]
    assert [call.error for call in tool_calls(read)] == [FAULT, None]
    assert first_user_text(CONVERSATIONS[name]) == "Refund 1"


@pytest.mark.parametrize(
    ("output", "text", "is_error"),
    [
        (
            {"type": "content", "value": [DONE, {"type": "image-data", "data": "AA=="}]},
            "Done.\n[image]",
            False,
        ),
        ({"type": "error-json", "value": {"code": 7}}, '{"code": 7}', True),
        ({"type": "execution-denied", "reason": "Too much."}, "The call was denied. Too much.", False),
        ({"type": ["odd"]}, '{"type": ["odd"]}', False),
    ],
)
def test_each_type_of_output(output, text, is_error):
    result = turns(exchange("a", output))[1]
    assert (result.text, result.is_error) == (text, is_error)


def test_a_call_that_has_not_run_has_no_result_even_if_its_tool_is_named_result():
    message = {"role": "assistant", "parts": [part("tool-result", "a", state="input-available", input=ORDER)]}
    assert [(turn.kind, turn.tool) for turn in turns([message])] == [("call", "result")]


def test_a_tools_own_data_is_not_taken_for_a_part():
    (turn,) = turns(
        [{"role": "tool", "tool_call_id": "a", "content": [{"type": "tool-box", "state": "new"}]}]
    )
    assert (turn.kind, turn.call_id) == ("result", "a")
