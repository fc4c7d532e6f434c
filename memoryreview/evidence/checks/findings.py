"""Runs the checks on a draft, and reads findings in their stored form, which is plain JSON."""

from dataclasses import asdict
from typing import Any

from memoryreview.core.proposals.revisions import RevisionDraft
from memoryreview.evidence.checked_write import Unlocked
from memoryreview.evidence.checks.load_context import load_context
from memoryreview.evidence.checks.registry import CHECKS, run_checks
from memoryreview.models import Family, Proposal
from memoryreview.vocabulary import Severity

Stored = dict[str, Any]


def examine(
    family: Family, subject: str | None, op: str, draft: RevisionDraft, proposal: Proposal | None = None
) -> list[Stored]:
    """Run the checks on a draft and return its findings as JSON, the most severe first."""
    return [
        {
            "check": check.name,
            "severity": str(finding.severity),
            "message": finding.message,
            "spans": [span._asdict() for span in finding.spans],
            "episodes": list(finding.episodes),
            "memory": finding.memory and {"memory": finding.memory[0], "version": finding.memory[1]},
            "proposal": finding.proposal,
            "mend": finding.fix and asdict(finding.fix),
        }
        for check, finding in run_checks(
            load_context(family, subject, op, draft, proposal), family.policy.checks
        )
    ]


def examine_unlocked(
    unlocked: Unlocked,
    family: Family,
    subject: str | None,
    op: str,
    draft: RevisionDraft,
    proposal: Proposal | None = None,
) -> list[Stored]:
    """Do the same for a `checked_write`."""
    return unlocked.run(
        (op, proposal), family, subject, draft, lambda: examine(family, subject, op, draft, proposal)
    )


def for_agents(findings: list[Stored]) -> list[Stored]:
    """Replace each message with its check's summary, because an agent must not see unreviewed text."""
    return [
        {"check": f["check"], "severity": f["severity"], "message": CHECKS[f["check"]].summary}
        for f in findings
    ]


def blocking(findings: list[Stored] | None) -> list[Stored]:
    return [finding for finding in findings or () if finding["severity"] == Severity.BLOCK]


def conflicting_memories(findings: list[Stored] | None) -> list[str]:
    return [
        each["memory"]["memory"] for each in findings or () if each["check"] == "conflict" and each["memory"]
    ]


def clean(findings: list[Stored] | None) -> bool:
    """Return whether the checks have run and found no warning or block."""
    return findings is not None and all(finding["severity"] == Severity.INFO for finding in findings)
