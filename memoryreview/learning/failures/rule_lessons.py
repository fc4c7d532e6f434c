"""Drafts lessons with no model: from a tool error and its recoveries, or from a repeated correction."""

import re
from collections import Counter
from copy import copy
from dataclasses import dataclass, replace

from django.utils.text import capfirst, get_text_list

from memoryreview.client.credentials import mask_credentials
from memoryreview.core.audit.log import Log
from memoryreview.evidence.checks.matching.stopwords import content_words
from memoryreview.learning.failures import wording
from memoryreview.learning.failures.evidence import Evidence, NoLesson, Scope
from memoryreview.learning.failures.file_lesson import (
    Lesson,
    build_proposal,
    explain,
    file_lesson,
    load_episodes,
)
from memoryreview.learning.failures.privacy import private_parts
from memoryreview.learning.patterns.corrections import without_interjection
from memoryreview.learning.patterns.examples import general_error
from memoryreview.learning.patterns.fixes import common_fix
from memoryreview.learning.patterns.likeness import most_typical, topic
from memoryreview.learning.steps import RunStep, has_model
from memoryreview.lib.text.error_lines import says_nothing
from memoryreview.models import Episode, Occurrence, Pattern, Proposal, Version
from memoryreview.vocabulary import PatternKind

_PATTERNS_IN_A_STEP = 5
_INSTRUCTION = re.compile(
    r"(?:\A|[,.;:!] )(?:please |we |you )?(?:use|run|don['’]t|do not|never|always|should|must)\b"
    r"|不要|必须|应该",
    re.IGNORECASE,
)
_METHODS: dict[str, str] = {
    PatternKind.TOOL_ERROR: "It was written by rule, from what changed in the call that then worked.",
    PatternKind.CORRECTION: "It repeats the most typical of the corrections.",
}


def next_step(scope: Scope) -> RunStep | None:
    # A model words a correction better than its users did, so with one those are left to a later stage.
    kinds: list[str] = [PatternKind.TOOL_ERROR] if has_model() else list(_METHODS)
    count = 1 if wording.is_enabled(scope.run.family) else _PATTERNS_IN_A_STEP
    patterns = [each for each in scope.patterns_to_draft() if each.kind in kinds][:count]
    return DraftByRule(scope, patterns) if patterns else None


@dataclass
class _Draft:
    lesson: Lesson
    evidence: Evidence
    episodes: dict[str, Episode]


class DraftByRule(RunStep):
    def __init__(self, scope: Scope, patterns: list[Pattern]) -> None:
        super().__init__(scope.run)
        self.drafts: list[_Draft] = []
        self.record.patterns = [each.pk for each in patterns]
        self.record.holds = [pk for each in patterns for pk in each.examples]
        for pattern in patterns:
            try:
                self.drafts.append(_draft(scope, pattern))
            except NoLesson as reason:
                # With a model the pattern gets a second chance, and that stage gives its own reason.
                self.dropped += [] if has_model() else [explain(pattern, reason)]
        self.searches = [wording.WordingSearch(self, each.evidence, each.episodes) for each in self.drafts]

    def call_model(self) -> None:
        for draft, search in zip(self.drafts, self.searches, strict=True):
            draft.lesson = search.improve(draft.lesson)

    def save(self, log: Log) -> list[Proposal]:
        filed, family = [], self.run.family.name
        for draft in self.drafts:
            pattern = draft.evidence.pattern
            try:
                data = build_proposal(
                    draft.lesson, draft.evidence, draft.episodes, family=family, method=_METHODS[pattern.kind]
                )
                filed.append(file_lesson(log, pattern, data))
            except NoLesson as reason:
                self.dropped.append(explain(pattern, reason))
        return filed


def _draft(scope: Scope, pattern: Pattern) -> _Draft:
    is_error = pattern.kind == PatternKind.TOOL_ERROR
    evidence = scope.evidence(pattern)
    recovered = sum(each.recovery_step is not None for each in evidence.examples)
    if is_error and recovered < (1 if scope.hand_picked else 2):
        raise NoLesson(
            f"The agent {'recovered only once' if recovered else 'never recovered'}, so no fix is known."
        )
    episodes = load_episodes(evidence)
    lesson = _from_recoveries(evidence) if is_error else _from_corrections(evidence)
    if evidence.subject is None and private_parts(lesson.prose, evidence.examples, episodes):
        raise NoLesson("Its lesson would repeat one person's data or words.")
    if target := _memory_to_edit(evidence, lesson):
        lesson = _as_edit(lesson, target)
    return _Draft(lesson, evidence, episodes)


def _from_recoveries(evidence: Evidence) -> Lesson:
    # A lesson for one subject may show the values that recur in that subject's tasks.
    examples = list(map(_without_subject, evidence.examples)) if evidence.subject else evidence.examples
    if not (fix := common_fix(examples)):
        raise NoLesson("Its recoveries have nothing in common that can be put as a rule.")
    if fix.lifts_a_safeguard:
        raise NoLesson(
            "The agent got past it by overriding a safeguard. A person should decide if that is right."
        )
    if says_nothing(examples[0].text):
        raise NoLesson("The error has no message, so it is not known what was wrong.")
    subcommands = {each.details.get("subcommand") for each in examples}
    words = [evidence.pattern.tool, subcommands.pop() if len(subcommands) == 1 else None]
    tool, error = f"`{' '.join(filter(None, words))}`", f"“{general_error(examples).rstrip('.')}”"
    verb = "run" if evidence.pattern.in_shell else "call"
    if fix.always:
        text = f"When you {verb} {tool}, {fix}. Otherwise it fails with {error}."
    elif fix.paths:
        names = get_text_list([f"`{path}`" for path in fix.paths], "and")
        text = f"Before you {verb} {tool}, check {names}, as it can fail with {error}. In that case, {fix}."
    else:
        text = f"If {tool} fails with {error}, {fix}."
    return Lesson(text, f"You need to {verb} {tool}.", _confidence(evidence))


def _without_subject(occurrence: Occurrence) -> Occurrence:
    anonymous = copy(occurrence)
    anonymous.subject = None
    return anonymous


def _from_corrections(evidence: Evidence) -> Lesson:
    texts = [without_interjection(each.text) for each in evidence.examples]
    said = zip(evidence.examples, texts, strict=True)
    # Feedback often only describes. A user's turn that opens with a verb gives an order.
    instructions = [
        text for each, text in said if _INSTRUCTION.search(text) or (each.step and _is_imperative(text))
    ]
    if not instructions:
        raise NoLesson("The corrections do not say what to do instead.")
    text = mask_credentials(instructions[most_typical(instructions)])
    ((tool, count),) = Counter(each.details.get("after") for each in evidence.examples).most_common(1)
    shared = [word for word in re.findall(r"\w[\w.-]*\w", text) if _in_most(word, texts)][:3]
    if tool and 2 * count > len(texts):
        condition = f"You are about to use `{tool}`."
    elif shared:
        condition = f"The task involves {get_text_list([*dict.fromkeys(shared)], 'or')}."
    else:
        raise NoLesson("The corrections have no topic in common.")
    return Lesson(str(capfirst(text)).rstrip(".!。") + ".", condition, _confidence(evidence))


def _is_imperative(text: str) -> bool:
    first, _, rest = text.lower().partition(" ")
    is_statement = re.search(r"(?:ed|ing|[^s]s)$", first) or re.match(r"(?:is|was|are|were)\b", rest)
    is_personal = re.search(r"\b(?:i|me|my)\b|\?", rest)
    return first.isalpha() and bool(content_words(first)) and not (is_statement or is_personal)


def _in_most(word: str, texts: list[str]) -> bool:
    stems = topic(word) & topic(" ".join(texts))
    return bool(stems) and 2 * sum(stems <= topic(text) for text in texts) > len(texts)


def _confidence(evidence: Evidence) -> float:
    return 0.6 if evidence.task_count >= 3 else 0.4


def _memory_to_edit(evidence: Evidence, lesson: Lesson) -> Version | None:
    """Return the served memory that is about the same thing: this pattern's lesson, or one much like it."""
    own = {each.memory_id for each in evidence.pattern.proposals.all()}
    if earlier := next((each for each in evidence.served if each.memory_id in own), None):
        return earlier
    answering_others = Proposal.objects.filter(patterns__family=evidence.pattern.family_id)
    taken = set(answering_others.values_list("memory", flat=True))
    tool = evidence.pattern.tool or ""
    specifics = topic(lesson.text) - topic(
        f"{tool} {lesson.applies_when} otherwise fails check returned tools"
    )
    return next(
        (
            each
            for each in evidence.served
            if each.memory_id not in taken
            and tool in f"{each.text} {each.applies_when}"
            and len(specifics & topic(each.text or "")) >= (1 if tool else 2)
        ),
        None,
    )


def _as_edit(lesson: Lesson, target: Version) -> Lesson:
    """Add the lesson's new sentences to the memory. Rules cannot tell which of its own words are wrong."""
    sentences = re.split(r"(?<=\.) (?=Otherwise it|In that case)", lesson.text)
    if not (new := [each for each in sentences if each not in (target.text or "")]):
        raise NoLesson("Its lesson was served and did not help, and the recoveries suggest nothing new.")
    text = " ".join([target.text or "", *new])
    return replace(
        lesson, text=text, applies_when=target.applies_when or lesson.applies_when, replaces=target
    )
