"""Merges a session's notes into its subject's memory. It invents nothing, and the later date wins."""

import re
from dataclasses import replace
from datetime import datetime

from memoryreview.evidence.checks import one_off
from memoryreview.evidence.checks.base import CheckContext
from memoryreview.evidence.checks.compare.relations import contradiction
from memoryreview.evidence.checks.compare.wording import repeats
from memoryreview.learning.model_calls import Answer
from memoryreview.learning.strategies.base import Ask, Line, ProposalDraft, Result, Strategy, StrategyContext
from memoryreview.learning.strategies.prompts import (
    CONFIDENCE,
    Lesson,
    MemoryId,
    has_words,
    render_context,
    system_prompt,
)
from memoryreview.lib.text.terms import terms
from memoryreview.models import Content
from memoryreview.vocabulary import Kind

_TASK = (
    "You merge what a user said, and the notes taken during their session, into their lasting memory. Keep "
    "only lasting facts and preferences, in the words that were used. Invent nothing. Leave out what memory "
    'already has, and whatever is about this one occasion. If it overturns a memory, name that in "replaces".'
)
_SENTENCE = re.compile(r"[^.!?。！？\n]+[.!。！]?")
# With no notes to go by, the rules take only what a user plainly states about themselves.
_LASTING = re.compile(
    r"\bI(?: really| usually| also)? (?:always|never|prefer|like|love|hate|dislike|live|work|use)\b"
    r"|\bI (?:do not|don't|can't|cannot) (?:like|eat|drink|stand)\b"
    r"|\bI(?:'m| am) (?:allergic|vegan|vegetarian)|\b(?:remember that|from now on|my name is)\b"
    r"|我(?:一直|总是|从不|通常|不?喜欢|讨厌|住在|不吃)|请?记住|以后都?请|过敏",
    re.IGNORECASE,
)
_MIN_CITED_SHARE = 0.5


class Merged(Lesson):
    replaces: list[MemoryId]


class Merge(Answer):
    notes: list[Merged]


def _run(context: StrategyContext, ask: Ask) -> Result:
    answer = ask(
        system_prompt(context, _TASK, may_pass="If nothing lasts, list nothing."),
        render_context(context),
        Merge,
    )
    result = Result()
    drafts = []
    for note in answer.notes:
        said = {term for pk in note.evidence if pk in context.lines for term in terms(context.lines[pk].text)}
        words = set(terms(note.text)) - {"user"}
        if len(words & said) < _MIN_CITED_SHARE * len(words):
            result.dropped.append(f"“{note.text}” says more than the lines that it cites.")
        else:
            when = note.applies_when if has_words(note.applies_when) else _condition(context)
            drafts.append(
                note.draft(targets=tuple(note.replaces[:1]), kind=_kind(context), applies_when=when)
            )
    return _merge_drafts(context, drafts, result)


def _without_model(context: StrategyContext) -> Result:
    drafts = [
        ProposalDraft(text, _condition(context), CONFIDENCE["medium"], (line.id,), kind=_kind(context))
        for line in context.lines.values()
        for text in _statements(line)
    ]
    return _merge_drafts(context, drafts, Result())


def _statements(line: Line) -> list[str]:
    if line.speaker == "note":
        return [line.text]
    sentences = (
        (each.strip() for each in _SENTENCE.findall(line.text)) if line.speaker in ("user", "task") else ()
    )
    return [
        f"The user said: “{each}”"
        for each in sentences
        if _LASTING.search(each) and f"{each}?" not in line.text
    ]


def _merge_drafts(context: StrategyContext, drafts: list[ProposalDraft], result: Result) -> Result:
    """Add the drafts to the result, newest first, so that the earlier of two that disagree is dropped."""
    dates = {episode.id: episode.at for episode in context.episodes}

    def said_at(draft: ProposalDraft) -> datetime:
        return max(
            (dates[context.lines[pk].episode] for pk in draft.evidence if pk in context.lines),
            default=context.now,
        )

    for draft in sorted(drafts, key=said_at)[::-1]:
        contradicted = [
            each
            for each in context.memories
            if each.label in draft.targets or contradiction(_content(draft), _statement_only(each.content))
        ]
        if why := _reason_to_drop(context, draft, result.drafts):
            result.dropped.append(f"“{draft.text}” {why}")
        elif contradicted and contradicted[0].evidence_at > said_at(draft):
            result.dropped.append(f"“{draft.text}” is older than the memory that it disagrees with.")
        else:
            result.drafts.insert(0, replace(draft, targets=tuple(each.label for each in contradicted[:1])))
    return result


def _reason_to_drop(context: StrategyContext, draft: ProposalDraft, later: list[ProposalDraft]) -> str | None:
    content = _content(draft)
    if any(one_off.CHECK.run(CheckContext(content, context.family, context.now, context.subject))):
        return "is about one occasion."
    if any(
        repeats(content, other)
        for other in (*(_statement_only(each.content) for each in context.memories), *map(_content, later))
    ):
        return "is known already."
    return (
        "was contradicted later." if any(contradiction(content, _content(other)) for other in later) else None
    )


def _content(draft: ProposalDraft) -> Content:
    return _statement_only(Content(text=draft.text))


def _statement_only(content: Content) -> Content:
    """Strip the attribution and the conditions, so that only the statement is compared."""
    return Content(
        kind=Kind.PREFERENCE, text=(content.text or "").removeprefix("The user said: ").strip("“”")
    )


def _kind(context: StrategyContext) -> Kind:
    return Kind.PREFERENCE if context.subject else Kind.LESSON


def _condition(context: StrategyContext) -> str:
    return f"You are helping {'this user' if context.subject else 'someone'} with {context.family}."


STRATEGY = Strategy(
    "notes",
    "Session notes",
    "Merges a session's notes into the subject's memory, without duplicates or one-offs. It needs no model.",
    _run,
    without_model=_without_model,
    due=lambda backlog: backlog.waited.days >= 1,
    keeps_facts=True,
)
