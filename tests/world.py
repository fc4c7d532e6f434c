"""A project with a token for each role, and short ways to do the usual things through the API."""

import json
from functools import cached_property
from itertools import count, islice, product

from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils.html import strip_tags
from django_q.models import OrmQ

from memoryreview import tasks
from memoryreview.core.access import Actor
from memoryreview.core.accounts.members import set_member
from memoryreview.core.accounts.projects import ensure_project
from memoryreview.core.accounts.tokens import authenticate, create_token
from memoryreview.core.audit.verify import verify
from memoryreview.models import User
from memoryreview.schemas.accounts import MemberIn, TokenIn


class Caller:
    """One token. Each method asserts the status, 2xx unless told otherwise, and returns the JSON."""

    def __init__(self, token):
        self.token = token
        self.client = Client(headers={"Authorization": f"Bearer {token}"} if token else {})

    @property
    def actor(self):
        return authenticate(self.token)

    def send(self, method, path, body=None, **options):
        data = body if isinstance(body, str | bytes) else "" if body is None else json.dumps(body)
        return self.client.generic(method, f"/api/v1{path}", data, "application/json", **options)

    def call(self, method, path, body, status, **options):
        response = self.send(method, path, body, **options)
        assert response.status_code in ([status] if status else [200, 201]), response.content
        return response.json()

    def get(self, path, status=None, /, **query):
        return self.call("GET", path, None, status, query_params=query)

    def post(self, path, body=None, status=None):
        return self.call("POST", path, body, status)

    def patch(self, path, body, status=None):
        return self.call("PATCH", path, body, status)

    def ids(self, path, /, **query):
        return [item["id"] for item in self.get(path, **query)["items"]]


def queries(action):
    """The SQL that the action runs."""
    with CaptureQueriesContext(connection) as captured:
        action()
    return [query["sql"] for query in captured]


def work():
    """What the cluster would do with the tasks that are queued."""
    while queued := OrmQ.objects.first():
        task = queued.task
        queued.delete()
        getattr(tasks, task["func"].removeprefix("memoryreview.tasks."))(*task["args"])


def filler(length, alphabet="bcdfgklmnprstvz"):
    """That many words that say nothing. None repeats, so no check takes them for a loop."""
    words = ["".join(letters) for letters in islice(product(alphabet, repeat=4), length)]
    return " ".join(words) + "."


class World:
    def __init__(self, name="default"):
        self.project = ensure_project(name)
        self.operator = Actor.system(self.project, "test")
        self._numbers = count(1)
        self.agent = self.caller("agent")
        self.viewer, self.reviewer, self.admin = map(self.person, ("viewer", "reviewer", "admin"))

    def caller(self, role, **fields):
        return Caller(create_token(TokenIn(role=role, **fields), actor=self.operator)[1])

    def person(self, role, name=None, **fields):
        name = name or f"{self.project.name}-{role}"
        set_member(MemberIn(name=name, role=role), actor=self.operator)
        return self.caller(role, user=name, **fields)

    def user(self, role):
        return User.objects.get(username=f"{self.project.name}-{role}")

    def browser(self, role):
        client = Client()
        client.force_login(self.user(role), "django.contrib.auth.backends.ModelBackend")
        return client

    def episode(self, family="refunds", **fields):
        body = {"family": family, "task": f"Refund order {next(self._numbers)}", "outcome": "success"}
        return self.agent.post("/episodes", body | fields)

    def propose(self, text="Refund as a voucher.", family="refunds", *, by=None, status=None, **fields):
        body = {"family": family, "text": text, "applies_when": "The order came from the web shop."}
        if "sources" not in fields:
            home = "refunds" if family == "*" else family
            body["sources"] = [self.episode(home, subject=fields.get("subject"))["id"]]
        return (by or self.agent).post("/proposals", body | {"confidence": 0.8} | fields, status)

    def change(self, op, *memories, **fields):
        """Propose an update, merge or retirement of these versions."""
        first = memories[0]
        body = {
            "op": op,
            "family": first["family"],
            "subject": first["subject"],
            "targets": [{"memory": memory["id"], "version": memory["version"]} for memory in memories],
            "sources": [
                self.episode(first["family"].replace("*", "refunds"), subject=first["subject"])["id"]
            ],
        }
        return self.agent.post("/proposals", body | fields)

    def decide(self, proposal, action="approve", *, by=None, status=None, **fields):
        body = {"action": action, "revision": proposal["revision"]} | fields
        return (by or self.reviewer).post(f"/proposals/{proposal['id']}/decision", body, status)

    def memory(self, text="Refund as a voucher.", family="refunds", **fields):
        """Propose and approve."""
        return self.read(self.decide(self.propose(text, family, **fields))["memory"])

    def read(self, memory_id):
        return self.reviewer.get(f"/memories/{memory_id}")

    def act(self, memory, action, *, by=None, status=None, **fields):
        body = {"action": action, "version": memory["version"]} | fields
        return (by or self.reviewer).post(f"/memories/{memory['id']}/decision", body, status)

    def edit(self, memory, **edits):
        return self.act(memory, "edit", edits=edits)

    def revise(self, proposal, *, status=None, **fields):
        body = {"revision": proposal["revision"]} | fields
        return self.reviewer.patch(f"/proposals/{proposal['id']}", body, status)

    def reread(self, proposal, *, by=None):
        return (by or self.reviewer).get(f"/proposals/{proposal['id']}")

    def recall(self, family="refunds", *, by=None, **fields):
        return (by or self.agent).post("/recall", {"family": family} | fields)

    @cached_property
    def runner(self):
        return self.caller("runner")

    def policy(self, family="refunds", **fields):
        return self.admin.patch(f"/families/{family}", fields)

    def cases(self, count, family="refunds", **fields):
        case = {"family": family, "expected": "voucher"} | fields
        items = [case | {"task": f"Case {next(self._numbers)} {case['expected']}"} for _ in range(count)]
        return self.reviewer.post("/cases/batch", {"items": items})["items"]

    def replayable(self, count=10, **policy):
        self.policy(**{"runner": "external"} | policy)
        return self.cases(count)

    def claim(self, limit=100):
        return self.runner.post("/replay/claim", {"limit": limit})["items"]

    def play(self, agent):
        """Answer runs until none is left. Returns them."""
        played = []
        while runs := self.claim():
            for run in runs:
                self.runner.post(f"/replay/runs/{run['id']}", {"output": agent(run)})
            played += runs
        return played

    def served(self, family="refunds", **fields):
        return [memory["text"] for memory in self.recall(family, **fields)["memories"]]

    @property
    def seq(self):
        return self.viewer.get("/audit/checkpoint")["seq"]

    def fault(self):
        return verify(self.project).fault


def visible_text(response):
    """A page's words, with no tags and single spaces."""
    return " ".join(strip_tags(response.text).split())
