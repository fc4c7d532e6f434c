"""Starts a command. A hook runs at every prompt, so it goes past the slow imports of the others."""

import sys
from importlib import import_module


def start(commands: str) -> None:
    if sys.argv[1:2] == ["hook"] and {"-h", "--help"}.isdisjoint(sys.argv):
        from .hooks.run import run_hook

        run_hook(sys.argv[2:])
    else:
        import_module(commands).main()


def main() -> None:
    start(f"{__package__}.cli")
