"""Does harm to a server while three clients write, and counts what is there afterwards.

    .venv/bin/python benchmarks/faults.py kill|restart|disk [ROUNDS]

`kill` sends SIGKILL to the web server, the worker and the supervisor in turn. It uses SQLite, or a scratch
database on the server that TEST_DATABASE_URL names. `restart` starts a PostgreSQL of its own and restarts it.
`disk` fills a small disk under SQLite, and needs root. It exits 1 if an acknowledged write is missing or
there twice, or if `verify` fails.
"""

import argparse
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.ops import hazards
from tests.ops.fixtures import new_installation
from tests.ops.installation import Installation
from tests.ops.siege import Siege, kills


def besieged(fault: str, rounds: int, stack: ExitStack) -> Siege:
    folder = Path(stack.enter_context(TemporaryDirectory()))
    if fault == "kill":
        installation, faults = stack.enter_context(new_installation(folder, migrated=False)), kills(rounds)
    elif fault == "restart":
        postgres = stack.enter_context(hazards.own_postgres())
        installation, faults = Installation(folder, postgres.url), postgres.restarts(rounds)
    else:
        installation, faults = Installation(folder), [hazards.fill_the_disk] * rounds
        stack.enter_context(hazards.small_disk(installation.home))
    (siege := Siege(installation)).run([*faults, Siege.wait_for_worker])
    return siege


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("fault", choices=["kill", "restart", "disk"])
    parser.add_argument("rounds", type=int, nargs="?", default=50)
    options = parser.parse_args()
    with ExitStack() as stack:
        try:
            siege = besieged(options.fault, options.rounds, stack)
        except hazards.CannotHere as reason:
            parser.error(str(reason))
        damage = siege.damage()
    writes = f"{3 * len(siege.approved):,} acknowledged writes, {siege.resent:,} requests sent again"
    print(f"{options.rounds} rounds, {writes}. Damage: {damage or 'none'}.")
    return int(bool(damage))


if __name__ == "__main__":
    sys.exit(main())
