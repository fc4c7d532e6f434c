"""Submits a strategy's drafts as proposals, if they cite only what the model was really shown."""

from typing import Any

from memoryreview.core.audit.log import Log
from memoryreview.evidence.checks.load_context import evidence
from memoryreview.evidence.checks.matching.sources import quote_occurs
from memoryreview.learning.strategies.base import Line, ProposalDraft, StrategyContext
from memoryreview.learning.strategies.prompts import has_words
from memoryreview.lib.errors import Invalid, Refusal
from memoryreview.lib.text.budget import clip
from memoryreview.models import Citation, Consolidation, Proposal
from memoryreview.review.propose import submit
from memoryreview.schemas.proposals import ProposalIn
from memoryreview.vocabulary import Op

_MAX_DRAFTS = 50
_QUOTE_TOKENS = 100


def build_proposals(
    run: Consolidation, context: StrategyContext, drafts: list[ProposalDraft]
) -> list[ProposalIn | Refusal]:
    """Return each draft's proposal, or why it has none. This reads episodes, so call it without the lock."""
    built: list[ProposalIn | Refusal] = []
    for draft in drafts[:_MAX_DRAFTS]:
        try:
            built.append(_proposal(run, context, draft))
        except Refusal as refusal:
            built.append(refusal)
    return built


def file_drafts(
    log: Log, drafts: list[ProposalDraft], built: list[ProposalIn | Refusal]
) -> tuple[list[Proposal], list[str]]:
    """Return the proposals made, and for each other draft a sentence that says why it was dropped."""
    filed, dropped = [], []
    for draft, data in zip(drafts[:_MAX_DRAFTS], built, strict=True):
        name = f"“{clip(draft.text, 40)}”" if draft.text is not None else "A retirement"
        try:
            result = data if isinstance(data, Refusal) else submit(log, data, even_decided=True)
        except Refusal as refusal:
            result = refusal
        if isinstance(result, Refusal):
            dropped.append(f"{name} was not filed. {result}")
        elif result.created:
            filed.append(result.proposal)
        else:
            dropped.append(f"{name} was proposed before, and is {result.proposal.state}.")
    if len(drafts) > _MAX_DRAFTS:
        dropped.append(f"{len(drafts) - _MAX_DRAFTS} more were over the limit of {_MAX_DRAFTS}.")
    return filed, dropped


def _proposal(run: Consolidation, context: StrategyContext, draft: ProposalDraft) -> ProposalIn:
    if unknown := set(draft.targets) - context.by_label.keys():
        raise Invalid(f"It names {min(unknown)}, which the model was not shown.")
    if draft.op != Op.RETIRE and (draft.confidence is None or not has_words(draft.applies_when)):
        raise Invalid("It has no condition or no confidence.")
    targets = [context.by_label[label] for label in draft.targets]
    names = ("text", "kind", "applies_when", "not_when", "invalid_if", "confidence", "expires_at")
    wording = {name: value for name in names if (value := getattr(draft, name)) is not None}
    sources, borrowed = _sources(context, draft)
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


def _sources(context: StrategyContext, draft: ProposalDraft) -> tuple[list[dict[str, Any]], bool]:
    """Return the draft's sources, and whether they fell back to the newest episode.

    A draft that only tidies old memories may cite no episode, but every proposal needs a source.
    """
    if sources := _quoted([context.lines[pk] for pk in draft.evidence if pk in context.lines]):
        return sources, False
    if draft.targets and (sources := _quoted([line for line in context.episodes[-1].lines if line.id])):
        return sources, True
    raise Invalid("It cites no line that the model was shown.")


def _quoted(lines: list[Line]) -> list[dict[str, Any]]:
    """Return one source for each episode, quoting the first of its lines that really occurs in it."""
    quotes: dict[str, str] = {}
    for pk in dict.fromkeys(line.episode for line in lines):
        for source in evidence([Citation(pk)]):
            cited = (
                clip(line.text, _QUOTE_TOKENS).removesuffix("…").strip()
                for line in lines
                if line.episode == pk
            )
            if quote := next((each for each in cited if each and quote_occurs(each, source.text)), None):
                quotes[pk] = quote
    return [{"episode": pk, "quote": quote} for pk, quote in quotes.items()]
