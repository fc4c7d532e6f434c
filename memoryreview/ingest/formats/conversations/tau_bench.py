"""The results of tau-bench, and of its successor tau2-bench."""

import math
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
from memoryreview.ingest.formats.conversations.messages import result_message, tool_call, with_lower_case_role
from memoryreview.ingest.formats.values import (
    Json,
    as_list,
    as_name,
    as_number,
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
from memoryreview.lib.text.conversation import Message
from memoryreview.vocabulary import Outcome

# The benchmark's `act` and `react` agents get a tool's answer as a user's message.
_TOOL_OUTPUT = "API output: "
_IDENTIFYING_KEYS = (
    {"traj", "task_id"},
    {"simulations", "tasks"},
    {"task_id", "termination_reason", "reward_info"},
)


def recognises(source: ImportSource) -> bool:
    sampled = any(record.keys() >= keys for record in source.sample for keys in _IDENTIFYING_KEYS)
    return (
        sampled
        or head_has_keys(source, "user_info", "agent_info")
        or head_has_keys(source, "task_id", "traj")
    )


def find(source: ImportSource) -> Iterator[LogItem]:
    return each_object(read_records(source), _read)


def _read(place: str, record: Json) -> Iterator[LogItem]:
    if "simulations" in record:
        yield from _simulations(place, record)
    elif "termination_reason" in record:
        yield from _simulation(place, record, {}, {})
    elif objects_in(record, "traj"):
        yield _run(place, record)
    else:
        # The harness gives these a reward of 0, which says nothing about the agent.
        yield LeftOut("runs that crashed before any message was saved")


def _run(place: str, run: Json) -> EpisodeDraft:
    info = as_object(run.get("info"))
    task = as_object(info.get("task"))
    metadata = without(run, "traj", "info", "reward") | {
        **pick(task, "user_id", "instruction"),
        "expected_actions": task.get("actions"),
        "expected_outputs": task.get("outputs"),
        "reward_info": dig(info, "reward_info", "info"),
        **without(info, "task", "reward_info"),
    }
    messages = [_fix_tool_role(with_lower_case_role(message)) for message in run["traj"]]
    return EpisodeDraft(place, run, messages, metadata, fields=_score_and_outcome(run.get("reward")))


def _fix_tool_role(message: Message) -> Message:
    content = message.get("content")
    if message.get("role") == "user" and isinstance(content, str) and content.startswith(_TOOL_OUTPUT):
        return result_message(content.removeprefix(_TOOL_OUTPUT))
    return message


def _score_and_outcome(reward: Any) -> Json:
    """Return the score and outcome. As in the benchmark, only a full reward is a success."""
    if reward is None:
        return {}
    if (score := as_number(reward)) is None:
        raise Invalid("This must be a number.", field="reward")
    solved = math.isclose(score, 1, abs_tol=1e-6)
    return {"score": score, "outcome": Outcome.SUCCESS if solved else Outcome.FAILURE}


def _simulations(place: str, results: Json) -> Iterator[LogItem]:
    tasks = {as_name(dig(task, "id")): as_object(task) for task in as_list(results.get("tasks"))}
    info = as_object(results.get("info"))
    numbered = enumerate(as_list(results["simulations"]), 1)
    return each_object(
        ((f"{place}, simulation {number}", run) for number, run in numbered),
        lambda place, run: _simulation(place, run, info, tasks.get(as_name(run.get("task_id")), {})),
    )


def _simulation(place: str, run: Json, info: Json, task: Json) -> Iterator[LogItem]:
    if run.get("messages") is None and run.get("ticks"):
        yield LeftOut("voice simulations that hold ticks and no messages")
        return
    messages = [part for message in objects_in(run, "messages") for part in _simulation_messages(message)]
    policy = run.get("policy") or dig(info, "environment_info", "policy")
    opening = [{"role": "system", "content": policy}] if policy and messages else []
    metadata = {
        **pick(run, "task_id", "trial", "seed", "termination_reason", "duration", "agent_cost"),
        "domain": dig(info, "environment_info", "domain_name"),
        "model": dig(info, "agent_info", "llm"),
        "user_model": dig(info, "user_info", "llm"),
        "instruction": dig(task, "user_scenario", "instructions"),
        "reward_info": drop_empty(as_object(run.get("reward_info"))),
    }
    yield EpisodeDraft(
        place,
        {"info": info} | run,
        opening + messages,
        metadata,
        id=unique_id(run.get("id")),
        time=first_of(run, "start_time", "timestamp"),
        fields=_score_and_outcome(dig(run, "reward_info", "reward")),
    )


def _simulation_messages(message: Json) -> Iterator[Message]:
    for part in map(as_object, as_list(message.get("tool_messages")) or [message]):
        if part.get("role") == "tool":
            result = result_message(part.get("content"), as_name(part.get("id")))
            yield result | pick(part, "timestamp", "requestor", "error")
            continue
        calls = [
            tool_call(as_name(call.get("id")), as_name(call.get("name")), call.get("arguments"))
            for call in map(as_object, as_list(part.get("tool_calls")))
        ]
        yield pick(part, "role", "content", "timestamp", "usage") | drop_empty({"tool_calls": calls})


FORMAT = conversation_format("tau-bench", "tau-bench results", recognises, find)
