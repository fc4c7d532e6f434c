"""A model on loopback that speaks OpenAI's chat completions, streamed or not, and the SDKs' sandbox."""

import json
import os
from contextlib import contextmanager
from itertools import count
from unittest.mock import patch

from tests.standin import Response, StandIn, ToolCall


def support_desk(messages):
    """Refunds the order that the user names, and then says so."""
    last = messages[-1]
    if last["role"] == "tool":
        return "Done."
    text = last["content"] if isinstance(last["content"], str) else last["content"][0]["text"]
    if text.startswith("Refund "):
        return ToolCall("refund", {"order": text.removeprefix("Refund ")})
    return Response({"error": {"message": "No such model."}}, 404) if text == "Fail" else "Hello."


class MockModel(StandIn):
    def __init__(self, answer=support_desk):
        super().__init__(answer)
        self._ids = count()

    def respond(self, provider, headers, body):
        self.requests.append(body)
        answer, number = self.answer(body["messages"]), next(self._ids)
        if isinstance(answer, Response):
            return answer
        message, reason = {"role": "assistant", "content": answer}, "stop"
        if isinstance(answer, ToolCall):
            function = {"name": answer.name, "arguments": json.dumps(answer.arguments)}
            call = {"index": 0, "id": f"call_{number}", "type": "function", "function": function}
            message, reason = message | {"content": None, "tool_calls": [call]}, "tool_calls"
        head = {"id": f"chatcmpl-{number}", "created": 1_700_000_000, "model": "mock"}
        if not body.get("stream"):
            choice = {"index": 0, "message": message, "finish_reason": reason}
            return Response(head | {"object": "chat.completion", "choices": [choice]})
        choices = ({"delta": message}, {"delta": {}, "finish_reason": reason})
        chunks = [head | {"object": "chat.completion.chunk", "choices": [{"index": 0} | c]} for c in choices]
        events = "".join(f"data: {data}\n\n" for data in [*map(json.dumps, chunks), "[DONE]"])
        return Response(events.encode(), headers={"Content-Type": "text/event-stream"})


@contextmanager
def isolated_model(home):
    """Import the SDKs inside this: an empty environment, a scratch home, a dummy key and no tracing."""
    with MockModel() as model:
        environment = {
            "HOME": str(home),
            "OPENAI_API_KEY": "dummy",
            "OPENAI_BASE_URL": model.url,
            "OPENAI_AGENTS_DISABLE_TRACING": "1",
            "LANGSMITH_TRACING": "false",
        }
        with patch.dict(os.environ, environment, clear=True):
            yield model
