"""The evidence from live trials: counting units, the statistic, and what earlier trials showed."""
