"""Sends SIGKILL to the web server, the worker and the supervisor in turn, while three clients write.

    .venv/bin/python benchmarks/killing.py [ROUNDS]

It uses SQLite, or a scratch database on the server that TEST_DATABASE_URL names. It exits 1 if an
acknowledged write is missing or there twice, or if `verify` fails.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.ops.fixtures import new_installation
from tests.ops.killing import Siege


def main(rounds: int) -> int:
    with TemporaryDirectory() as scratch, new_installation(Path(scratch)) as installation:
        (siege := Siege(installation)).run(rounds)
        faults = siege.faults()
    print(f"{rounds} kills, {3 * len(siege.approved):,} acknowledged writes. Faults: {faults or 'none'}.")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 50))
