"""The questions that a model is asked about a proposal, and what is kept of its answers.

Each is narrow, and has a few fixed answers, so that a small model can answer it. Of the model's own words,
none is kept: only a choice, and a quote that was found in the text.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain, zip_longest
from typing import Any

from memoryreview.client.credentials import mask_credentials
from memoryreview.evidence.checks.base import CheckContext, Neighbour, is_rule
from memoryreview.evidence.checks.compare.wording import repeats
from memoryreview.evidence.opinion.excerpts import Excerpt, excerpts, locate
from memoryreview.evidence.opinion.instructions import (
    COMPATIBLE,
    LOSS,
    OPPOSED,
    QUOTE_FIRST,
    REASON_FIRST,
    RELATION,
    SAME,
    SUPPORT,
)
from memoryreview.evidence.replay.graders import read_json
from memoryreview.lib import llm
from memoryreview.lib.errors import Invalid
from memoryreview.lib.text.budget import clip
from memoryreview.lib.text.cleaning import clean
from memoryreview.lib.text.tags import tag_escaper
from memoryreview.models.content import Content
from memoryreview.vocabulary import Op

_SOURCE_TOKENS, _WORDING_TOKENS, _QUOTE_TOKENS, _ANSWER_TOKENS = 1500, 1000, 100, 300
_MAX_NEIGHBOURS, _MAX_TARGETS = 4, 3
_escape = tag_escaper("claim", "episode", "old", "new")


@dataclass(frozen=True)
class Ground:
    """A text that the model was shown and may quote, and where it is from."""

    text: str
    episode: str | None = None
    memory: tuple[str, int] | None = None
    proposal: str | None = None


@dataclass(frozen=True)
class Concern:
    kind: str
    # Its text is only the words that were quoted.
    ground: Ground


@dataclass(frozen=True)
class Question:
    instructions: str
    prompt: str
    # The kind of concern that each answer raises, or None.
    answers: Mapping[str, str | None]
    grounds: tuple[Ground, ...]
    # A quote that is in this text too is no ground: what is still there was not lost.
    not_in: str = ""
    # What an answer rests on when there is nothing to quote, by answer.
    fallbacks: Mapping[str, Ground] = field(default_factory=dict)
    is_shortened: bool = False
    fields: tuple[str, ...] = QUOTE_FIRST


@dataclass(frozen=True)
class Answer:
    tokens: int
    concern: Concern | None = None
    # True if the model raised a concern with a quote that is not in the text.
    dropped: bool = False


def questions(context: CheckContext) -> list[Question]:
    if context.op == Op.RETIRE or not context.content.text:
        return []
    return [*_on_support(context), *_on_losses(context), *_on_neighbours(context)]


def ask(model: llm.Model, question: Question) -> Answer:
    """Ask one question. Raise ModelError if the model fails, or its reply is not one of the answers."""
    reply = model.answer(
        question.instructions,
        [{"role": "user", "content": question.prompt}],
        answer_tokens=_ANSWER_TOKENS,
        schema=_schema(question),
    )
    choice, quote = _read(reply, question)
    if (kind := question.answers[choice]) is None:
        return Answer(reply.tokens)
    ground = question.fallbacks.get(choice) or _quoted(quote, question)
    return Answer(reply.tokens, Concern(kind, ground)) if ground else Answer(reply.tokens, dropped=True)


def _on_support(context: CheckContext) -> Iterator[Question]:
    claim = _wording(context.content)
    if not (shown := excerpts(context.supporting, claim, _SOURCE_TOKENS)):
        return
    is_whole = len(shown) == len(context.content.sources) and all(each.is_whole for each in shown)
    # A lesson goes beyond its episodes by nature, and what was not shown may hold the support.
    can_tell_absence = is_whole and not is_rule(context)
    yield Question(
        SUPPORT,
        "\n".join([*map(_episode_block, shown), _block("claim", claim)]),
        {"supported": None, "contradicted": "contradicted", "absent": "absent" if can_tell_absence else None},
        tuple(Ground(passage.text, episode=each.source.id) for each in shown for passage in each.passages),
        fallbacks={"absent": Ground(clip(claim, _QUOTE_TOKENS))},
        is_shortened=not is_whole or claim.endswith("…"),
    )


def _on_losses(context: CheckContext) -> Iterator[Question]:
    new = _wording(context.content)
    for target in context.targets[:_MAX_TARGETS]:
        if (old := _wording(target.content)) != new:
            ground = Ground(old, memory=(target.memory, target.version))
            whole_new = _wording(context.content, tokens=None)
            yield replace(_compare(LOSS, ground, new, {"kept": None, "lost": "lost"}), not_in=whole_new)


def _on_neighbours(context: CheckContext) -> Iterator[Question]:
    new = _wording(context.content)
    for other in _closest(context):
        answers = {
            SAME: "rejected-before" if other.fate else "repeats",
            OPPOSED: None if other.fate else "conflicts",
            COMPATIBLE: None,
        }
        ground = Ground(_wording(other.content), memory=other.memory, proposal=other.proposal)
        yield replace(_compare(RELATION, ground, new, answers), fields=REASON_FIRST)


def _closest(context: CheckContext) -> list[Neighbour]:
    """Take the nearest of each sort in turn. A word-for-word copy needs no second opinion."""
    by_meaning = [each.neighbour for each in context.meaning.closest]
    in_turn = chain(*zip_longest(by_meaning, context.served, context.turned_down, context.pending))
    distinct = {(each.memory, each.proposal): each for each in in_turn if each and each.content.text}
    return [each for each in distinct.values() if not repeats(context.content, each.content)][
        :_MAX_NEIGHBOURS
    ]


def _compare(instructions: str, old: Ground, new: str, answers: Mapping[str, str | None]) -> Question:
    prompt = f"{_block('old', old.text)}\n{_block('new', new)}"
    is_shortened = old.text.endswith("…") or new.endswith("…")
    return Question(instructions, prompt, answers, (old,), is_shortened=is_shortened)


def _wording(content: Content, tokens: int | None = _WORDING_TOKENS) -> str:
    parts = {"Applies when: ": content.applies_when, "Not when: ": content.not_when, "": content.text}
    wording = mask_credentials("\n".join(label + text for label, text in parts.items() if text))
    return clip(wording, tokens) if tokens else wording


def _episode_block(excerpt: Excerpt) -> str:
    lines = [passage.line for passage in excerpt.passages]
    if excerpt.source.outcome != "unknown":
        lines.append(f"outcome: {excerpt.source.outcome}")
    return _block("episode", "\n".join(lines))


def _block(name: str, text: str) -> str:
    return f"<{name}>{_escape(text)}</{name}>"


def _schema(question: Question) -> dict[str, Any]:
    fields: dict[str, Any] = {name: {"type": "string"} for name in question.fields}
    fields["answer"]["enum"] = list(question.answers)
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def _read(reply: llm.Reply, question: Question) -> tuple[str, str]:
    try:
        given = read_json(reply.text)
    except Invalid:
        given = None
    match given:
        case {"answer": str(choice), "quote": str(quote)} if choice in question.answers:
            return choice, clean(quote)
    raise llm.ModelError(
        "The model did not give one of the answers. If this goes on, choose another in "
        "MEMORYREVIEW_CHECKER_MODEL.",
        tokens=reply.tokens,
    )


def _quoted(quote: str, question: Question) -> Ground | None:
    """Return the quoted words as their source has them, or None if it does not."""
    if locate(quote, question.not_in):
        return None
    # A model may copy the speaker's name along with the words.
    for words in (quote, quote.partition(": ")[2]):
        for ground in question.grounds:
            if span := locate(words, ground.text):
                return replace(ground, text=clip(ground.text[slice(*span)], _QUOTE_TOKENS))
    return None
