"""The trajectories of SWE-agent and mini-SWE-agent."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from memoryreview.ingest.formats.conversations.build_episodes import (
    EpisodeDraft,
    LogItem,
    conversation_format,
    each_object,
    head_has_keys,
    read_records,
)
from memoryreview.ingest.formats.conversations.messages import (
    call_message,
    result_message,
    with_lower_case_role,
)
from memoryreview.ingest.formats.values import (
    Json,
    as_list,
    as_name,
    as_object,
    decode_json,
    dig,
    first_of,
    objects_in,
    pick,
)
from memoryreview.ingest.records import LeftOut
from memoryreview.ingest.source import ImportSource
from memoryreview.lib.text.conversation import Message, as_text
from memoryreview.vocabulary import Outcome

_SHELL = "bash"
_INSTANCE = re.compile(r"([\w.-]+__[\w.-]+?)\.traj")
_FENCED_COMMAND = re.compile(r"```(?:bash|mswea_bash_command)[ \t]*\n(.*?)\n```", re.DOTALL)
_KEPT_INFO = ("exit_status", "submission", "model_stats", "swe_agent_version", "mini_version")


def recognises(source: ImportSource) -> bool:
    named = source.path.name.endswith((".traj", ".traj.json")) and any(
        "info" in each for each in source.sample
    )
    return (
        named
        or any(map(_is_trajectory, source.sample))
        or head_has_keys(source, "trajectory", "action", "observation")
    )


def _is_trajectory(record: Json) -> bool:
    runs = [record, *map(as_object, as_list(record.get("attempts")))]
    is_mini = as_name(record.get("trajectory_format")).startswith("mini-swe-agent")
    return is_mini or any(
        "trajectory" in run and ("history" in run or run.keys() >= {"environment", "info"}) for run in runs
    )


def find(source: ImportSource) -> Iterator[LogItem]:
    # Older versions say which issue it was only in the file's name.
    instance = _INSTANCE.match(source.path.name)
    return each_object(read_records(source), partial(_attempts, instance[1] if instance else ""))


def _attempts(instance: str, place: str, record: Json) -> Iterator[LogItem]:
    if not record.get("attempts"):
        yield from _run(place, record, {"instance_id": instance})
        return
    for number, attempt in enumerate(objects_in(record, "attempts"), 1):
        yield from _run(f"{place}, attempt {number}", attempt, {"instance_id": instance, "attempt": number})


def _run(place: str, run: Json, known: Json) -> Iterator[LogItem]:
    history, info = _history(run), as_object(run.get("info"))
    own = [with_lower_case_role(item) for item in history if not item.get("is_demo")]
    messages = list(_messages(own))
    metadata = known | pick(run, "instance_id", "environment") | {"model": _model(run)}
    # "submitted" only means that the agent stopped. `resolved` is added by those who ran the tests.
    resolved = first_of(info | run, "resolved")
    outcome = (Outcome.SUCCESS if resolved else Outcome.FAILURE) if isinstance(resolved, bool) else None
    yield EpisodeDraft(
        place,
        run,
        messages + _last_result(messages, run),
        metadata | pick(info, *_KEPT_INFO),
        time=next(filter(None, (dig(item, "extra", "timestamp") for item in own)), None),
        fields={"outcome": outcome},
    )
    yield LeftOut("messages of a demonstration", len(history) - len(own))


def _model(run: Json) -> Any:
    """Return the model's name. The rest of the configuration is dropped, because it can hold an API key."""
    configured = dig(decode_json(run.get("replay_config")), "agent", "model", "name")
    return configured or dig(run, "info", "config", "model", "model_name")


def _history(run: Json) -> list[Json]:
    if key := next((key for key in ("history", "messages") if run.get(key)), None):
        return objects_in(run, key)
    steps = objects_in(run, "trajectory") if "messages" not in run else []
    return [item for step in steps for item in _step_as_history(step)]


def _step_as_history(step: Json) -> tuple[Json, Json]:
    reply = {"role": "assistant", "content": step.get("response")} | pick(step, "thought", "action")
    return reply, {"role": "tool", "content": step.get("observation")}


def _messages(history: list[Json]) -> Iterator[Message]:
    """Convert the history. After the agent's first reply, "user" messages are really the shell's output."""
    started, call_id = False, ""
    for position, item in enumerate(history):
        role = item.get("role")
        if item.get("object") == "response":
            started = True
            yield from map(as_object, as_list(item.get("output")))
        elif role == "assistant":
            message = _action(item, f"step-{position}")
            calls = as_list(message.get("tool_calls"))
            started, call_id = True, as_name(dig(calls[0], "id")) if calls else ""
            yield message
        elif role == "tool" or (role == "user" and started):
            named = as_list(first_of(item, "tool_call_id", "tool_call_ids") or call_id)
            yield result_message(item.get("content"), as_name(named[0]))
        elif role == "exit":
            yield {"role": "system", "content": item.get("content")}
        else:
            yield pick(item, "role", "content") if role else item


def _action(item: Json, call_id: str) -> Message:
    thinking = pick(item, "thinking_blocks", "reasoning_content")
    if item.get("tool_calls"):
        return pick(item, "role", "content", "tool_calls") | thinking
    if item.get("action"):
        command = as_text(item["action"]).strip()
        thought = as_text(item.get("thought", item.get("content"))).strip()
        return call_message(thought, call_id, _SHELL, command) | thinking
    content = item.get("content")
    # mini-SWE-agent runs a reply's command only if there is exactly one.
    if isinstance(content, str) and len(commands := _FENCED_COMMAND.findall(content)) == 1:
        return call_message(_FENCED_COMMAND.sub("", content).strip(), call_id, _SHELL, commands[0]) | thinking
    return pick(item, "role", "content") | thinking


def _last_result(messages: list[Message], run: Json) -> list[Message]:
    """Return the last command's output, which the history lacks because the model never saw it."""
    calls, steps = as_list(messages[-1].get("tool_calls")) if messages else [], as_list(run.get("trajectory"))
    observation = dig(steps[-1], "observation") if steps else None
    return [result_message(observation, as_name(dig(calls[0], "id")))] if calls and observation else []


FORMAT = conversation_format("swe-agent", "a SWE-agent trajectory", recognises, find)
