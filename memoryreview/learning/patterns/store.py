"""Adds and removes occurrences, and keeps their patterns' counts and summaries current.

Call these under the project's lock. Their cost depends on the change, and not on a pattern's size.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from memoryreview.client.credentials import mask_credentials
from memoryreview.learning.patterns.examples import general_error, varied
from memoryreview.learning.patterns.fixes import common_fix
from memoryreview.learning.patterns.likeness import most_typical
from memoryreview.learning.patterns.rates import Periods, add_to_tallies
from memoryreview.models import Episode, Family, Occurrence, Pattern, Tally
from memoryreview.models.fields import new_id
from memoryreview.models.queries import among, in_batches, insert_many
from memoryreview.vocabulary import Outcome, PatternKind

_CANDIDATES, _EXAMPLES = 40, 8
# A pattern larger than this has its summary rewritten only once in this many new occurrences.
_SETTLED = 100


class Match(NamedTuple):
    """An unsaved occurrence, and the pattern that it belongs to."""

    kind: str
    key: str
    tool: str | None
    occurrence: Occurrence


def of_episode(occurrence: Occurrence, episode: Episode) -> Occurrence:
    """Fill in the fields that an occurrence copies from its episode."""
    occurrence.episode_id, occurrence.seq, occurrence.subject = episode.pk, episode.seq, episode.subject
    occurrence.occurred_at, occurrence.outcome = episode.occurred_at, episode.latest_outcome
    occurrence.task_key = episode.task_key
    return occurrence


def replace_occurrences(family: Family, old: Sequence[Occurrence], new: Iterable[Match]) -> None:
    """Remove the old occurrences and add the new ones, in the patterns and in their tallies."""
    matches = {(match.key, match.occurrence.seq): match for match in reversed(list(new))}.values()
    patterns = {each.key: each for each in among(family.patterns.all(), "key", {m.key for m in matches})}
    periods = Periods(family.pk)
    for kind, key, tool, occurrence in matches:
        if key not in patterns:
            patterns[key] = family.patterns.create(
                id=new_id("pat"),
                project_id=family.project_id,
                kind=kind,
                key=key,
                tool=tool,
                in_shell=occurrence.details.get("in_shell", False),
            )
        occurrence.pattern_id, occurrence.period = patterns[key].pk, periods.start_of(occurrence.occurred_at)
    added = [match.occurrence for match in matches]
    tallies = Counter((each.pattern_id, each.period) for each in added)
    tallies.subtract((each.pattern_id, each.period) for each in old)
    add_to_tallies(family.pk, tallies)
    _apply(old, added)


def erase_occurrences(occurrences: Sequence[Occurrence]) -> None:
    """Remove the occurrences but leave the tallies, so that past rates stay as they were."""
    _apply(occurrences, [])


def _apply(removed: Sequence[Occurrence], added: Sequence[Occurrence]) -> None:
    changes: defaultdict[str, tuple[list[Occurrence], list[Occurrence]]] = defaultdict(lambda: ([], []))
    for side, occurrences in enumerate((removed, added)):
        for each in occurrences:
            changes[each.pattern_id][side].append(each)
    for pattern in list(among(Pattern.objects.all(), "pk", changes)):
        old, new = changes[pattern.pk]
        size = pattern.episodes
        for rows in in_batches(Occurrence.objects.all(), "pk", [each.pk for each in old]):
            rows.delete()
        _count(pattern, old, -1)
        _count(pattern, new, +1)
        insert_many(new)
        if not pattern.episodes:
            Tally.objects.filter(family=pattern.family_id, key=pattern.pk).delete()
            pattern.delete()
            continue
        if old or size < _SETTLED or size // _SETTLED != pattern.episodes // _SETTLED:
            _summarize(pattern)
        pattern.save()


def _count(pattern: Pattern, occurrences: list[Occurrence], sign: int) -> None:
    """Add or subtract occurrences that are not in the table just now."""
    pattern.episodes += sign * len(occurrences)
    pattern.successes += sign * sum(each.outcome == Outcome.SUCCESS for each in occurrences)
    pattern.failures += sign * sum(each.outcome == Outcome.FAILURE for each in occurrences)
    pattern.recovered += sign * sum(each.recovery_step is not None for each in occurrences)
    pattern.tasks += sign * _count_absent(pattern, "task_key", {each.task_key for each in occurrences})
    pattern.subjects += sign * _count_absent(
        pattern, "subject", {o.subject for o in occurrences if o.subject}
    )
    pattern.last_seq = max([pattern.last_seq, *(each.seq for each in occurrences)])


def _count_absent(pattern: Pattern, column: str, values: set[str]) -> int:
    """Count the values that none of the pattern's stored occurrences has."""
    batches = in_batches(pattern.occurrences.values_list(column, flat=True).distinct(), column, values)
    return len(values.difference(*batches))


def _summarize(pattern: Pattern) -> None:
    examples = varied(pattern.occurrences.order_by("-seq")[:_CANDIDATES], _EXAMPLES)
    if pattern.kind == PatternKind.TOOL_ERROR:
        fix = common_fix(examples)
        pattern.summary, pattern.fix = general_error(examples), str(fix) if fix else None
    else:
        examples.insert(0, typical := examples.pop(most_typical([each.text for each in examples])))
        pattern.summary, pattern.fix = mask_credentials(typical.text), typical.details.get("advice")
    pattern.examples = [each.episode_id for each in examples]
