"""What the integrations share, without any framework."""

import socket
import time

from memoryreview.client import Client
from memoryreview.client.frameworks.integration import Integration
from memoryreview.client.frameworks.request import Request


class Plain(Integration):
    def _key(self, result):
        return None

    def run(self, session="chat-1", subject="kim"):
        request = Request(self, None, subject=subject, session=session)
        request.begin([{"role": "user", "content": "Hi"}])
        prompt = request.prompt()
        request.finish(None)
        return prompt


def test_a_server_that_hangs_is_waited_for_once():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        memory = Plain("refunds", client=Client(url, "token", timeout=0.2, retries=0))
        started = time.monotonic()
        assert [memory.run() for _ in range(20)] == [""] * 20
        assert time.monotonic() - started < 2


def test_feedback_on_a_lost_episode_never_goes_to_the_one_before(served):
    memory, session = Plain("refunds"), "long " * 100
    memory.run(session)
    assert memory.episode_id(session)
    memory.run(session, subject="too long " * 100)
    assert memory.feedback(session, outcome="failure") is None
