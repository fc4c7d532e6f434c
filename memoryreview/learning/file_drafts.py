"""Files a strategy's drafts, if they stand on what the model was really shown."""

from typing import Any

from memoryreview.core.audit.log import Log
from memoryreview.evidence.checks.load_context import evidence
from memoryreview.evidence.checks.matching.sources import occurs
from memoryreview.learning.strategies.base import Brief, Line, ProposalDraft
from memoryreview.learning.strategies.prompts import has_words
from memoryreview.lib.errors import Invalid, Refusal
from memoryreview.lib.text.budget import clip
from memoryreview.models import Citation, Consolidation, Proposal
from memoryreview.review.propose import submit
from memoryreview.schemas.proposals import ProposalIn
from memoryreview.vocabulary import Op

_MOST = 50
_QUOTE_TOKENS = 100


def file_drafts(
    log: Log, run: Consolidation, brief: Brief, drafts: list[ProposalDraft]
) -> tuple[list[Proposal], list[str]]:
    """The proposals made, and for each other draft a sentence that says why not."""
    filed, dropped = [], []
    for draft in drafts[:_MOST]:
        name = f"“{clip(draft.text, 40)}”" if draft.text is not None else "A retirement"
        try:
            result = submit(log, _proposal(run, brief, draft), even_decided=True)
        except Refusal as refusal:
            dropped.append(f"{name} was not filed. {refusal}")
            continue
        if result.created:
            filed.append(result.proposal)
        else:
            dropped.append(f"{name} was proposed before, and is {result.proposal.state}.")
    return filed, dropped + [f"{len(drafts) - _MOST} more were over the limit of {_MOST}."] * (
        len(drafts) > _MOST
    )


def _proposal(run: Consolidation, brief: Brief, draft: ProposalDraft) -> ProposalIn:
    if unknown := set(draft.targets) - brief.by_label.keys():
        raise Invalid(f"It names {min(unknown)}, which the model was not shown.")
    if draft.op != Op.RETIRE and (draft.confidence is None or not has_words(draft.applies_when)):
        raise Invalid("It has no condition or no confidence.")
    targets = [brief.by_label[label] for label in draft.targets]
    names = ("text", "kind", "applies_when", "not_when", "invalid_if", "confidence", "expires_at")
    wording = {name: value for name in names if (value := getattr(draft, name)) is not None}
    sources, borrowed = _sources(brief, draft)
    remarks = [
        draft.rationale,
        "The model cited nothing for this, so it names the newest episode read." * borrowed,
    ]
    return ProposalIn.read(
        wording
        | {"op": draft.op, "family": run.family.name, "subject": run.subject, "sources": sources}
        | {"targets": [{"memory": each.id, "version": each.version} for each in targets]}
        | {"rationale": " ".join(filter(None, remarks))}
    )


def _sources(brief: Brief, draft: ProposalDraft) -> tuple[list[dict[str, Any]], bool]:
    """Also whether they are borrowed: a tidy-up of old memories may cite no episode, yet must name one."""
    if sources := _quoted([brief.lines[pk] for pk in draft.evidence if pk in brief.lines]):
        return sources, False
    if draft.targets and (sources := _quoted([line for line in brief.episodes[-1].lines if line.id])):
        return sources, True
    raise Invalid("It cites no line that the model was shown.")


def _quoted(lines: list[Line]) -> list[dict[str, Any]]:
    """One source for each episode, with the first of its lines that is really in it."""
    texts = {
        each.id: each.text
        for each in evidence([Citation(pk, quote="?") for pk in {line.episode for line in lines}])
    }
    quotes: dict[str, str] = {}
    for line in lines:
        quote = clip(line.text, _QUOTE_TOKENS).removesuffix("…").strip()
        if quote and line.episode in texts and occurs(quote, texts[line.episode]):
            quotes.setdefault(line.episode, quote)
    return [{"episode": pk, "quote": quote} for pk, quote in quotes.items()]
