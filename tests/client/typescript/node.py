"""A Node project in a folder of its own."""

import shutil
import subprocess
from pathlib import Path

from tests.ops.installation import PATIENCE_SECONDS
from tests.paths import ROOT

PACKAGE = ROOT / "clients" / "typescript"


class Project:
    def __init__(self, folder):
        self.folder = folder

    def run(self, program, *arguments, **env):
        """Return the program's output. It sees no variable, setting or key of whoever runs the tests."""
        path = f"{Path(shutil.which('node')).parent}:/usr/bin:/bin"
        done = subprocess.run(
            [shutil.which(program), *arguments],
            cwd=self.folder,
            env={"HOME": str(self.folder), "PATH": path, **env},
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def install(self):
        """Install the client as the manual says, and borrow the AI SDK from the client's own folder."""
        offline = ("--offline", "--silent", "--no-audit", "--no-update-notifier")
        tarball = self.run("npm", "pack", PACKAGE, *offline).strip()
        self.run("npm", "install", f"./{tarball}", "--legacy-peer-deps", *offline)
        for name in ("ai", "zod"):
            (self.folder / "node_modules" / name).symlink_to(PACKAGE / "node_modules" / name)
