"""Every strategy. To add one, write a module with a `STRATEGY`, and list it here and in `vocabulary`."""

from memoryreview.learning.strategies import ace, awm, cheatsheet, clin, dream, gated, notes, observe, reason
from memoryreview.learning.strategies.base import Strategy
from memoryreview.vocabulary import FAILURES

_FAILURES = Strategy(
    FAILURES,
    "Lessons from failures",
    "Drafts one lesson for each pattern of failure. With a model, it first diagnoses each failed episode.",
    run=None,
)
_PUBLISHED = (gated, clin, awm, cheatsheet, ace, notes, observe, dream, reason)

STRATEGIES: dict[str, Strategy] = {
    strategy.name: strategy for strategy in (_FAILURES, *(module.STRATEGY for module in _PUBLISHED))
}
