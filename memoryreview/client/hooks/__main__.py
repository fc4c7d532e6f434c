import sys

from .run import run_hook

run_hook(sys.argv[1:])
