"""Runs a command, and ends it with all its children once our standard input closes.

The supervisor holds the other end of that pipe, and the kernel closes it however the supervisor dies.
Start this as the leader of a new process group.
"""

import contextlib
import os
import select
import signal
import subprocess
import sys

GRACE_SECONDS = 5


def main(command: list[str]) -> None:
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL)
    while child.poll() is None and not select.select([sys.stdin], [], [], 0.2)[0]:
        pass
    # Signal only the leader, because django-q2 hangs if its workers die before it does.
    child.terminate()
    with contextlib.suppress(subprocess.TimeoutExpired):
        child.wait(GRACE_SECONDS)
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main(sys.argv[1:])
