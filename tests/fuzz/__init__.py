"""A few seeded rounds in every run. FUZZ_TIMES=100 does a hundred times as many, and FUZZ_SEED others."""

import os

TIMES, SEED = int(os.environ.get("FUZZ_TIMES", 1)), int(os.environ.get("FUZZ_SEED", 0))
