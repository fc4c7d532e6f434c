"""The list of checks. To add one, write a module with a `CHECK`, list it here and in `CHECK_NAMES`."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice

from memoryreview.evidence.checks import (
    close_in_meaning,
    collapse,
    conflict,
    crowding,
    duplicate,
    echo,
    injection,
    lost_condition,
    low_value,
    misgrouped,
    one_off,
    overconfident,
    overfit,
    rejected_before,
    rewrite_depth,
    sensitive,
    similar,
    unsupported,
    vague,
)
from memoryreview.evidence.checks.base import Check, CheckContext, Finding
from memoryreview.vocabulary import Op, Severity

logger = logging.getLogger(__name__)

_MAX_FINDINGS_PER_CHECK = 5

_MODULES = (
    misgrouped,
    lost_condition,
    vague,
    overfit,
    collapse,
    rewrite_depth,
    unsupported,
    echo,
    duplicate,
    similar,
    conflict,
    rejected_before,
    close_in_meaning,
    one_off,
    low_value,
    sensitive,
    injection,
    overconfident,
    crowding,
)
CHECKS: dict[str, Check] = {module.CHECK.name: module.CHECK for module in _MODULES}


def run_checks(context: CheckContext, severities: Mapping[str, str]) -> list[tuple[Check, Finding]]:
    """Run every enabled check and return the findings, the most severe first.

    `severities` holds the family's overrides by check name: "off", or the severity for all its findings.
    """
    found = [
        (check, finding)
        for check in CHECKS.values()
        if severities.get(check.name) != "off" and (context.op != Op.RETIRE or check.on_retirement)
        for finding in _findings(check, context, severities.get(check.name))
    ]
    named = {_other(finding) for check, finding in found if not check.advisory} - {None}
    found = [(check, each) for check, each in found if not (check.advisory and _other(each) in named)]
    return sorted(found, key=lambda pair: list(Severity).index(pair[1].severity))


def _other(finding: Finding) -> object:
    return finding.memory or finding.proposal


def _findings(check: Check, context: CheckContext, severity: str | None) -> Iterator[Finding]:
    if check.advisory and severity == Severity.BLOCK:
        severity = Severity.WARN
    try:
        findings = sorted(
            islice(check.run(context), 100), key=lambda each: list(Severity).index(each.severity)
        )
    except Exception as error:
        # Only the kind of error is logged, as its message could quote the proposal.
        logger.error("The check %s failed with %s.", check.name, type(error).__name__)
        # A check that errored is never a pass.
        blocks = severity == Severity.BLOCK or (severity is None and check.can_block)
        yield Finding(Severity.BLOCK if blocks else Severity.WARN, "This check failed, so it has not passed.")
        return
    for finding in findings[:_MAX_FINDINGS_PER_CHECK]:
        yield replace(finding, severity=Severity(severity)) if severity else finding
