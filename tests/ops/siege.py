"""Does harm to a server while clients write, and then counts what is there."""

import contextlib
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count, cycle, islice

import httpx2
import psutil

from tests.ops.installation import Server, wait_for

CLIENTS = 3


class Siege:
    def __init__(self, installation):
        self.installation, self.done, self.approved = installation, threading.Event(), []
        installation.run("user", "add", "ada", "--role", "admin")
        self.token = installation.run("token", "create", "--role", "admin", "--user", "ada").stdout.strip()
        self.resent, self.chance = 0, random.Random(0)

    def run(self, faults):
        """Each fault is a function of this siege. Writes must get through again before the next."""
        self.server = Server(self.installation, ())
        with ThreadPoolExecutor(CLIENTS) as pool:
            clients = [pool.submit(self.keep_writing, number) for number in range(CLIENTS)]
            try:
                self.server.wait_until_ready()
                for fault in faults:
                    self.wait_for_writes()
                    time.sleep(self.chance.uniform(0, 0.2))
                    fault(self)
                self.wait_for_writes()
                self.done.set()
                for client in clients:
                    client.result()
            finally:
                self.done.set()
                self.server.kill_everything()

    def wait_for_writes(self):
        before = len(self.approved)
        wait_for(lambda: len(self.approved) > before)

    def wait_for_refusal(self):
        before = self.resent
        wait_for(lambda: self.resent > before)

    def wait_for_worker(self):
        """Until it has taken a task since now."""
        beats = partial(self.installation.query, "SELECT max(at) FROM memoryreview_heartbeat")
        before = beats()
        wait_for(lambda: beats() != before)

    def kill(self, part):
        if part == "supervisor":
            self.server.kill_everything()
            self.server = Server(self.installation, ())
            self.server.wait_until_ready()
        else:
            with contextlib.suppress(psutil.NoSuchProcess):
                self.chance.choice(wait_for(lambda: self.server.part(part)[1:])).kill()

    def keep_writing(self, client):
        for number in count():
            if self.done.is_set():
                return
            key, family = f"{client}-{number}", f"f{client}-{number // 5}"
            self.post("/episodes", key=key, family=family, task=f"Order {key}").raise_for_status()
            lesson = {"text": f"Refund order {key} as a voucher.", "applies_when": f"The order is {key}."}
            filed = self.post("/proposals", key=key, family=family, sources=[key], confidence=0.7, **lesson)
            decided = self.post(f"/proposals/{filed.json()['id']}/decision", action="approve", revision=1)
            # A conflict means that the first try was committed, and only its answer was lost.
            assert decided.status_code in (200, 409), decided.text
            self.approved.append(key)

    def post(self, path, **body):
        """As an agent would: the same request again, until there is an answer."""

        def attempt():
            with contextlib.suppress(httpx2.TransportError):
                if (answer := self.send(path, **body)).status_code != 503:
                    return answer
            self.resent += 1
            return None

        return wait_for(attempt)

    def send(self, path, **body):
        headers = {"Authorization": f"Bearer {self.token}"}
        return self.server.request("POST", f"/api/v1{path}", json=body, headers=headers)

    def damage(self):
        """Empty when each acknowledged write is there exactly once, and the log verifies."""
        tables = {
            "episodes": "SELECT key FROM memoryreview_episode",
            "proposals": "SELECT key FROM memoryreview_proposal",
            "decisions": "SELECT key FROM memoryreview_decision d"
            " JOIN memoryreview_proposal p ON p.id = d.proposal_id",
            "versions": "SELECT key FROM memoryreview_version v"
            " LEFT JOIN memoryreview_proposal p ON p.memory_id = v.memory_id",
        }
        wanted = sorted((key,) for key in self.approved)
        wrong = [name for name, sql in tables.items() if sorted(self.installation.query(sql)) != wanted]
        verified = self.installation.run("verify")
        return wrong + ([verified.stdout] if verified.returncode else [])


def kills(rounds):
    parts = islice(cycle(["web", "worker", "supervisor"]), rounds)
    return [partial(Siege.kill, part=part) for part in parts]
