"""The logs of Inspect's evaluations. Each epoch of each sample is an episode."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from memoryreview.client.text import map_strings
from memoryreview.ingest.formats.conversations import inspect_files
from memoryreview.ingest.formats.conversations.build_episodes import (
    EpisodeDraft,
    LogItem,
    conversation_format,
    each_object,
)
from memoryreview.ingest.formats.conversations.messages import (
    content_blocks,
    result_message,
    text_block,
    tool_call,
    tool_use,
)
from memoryreview.ingest.formats.values import (
    Json,
    any_of,
    as_list,
    as_name,
    as_number,
    as_object,
    dig,
    drop_empty,
    first_of,
    objects_in,
    pick,
)
from memoryreview.ingest.records import LeftOut
from memoryreview.ingest.source import ImportSource
from memoryreview.lib.errors import Invalid
from memoryreview.lib.text.conversation import Message, as_text, first_user_text
from memoryreview.vocabulary import Outcome

# Correct, partly correct, incorrect and no answer, and the other words that Inspect takes for a number.
_GRADES = {"c": 1.0, "p": 0.5, "i": 0.0, "n": 0.0, "yes": 1.0, "no": 0.0, "true": 1.0, "false": 0.0}
_OUTCOMES = {1.0: Outcome.SUCCESS, 0.0: Outcome.FAILURE}


def find(source: ImportSource) -> Iterator[LogItem]:
    for header, samples in inspect_files.runs_in(source):
        found = 0
        for sample in samples:
            found += 1
            yield from each_object([sample], partial(_sample, header))
        yield LeftOut("samples that the run planned but did not log", max(_planned(header) - found, 0))


def _planned(header: Json) -> int:
    epochs = as_number(dig(header, "eval", "config", "epochs")) or 1
    return len(as_list(dig(header, "eval", "dataset", "sample_ids"))) * int(epochs)


def _sample(header: Json, place: str, sample: Json) -> Iterator[LogItem]:
    if "messages" not in sample:
        raise Invalid("This is only a summary of a sample. Import the whole log.", field="messages")
    if sample.get("invalidation"):
        yield LeftOut("samples that were marked as invalid")
        return
    run, attachments = as_object(header.get("eval")), as_object(sample.get("attachments"))
    sample = sample | map_strings(pick(sample, "input", "messages"), partial(_attached, attachments))
    given = sample.get("input")
    asked = given if isinstance(given, list) else [{"role": "user", "content": given}]
    messages = list(map(_message, objects_in(sample, "messages") or map(as_object, asked)))
    if error := dig(sample, "error", "message"):
        messages.append({"role": "system", "content": f"The sample ended with an error: {as_text(error)}"})
    scores = {
        name: pick(as_object(score), "value", "answer", "explanation")
        for name, score in as_object(sample.get("scores")).items()
    }
    metadata = as_object(sample.get("metadata")) | drop_empty(
        {
            **pick(sample, "epoch", "choices", "limit"),
            "eval": run.get("task"),
            "sample_id": sample.get("id"),
            "model": run.get("model") or dig(sample, "output", "model"),
            "scores": scores,
            "error": error,
        }
    )
    fields = {"task": _task(sample, asked), "expected": _expected(sample)} | _verdict(header, scores)
    time = sample.get("started_at") or run.get("created")
    yield EpisodeDraft(place, header | sample, messages, metadata, as_name(sample.get("uuid")), time, fields)


def _attached(attachments: Json, text: str) -> str:
    """Long texts and pictures are stored once, and named by their hash."""
    scheme, _, name = text.partition("://")
    return as_text(attachments.get(name, text)) if scheme in ("attachment", "tc") else text


def _task(sample: Json, asked: list[Any]) -> str:
    """Return the input's last question, as any before it are examples. Choices are only in the prompt."""
    if sample.get("choices"):
        asked = [message for message in sample["messages"] if message.get("source") == "input"] or asked
    return first_user_text([_message(as_object(message)) for message in reversed(asked)])


def _expected(sample: Json) -> Any:
    """Of several targets any one is right, but of several choices all must be named."""
    targets = as_list(sample.get("target"))
    return ", ".join(sorted(map(as_text, targets))) if sample.get("choices") else any_of(targets)


def _message(logged: Json) -> Message:
    role, content = as_name(logged.get("role")).lower(), logged.get("content")
    if isinstance(content, list):
        content = [part for block in content_blocks(content) for part in _blocks(block)]
    if role == "tool":
        error = dig(logged, "error", "message")
        if error:
            content = [*content_blocks(content or None), text_block(as_text(error))]
        call_id, tool = as_name(logged.get("tool_call_id")), as_name(logged.get("function"))
        return result_message(content, call_id, tool, failed=bool(logged.get("error")))
    calls = [
        tool_call(as_name(call.get("id")), as_name(call.get("function")), call.get("arguments"))
        for call in map(as_object, as_list(logged.get("tool_calls")))
    ]
    return {"role": role, "content": content} | drop_empty({"tool_calls": calls})


def _blocks(block: Json) -> Iterator[Json]:
    kind = block.get("type")
    if kind == "reasoning":
        # Redacted reasoning is encrypted.
        readable = block.get("summary" if block.get("redacted") else "reasoning")
        yield {"type": "thinking", "thinking": as_text(readable)}
    elif kind == "tool_use":
        # A tool that the provider ran.
        yield tool_use(block.get("id"), first_of(block, "name", "tool_type"), block.get("arguments"))
        result = {"content": first_of(block, "error", "result"), "is_error": bool(block.get("error"))}
        yield {"type": "tool_result", "tool_use_id": block.get("id")} | result
    elif kind == "video":
        yield text_block("[video]")
    else:
        yield block


def _verdict(header: Json, scores: dict[str, Json]) -> Json:
    """Go by the run's headline scorer, or else by its first, as Inspect does."""
    headline = as_object(dig(header, "eval", "headline_metric"))
    scorers = as_list(dig(header, "results", "scores"))
    first = first_of(as_object(scorers[0]), "scorer", "name") if scorers else next(iter(scores), "")
    scorer = as_name(headline.get("scorer") or first)
    value = dig(scores, scorer, "value")
    if isinstance(value, dict):
        value = value.get(as_name(headline.get("score")) or next(iter(value), ""))
    grade = _GRADES.get(as_text(value).lower())
    score = as_number(value) if grade is None else grade
    # A bare 1 may be the lowest mark of ten, so it is a pass only where the run measures accuracy.
    own = [each for each in scorers if first_of(as_object(each), "scorer", "name") == scorer]
    is_accuracy = bool(own) and "accuracy" in as_object(dig(own[0], "metrics"))
    outcome = _OUTCOMES.get(score) if score is not None and (grade is not None or is_accuracy) else None
    evidence = outcome and f"Inspect's scorer {scorer} gave {as_text(value)}."
    return {"score": score, "outcome": outcome, "evidence": evidence}


FORMAT = replace(
    conversation_format("inspect", "an Inspect log", inspect_files.recognises, find), takes_folders=True
)
