"""A small file of each format, as the values on its lines."""

from tests.ingest.conversations.agent_samples import AGENT_FILES
from tests.ingest.conversations.reading import UUID, said

ASKED, ANSWERED = said("user", "Refund order 88"), said("assistant", "Done.")
CALL = {"id": "c1", "type": "function", "function": {"name": "refund", "arguments": '{"order": 88}'}}
TOOL_USE = {"type": "tool_use", "id": "t1", "name": "refund", "input": {"order": 88}}
TOOL_RESULT = {"type": "tool_result", "tool_use_id": "t1", "content": "ok"}
WITH_A_CALL = [
    ASKED,
    said("assistant", None, tool_calls=[CALL]),
    said("tool", "ok", tool_call_id="c1"),
    ANSWERED,
]
SCRIPT = ["user: Refund order 88", 'call refund: {"order": 88}', "result refund: ok", "assistant: Done."]


def completion(text="Done.", **more):
    return {
        "model": "gpt-4o",
        "created": 1772357400,
        "choices": [{"message": said("assistant", text)}],
    } | more


def line(uuid, parent, kind, content, message=None, **more):
    return {
        "type": kind,
        "uuid": uuid,
        "parentUuid": parent,
        "sessionId": UUID,
        "cwd": "/src/shop",
        "timestamp": "2026-03-01T09:30:00Z",
        "message": said(kind, content) | (message or {}),
        **more,
    }


def node(parent, role, content, name=None, **more):
    content = {"content_type": "text", "parts": [content]} if isinstance(content, str) else content
    return {"parent": parent, "message": {"author": {"role": role, "name": name}, "content": content} | more}


def chat(current, **nodes):
    mapping = {"root": {"parent": None, "message": None}} | nodes
    return {
        "id": UUID,
        "title": "Refund",
        "create_time": 1772357400,
        "current_node": current,
        "mapping": mapping,
    }


def trajectory(*steps, **more):
    agent = {"name": "clerk", "version": "1", "model_name": "gpt-4o"}
    return {"schema_version": "ATIF-v1.7", "session_id": UUID, "agent": agent, "steps": list(steps)} | more


def step(source, message, *results, **more):
    return {"source": source, "message": message, "observation": {"results": list(results)}} | more


ATIF_CALL = {"tool_call_id": "c1", "function_name": "refund", "arguments": {"order": 88}}
FILES = AGENT_FILES | {
    "openai": [{"request": {"model": "gpt-4o", "messages": WITH_A_CALL[:3]}, "response": completion()}],
    "anthropic": [
        {
            "model": "claude-x",
            "messages": [ASKED, said("assistant", [TOOL_USE]), said("user", [TOOL_RESULT]), ANSWERED],
        }
    ],
    "tau-bench": [
        {"task_id": 0, "trial": 0, "reward": 1.0, "info": {"task": {"user_id": "kim"}}, "traj": WITH_A_CALL}
    ],
    "claude-code": [
        line("1", None, "user", "Refund order 88"),
        line("2", "1", "assistant", [TOOL_USE], {"id": "m1", "model": "claude-x"}),
        line("3", "2", "user", [TOOL_RESULT]),
        line("4", "3", "assistant", "Done.", {"id": "m2", "model": "claude-x"}),
    ],
    "chatgpt": [
        chat(
            "d",
            a=node("root", "user", "Refund order 88"),
            b=node("a", "assistant", {"content_type": "code", "text": '{"order": 88}'}, recipient="refund"),
            c=node("b", "tool", {"content_type": "execution_output", "text": "ok"}, "refund"),
            d=node("c", "assistant", "Done.", metadata={"model_slug": "gpt-4o"}),
        )
    ],
    "atif": [
        trajectory(
            step("user", [{"type": "text", "text": "Refund order 88"}], timestamp="2026-03-01T09:30:00Z"),
            step("agent", "", {"content": "ok"}, tool_calls=[ATIF_CALL]),
            step("agent", "Done."),
        )
    ],
    "swe-agent": [
        {
            "trajectory": [{"action": "refund 88", "observation": "ok"}],
            "history": [*WITH_A_CALL[:2], said("tool", "ok", tool_call_ids=["c1"]), ANSWERED],
            "info": {"exit_status": "submitted"},
        }
    ],
}
