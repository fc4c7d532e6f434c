"""The Agent Trajectory Interchange Format, which Harbor and others write."""

from collections.abc import Iterator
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
    result_message,
    task_from_prompt,
    tool_call,
    tool_definitions,
    tool_names,
)
from memoryreview.ingest.formats.values import (
    Json,
    as_list,
    as_name,
    as_object,
    dig,
    drop_empty,
    first_of,
    objects_in,
    pick,
    unique_id,
    without,
)
from memoryreview.ingest.records import LeftOut
from memoryreview.ingest.source import ImportSource
from memoryreview.lib.errors import Invalid
from memoryreview.lib.text.conversation import Message, as_text

_ROLES = {"system": "system", "user": "user", "agent": "assistant"}
_TRAINING_FIELDS = ("prompt_token_ids", "completion_token_ids", "logprobs")


def recognises(source: ImportSource) -> bool:
    is_unsampled = head_has_keys(source, "schema_version", "agent") and "ATIF" in source.head
    return is_unsampled or any(map(_is_trajectory, source.sample))


def _is_trajectory(record: Json) -> bool:
    # Some writers give the version without its prefix.
    named = as_name(record.get("schema_version")).upper().startswith("ATIF")
    has_steps = any(dig(step, "source") for step in as_list(record.get("steps")))
    return named or (has_steps and record.keys() >= {"schema_version", "agent"})


def find(source: ImportSource) -> Iterator[LogItem]:
    return each_object(read_records(source), _trajectory)


def _trajectory(place: str, trajectory: Json, parent: EpisodeDraft | None = None) -> Iterator[LogItem]:
    steps = objects_in(trajectory, "steps")
    draft = _draft(place, trajectory, steps, parent)
    yield draft
    for_training = sum(bool(pick(as_object(step.get("metrics")), *_TRAINING_FIELDS)) for step in steps)
    yield LeftOut("steps' token ids and log probabilities", for_training)
    children = enumerate(as_list(trajectory.get("subagent_trajectories")), 1)
    yield from each_object(
        ((f"{place}, sub-agent {number}", child) for number, child in children),
        lambda place, child: _trajectory(place, child, draft),
    )


def _draft(place: str, trajectory: Json, steps: list[Json], parent: EpisodeDraft | None) -> EpisodeDraft:
    agent, own_id = as_object(trajectory.get("agent")), as_name(trajectory.get("trajectory_id"))
    session = as_name(trajectory.get("session_id")) or (parent.fields["session"] if parent else "")
    # A trajectory's id need only be unique in its file, and a session's is shared with sub-agents.
    scope = parent.id if parent else unique_id(session)
    metadata = without(trajectory, "steps", "subagent_trajectories", "session_id") | {
        "agent": without(agent, "tool_definitions", "model_name"),
        "model": agent.get("model_name") or _first(steps, "model_name"),
        "tools": tool_names(agent.get("tool_definitions")),
        "parent": parent and (parent.metadata.get("trajectory_id") or parent.fields["session"]),
    }
    return EpisodeDraft(
        place,
        (parent.raw if parent else {}) | trajectory,
        [message for position, step in enumerate(steps) for message in _messages(step, position)],
        metadata,
        id=unique_id(own_id) or (scope and f"{scope}/{own_id}".rstrip("/")),
        time=_first(steps, "timestamp"),
        fields={
            "session": session,
            # Some versions of Terminus send their prompt, task and all, as a system step.
            "task": task_from_prompt(as_text(_first(steps, "message"))),
            "tools": tool_definitions(agent.get("tool_definitions")),
        },
    )


def _first(steps: list[Json], key: str) -> Any:
    return next((step[key] for step in steps if step.get(key)), None)


def _messages(step: Json, position: int) -> Iterator[Message]:
    role = _ROLES.get(as_name(step.get("source")).lower())
    if role is None:
        raise Invalid(f"This must be one of: {', '.join(_ROLES)}.", field=f"steps.{position}.source")
    calls = [_call(as_object(call)) for call in as_list(step.get("tool_calls"))]
    rest = without(step, "step_id", "source", "message", "observation")
    rest |= {"tool_calls": calls, "metrics": without(as_object(step.get("metrics")), *_TRAINING_FIELDS)}
    yield drop_empty(rest) | {"role": role, "content": step.get("message")}
    # A result may omit its call's id. If the step has only one call, use that.
    only_call = calls[0]["id"] if len(calls) == 1 else ""
    for result in as_list(dig(step, "observation", "results")):
        content = _result_content(result)
        if dig(step, "extra", "context_management"):
            yield {"role": "system", "content": content}
        else:
            call_id = as_name(dig(result, "source_call_id")) or only_call
            yield result_message(content, call_id) | pick(as_object(result), "extra")


def _call(call: Json) -> Json:
    call_id, tool = as_name(call.get("tool_call_id")), as_name(call.get("function_name"))
    return tool_call(call_id, tool, call.get("arguments")) | pick(call, "extra")


def _result_content(result: Any) -> Any:
    if not isinstance(result, dict):
        return result
    references = map(as_object, as_list(result.get("subagent_trajectory_ref")))
    names = [first_of(each, "trajectory_id", "trajectory_path", "session_id") for each in references]
    if not names:
        return result.get("content")
    notes = "\n".join(f"[Sub-agent: {as_text(name)}]" for name in names)
    parts = [*as_list(result.get("content")), notes]
    return [part if isinstance(part, dict) else {"type": "text", "text": as_text(part)} for part in parts]


FORMAT = conversation_format("atif", "an ATIF trajectory", recognises, find)
