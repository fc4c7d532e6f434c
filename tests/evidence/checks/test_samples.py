"""Feeds each check its tuning samples. A new check needs only a file of them."""

import sys
from functools import cache

import pytest

from benchmarks.checks.run import meets_goal, misses, score
from benchmarks.checks.samples import LANGUAGES, load
from memoryreview.evidence.checks.findings import for_agents
from memoryreview.evidence.checks.matching.patterns import Phrases
from memoryreview.evidence.checks.registry import CHECKS
from memoryreview.schemas.proposals import ProposalEdits
from memoryreview.vocabulary import CHECK_NAMES, Severity

# That one needs embeddings, and has tests of its own.
each_check = pytest.mark.parametrize("name", [name for name in CHECK_NAMES if name != "close-in-meaning"])


@cache
def scores(name):
    return [score(sample) for sample in load("tuning", name)]


def findings(name):
    return [(each.sample, finding) for each in scores(name) for finding in each.own]


@each_check
def test_it_catches_the_faults_and_spares_the_sound(name):
    kinds = {(each.sample.lang, each.sample.fault) for each in scores(name)}
    assert kinds == {(lang, fault) for lang in LANGUAGES for fault in (True, False)}
    assert meets_goal(scores(name)), misses(scores(name))


@each_check
def test_no_sound_sample_is_blocked(name):
    for each in scores(name):
        found = [*each.own, *(finding for _, finding in each.alarms)]
        assert each.sample.fault or all(f.severity != Severity.BLOCK for f in found), each.sample.label


@each_check
def test_it_blocks_only_if_it_says_that_it_can(name):
    assert any(f.severity == Severity.BLOCK for _, f in findings(name)) == CHECKS[name].can_block


@each_check
def test_it_highlights_only_words_and_sources_that_exist(name):
    for sample, finding in findings(name):
        for field, start, end in finding.spans:
            assert 0 <= start < end <= len(sample.context.prose[field]), sample.label
        assert set(finding.episodes) <= {source.id for source in sample.context.sources}, sample.label


@each_check
def test_its_fixes_are_valid_edits(name):
    for sample, finding in findings(name):
        if finding.fix:
            assert ProposalEdits.read(finding.fix.edits).model_fields_set, sample.label
            before = sample.context.content.wording()
            assert any(before.get(field) != value for field, value in finding.fix.edits.items()), sample.label


@each_check
def test_an_agent_is_told_the_same_words_whatever_was_found(name):
    stored = [{"check": name, "severity": f.severity, "message": f.message} for _, f in findings(name)]
    assert {told["message"] for told in for_agents(stored)} == {CHECKS[name].summary}
    assert not set('"“”') & set(CHECKS[name].summary)


@each_check
def test_it_has_an_entry_in_the_manual(name, settings):
    manual = (settings.ASSETS / "docs" / "reference/checks.md").read_text(encoding="utf-8")
    assert f"\n### {name}\n" in manual.partition("\n## The checks\n")[2].partition("\n## ")[0]


def test_every_pattern_compiles():
    modules = [
        module for name, module in sys.modules.items() if name.startswith("memoryreview.evidence.checks.")
    ]
    patterns = [each for module in modules for each in vars(module).values() if isinstance(each, Phrases)]
    assert patterns
    assert all(pattern.compiled for pattern in patterns)
