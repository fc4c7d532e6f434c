"""Every strategy. To add one, write a module with a `STRATEGY`, and list it here and in `STRATEGY_NAMES`."""

from memoryreview.learning.strategies import ace, awm, cheatsheet, clin, dream, gated, notes, observe, reason
from memoryreview.learning.strategies.base import Strategy

STRATEGIES: dict[str, Strategy] = {
    module.STRATEGY.name: module.STRATEGY
    for module in (gated, clin, awm, cheatsheet, ace, notes, observe, dream, reason)
}
