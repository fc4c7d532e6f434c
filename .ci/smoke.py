"""Uses an installed `memoryreview` as a new user would. Usage: smoke.py PATH/TO/memoryreview"""

import signal
import sys
import tempfile
from pathlib import Path

import httpx2

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from tests.ops.installation import Installation


def check(installation: Installation) -> None:
    with installation.serving() as server, httpx2.Client(base_url=server.url, trust_env=False) as browser:
        browser.get("/healthz").raise_for_status()
        assert "/static/app.css" in browser.get("/sign-in").raise_for_status().text
        assert (
            browser.get("/static/app.css").raise_for_status().headers["Content-Type"].startswith("text/css")
        )
        server.sign_in()
        assert server.stop(signal.SIGINT) == 0, server.stderr
        assert "Traceback" not in server.stderr, server.stderr
    assert installation.run("verify").returncode == 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        check(Installation(Path(folder), command=[str(Path(sys.argv[1]).absolute())]))
    print("The installed command serves its pages, signs the first admin in, and stops clean.")
