"""The same short session, as each agent and app records it."""

from tests.ingest.conversations.reading import UUID

TIME = "2026-03-01T09:30:00Z"
ORDER = {"order": 88}


def text(words, **more):
    return {"type": "text", "text": words} | more


def pi_entry(own_id, parent, role, content, **more):
    message = {"role": role, "content": content} | more
    return {"type": "message", "id": own_id, "parentId": parent, "message": message}


def qwen_line(kind, *parts, **more):
    links = {"uuid": "1", "parentUuid": None, "sessionId": UUID, "timestamp": TIME}
    return links | {"type": kind, "message": {"parts": list(parts)}} | more


def opencode_export(*messages):
    return {"info": {"id": "ses_4f", "directory": "/src/shop"}, "messages": list(messages)}


def opencode_message(role, *parts, **info):
    return {"info": {"role": role} | info, "parts": list(parts)}


def opencode_tool(**state):
    return {"type": "tool", "tool": "refund", "callID": "c1", "state": {"input": ORDER} | state}


def claude_chat(*messages):
    return {"uuid": UUID, "name": "Refund", "created_at": TIME, "chat_messages": list(messages)}


def cline_message(role, *texts):
    return {"role": role, "content": list(map(text, texts))}


INSPECT_HEADER = {"version": 2, "eval": {"task": "refunds", "created": TIME}}
INSPECT_SAMPLE = {
    "id": 1,
    "epoch": 1,
    "input": "Refund order 88",
    "target": "Done.",
    "messages": [
        {"role": "user", "content": "attachment://9f"},
        {"role": "assistant", "tool_calls": [{"id": "c1", "function": "refund", "arguments": ORDER}]},
        {"role": "tool", "content": "ok", "tool_call_id": "c1", "function": "refund"},
        {"role": "assistant", "content": [text("Done.")]},
    ],
    "attachments": {"9f": "Refund order 88"},
}
AGENT_FILES = {
    "pi": [
        {"type": "session", "id": UUID, "timestamp": TIME, "cwd": "/src/shop"},
        pi_entry("a", None, "user", "Refund order 88"),
        pi_entry(
            "b", "a", "assistant", [{"type": "toolCall", "id": "c1", "name": "refund", "arguments": ORDER}]
        ),
        pi_entry("c", "b", "toolResult", [text("ok")], toolCallId="c1"),
        pi_entry("d", "c", "assistant", [text("Done.")]),
    ],
    "qwen-code": [
        qwen_line("user", {"text": "Refund order 88"}),
        qwen_line("assistant", {"functionCall": {"id": "c1", "name": "refund", "args": ORDER}}),
        qwen_line("tool_result", {"functionResponse": {"id": "c1", "response": {"output": "ok"}}}),
        qwen_line("assistant", {"text": "Done."}),
    ],
    "opencode": [
        opencode_export(
            opencode_message("user", text("Refund order 88")),
            opencode_message("assistant", opencode_tool(status="completed", output="ok"), text("Done.")),
        )
    ],
    "claude-ai": [
        claude_chat(
            {"sender": "human", "text": "Refund order 88"},
            {
                "sender": "assistant",
                "content": [
                    {"type": "tool_use", "name": "refund", "input": ORDER},
                    {"type": "tool_result", "content": [text("ok")]},
                    text("Done."),
                ],
            },
        )
    ],
    "inspect": [INSPECT_HEADER | {"samples": [INSPECT_SAMPLE]}],
}
CLINE = [
    cline_message("user", "<task>\nRefund order 88\n</task>", "<environment_details>x</environment_details>"),
    cline_message("assistant", "I will look.\n\n<read_file>\n<path>88.xml</path>\n</read_file>"),
    cline_message("user", "[read_file for '88.xml'] Result:", "<answer>paid</answer>"),
]
