"""Every strategy. A new one is a module with a `STRATEGY`, a line here, and its name in the vocabulary."""

from memoryreview.learning.strategies import ace, awm, cheatsheet, clin, dream, gated, notes, observe, reason
from memoryreview.learning.strategies.base import Strategy

STRATEGIES: dict[str, Strategy] = {
    module.STRATEGY.name: module.STRATEGY
    for module in (gated, clin, awm, cheatsheet, ace, notes, observe, dream, reason)
}
