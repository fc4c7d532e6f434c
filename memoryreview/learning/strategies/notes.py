"""Merges a session's notes into its subject's memory. It invents nothing, and the later date wins."""

import re
from dataclasses import replace
from datetime import datetime

from memoryreview.evidence.checks import one_off
from memoryreview.evidence.checks.base import CheckContext
from memoryreview.evidence.checks.compare.relations import contradiction, restates
from memoryreview.learning.strategies.base import Ask, Brief, Line, ProposalDraft, Result, Strategy
from memoryreview.learning.strategies.prompts import (
    CONFIDENCE,
    Answer,
    Lesson,
    MemoryId,
    has_words,
    instructions,
    render_context,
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
_OWN_WORDS = 0.5


class Merged(Lesson):
    replaces: list[MemoryId]


class Merge(Answer):
    notes: list[Merged]


def _run(brief: Brief, ask: Ask) -> Result:
    answer = ask(
        instructions(brief, _TASK, may_pass="If nothing lasts, list nothing."), render_context(brief), Merge
    )
    result = Result()
    drafts = []
    for note in answer.notes:
        said = {term for pk in note.evidence if pk in brief.lines for term in terms(brief.lines[pk].text)}
        words = set(terms(note.text)) - {"user"}
        if len(words & said) < _OWN_WORDS * len(words):
            result.dropped.append(f"“{note.text}” says more than the lines that it cites.")
        else:
            when = note.applies_when if has_words(note.applies_when) else _condition(brief)
            drafts.append(note.draft(targets=tuple(note.replaces[:1]), kind=_kind(brief), applies_when=when))
    return _merged(brief, drafts, result)


def _by_rules(brief: Brief) -> Result:
    drafts = [
        ProposalDraft(text, _condition(brief), CONFIDENCE["medium"], (line.id,), kind=_kind(brief))
        for line in brief.lines.values()
        for text in _statements(line)
    ]
    return _merged(brief, drafts, Result())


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


def _merged(brief: Brief, drafts: list[ProposalDraft], result: Result) -> Result:
    """Newest first, so that of two that disagree it is the earlier which is dropped."""
    dates = {episode.id: episode.at for episode in brief.episodes}

    def said_at(draft: ProposalDraft) -> datetime:
        return max(
            (dates[brief.lines[pk].episode] for pk in draft.evidence if pk in brief.lines), default=brief.now
        )

    for draft in sorted(drafts, key=said_at)[::-1]:
        rivals = [
            each
            for each in brief.memories
            if each.label in draft.targets or contradiction(_content(draft), _bare(each.content))
        ]
        if why := _objection(brief, draft, result.drafts):
            result.dropped.append(f"“{draft.text}” {why}")
        elif rivals and rivals[0].evidence_at > said_at(draft):
            result.dropped.append(f"“{draft.text}” is older than the memory that it disagrees with.")
        else:
            result.drafts.insert(0, replace(draft, targets=tuple(each.label for each in rivals[:1])))
    return result


def _objection(brief: Brief, draft: ProposalDraft, later: list[ProposalDraft]) -> str | None:
    content = _content(draft)
    if any(one_off.CHECK.run(CheckContext(content, brief.family, brief.now, brief.subject))):
        return "is about one occasion."
    if any(
        restates(content, other)
        for other in (*(_bare(each.content) for each in brief.memories), *map(_content, later))
    ):
        return "is known already."
    return (
        "was overturned later." if any(contradiction(content, _content(other)) for other in later) else None
    )


def _content(draft: ProposalDraft) -> Content:
    return _bare(Content(text=draft.text))


def _bare(content: Content) -> Content:
    """Compared by what they state alone, whoever is quoted and under whatever condition."""
    return Content(
        kind=Kind.PREFERENCE, text=(content.text or "").removeprefix("The user said: ").strip("“”")
    )


def _kind(brief: Brief) -> Kind:
    return Kind.PREFERENCE if brief.subject else Kind.LESSON


def _condition(brief: Brief) -> str:
    return f"You are helping {'this user' if brief.subject else 'someone'} with {brief.family}."


STRATEGY = Strategy(
    "notes",
    "Session notes",
    "Merges a session's notes into the subject's memory, without duplicates or one-offs. It needs no model.",
    _run,
    by_rules=_by_rules,
    due=lambda backlog: backlog.waited.days >= 1,
    keeps_facts=True,
)
