"""Random proposals and decisions through the API, held against a model made of lists."""

from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import count

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.world import World

SCOPES = [("refunds", None), ("refunds", "kim"), ("shop", None), ("*", "kim")]
READERS = [("refunds", None), ("refunds", "kim"), ("shop", "kim")]
picks = st.integers(0, 11)
numbers = count()
tried = Counter()


@dataclass(frozen=True)
class Said:
    status: str
    text: str
    confidence: float
    sources: frozenset

    @property
    def served(self):
        if self.status == "episodes":
            return self.sources
        return None if self.status == "retired" else (self.status, self.text, self.confidence)


@dataclass
class Memory:
    id: str
    scope: tuple
    versions: list = field(default_factory=list)
    # Stands for "the state that it is in": an undo puts the earlier id back.
    state_id: int = -1
    reverted: frozenset = frozenset()
    absorbed: list = field(default_factory=list)

    @property
    def now(self):
        return self.versions[-1]

    def push(self, said):
        """Returns what is needed to take it back."""
        before = (self.state_id, len(self.versions), self.reverted)
        self.versions.append(said)
        self.state_id = next(numbers)
        return self, self.state_id, *before

    def go_back(self, number):
        self.reverted |= set(range(number + 1, len(self.versions) + 1))
        self.push(self.versions[number - 1] if number else replace(self.now, status="retired"))


@dataclass
class Proposal:
    id: str
    op: str
    scope: tuple
    said: Said
    targets: list
    revision: int = 1
    state: str = "pending"
    made: list = field(default_factory=list)

    @property
    def stale(self):
        return self.state == "pending" and any(
            memory.state_id != state_id for memory, state_id in self.targets
        )

    @property
    def seen(self):
        return {"id": self.id, "revision": self.revision}


def pick(items, number):
    return items[-1 - number % len(items)]


class Review(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.world = World(f"project-{next(numbers)}")
        self.memories, self.proposals, self.past = [], [], {}

    def live(self, scope=None):
        return [m for m in self.memories if m.now.status != "retired" and scope in (None, m.scope)]

    def having(self, *states):
        return [proposal for proposal in self.proposals if proposal.state in states]

    def file(self, op, scope, targets):
        family, subject = scope
        source = self.world.episode(family.replace("*", "shop"), subject=subject)["id"]
        said = Said("active", f"Text {next(numbers)}", 0.8, frozenset({source}))
        said = replace(said, sources=said.sources.union(*(memory.now.sources for memory in targets)))
        named = [{"memory": memory.id, "version": len(memory.versions)} for memory in targets]
        filed = self.world.propose(said.text, family, subject=subject, op=op, targets=named, sources=[source])
        self.proposals.append(Proposal(filed["id"], op, scope, said, [(m, m.state_id) for m in targets]))

    @initialize()
    def start_with_something_to_change(self):
        for scope in SCOPES[:1] * 2 + SCOPES[-1:]:
            self.file("add", scope, [])
            self.accept(0, "active")

    # Steps are better spent on a few memories with long histories than on many new ones.
    @precondition(lambda self: len(self.live()) + len(self.having("pending")) < 5)
    @rule(scope=st.sampled_from(SCOPES))
    def propose_an_addition(self, scope):
        self.file("add", scope, [])

    @precondition(lambda self: self.live())
    @rule(op=st.sampled_from(["merge", "update", "retire"]), which=picks, at_once=st.booleans())
    def propose_a_change(self, op, which, at_once):
        memory = pick(self.live(), which)
        targets = self.live(memory.scope)[-2:] if op == "merge" else [memory]
        self.file("update" if op == "merge" and len(targets) < 2 else op, memory.scope, targets)
        if at_once:
            self.accept(0, "active")

    @precondition(lambda self: self.having("pending"))
    @rule(which=picks, action=st.sampled_from(["revise", "reject", "withdraw"]))
    def handle_without_accepting(self, which, action):
        proposal = pick(self.having("pending"), which)
        if action == "revise":
            proposal.said = replace(proposal.said, text=f"Revised {next(numbers)}")
            self.world.revise(proposal.seen, text=proposal.said.text)
            self.world.decide(proposal.seen, status=409)
            proposal.revision += 1
        elif action == "reject":
            self.world.decide(proposal.seen, "reject", reason="No.")
            proposal.state = "rejected"
        else:
            self.world.agent.post(f"/proposals/{proposal.id}/withdraw")
            proposal.state = "withdrawn"

    @precondition(lambda self: self.having("pending"))
    @rule(which=picks, to=st.sampled_from(["active", "tentative", "episodes"]))
    def accept(self, which, to):
        proposal = pick(self.having("pending"), which)
        refused = (proposal.stale and to != "episodes") or (proposal.op == "retire" and to != "active")
        body = {} if to == "active" else {"action": "downgrade", "to": to}
        answer = self.world.decide(proposal.seen, status=409 if refused else 200, **body)
        tried["conflict" if refused else proposal.op] += 1
        if refused:
            return
        proposal.state = "approved" if to == "active" else "downgraded"
        said = replace(proposal.said, status=to, confidence=0.4 if to == "tentative" else 0.8)
        targets = [] if to == "episodes" else [memory for memory, _ in proposal.targets]
        if proposal.op == "update" and targets:
            proposal.made = [targets[0].push(said)]
            return
        proposal.made = [memory.push(replace(memory.now, status="retired")) for memory in targets]
        if proposal.op != "retire":
            self.memories.append(Memory(answer["memory"], proposal.scope, absorbed=list(proposal.made)))
            proposal.made.append(self.memories[-1].push(said))

    @rule(which=picks)
    def undo(self, which):
        proposal = pick(self.having("approved", "downgraded", "rejected") or self.proposals, which)
        moved = any(memory.state_id != state_id for memory, state_id, *_ in proposal.made)
        refused = moved or proposal.state in ("pending", "withdrawn")
        self.world.decide(proposal.seen, "undo", status=409 if refused else 200)
        if not refused:
            tried["undo"] += 1
            for memory, _, state_id, number, reverted in proposal.made:
                memory.reverted = reverted
                memory.go_back(number)
                memory.state_id = state_id if number else memory.state_id
            proposal.state, proposal.made = "pending", []

    def act(self, memory, action, allowed=True, **fields):
        seen = {"id": memory.id, "version": len(memory.versions)}
        self.world.act(seen, action, status=200 if allowed else 409, **fields)
        tried[f"memory {action}"] += allowed
        return allowed

    @rule(which=picks, action=st.sampled_from(["edit", "tentative", "episodes", "reaffirm", "retire"]))
    def decide_on_a_memory(self, which, action):
        memory = pick(self.memories, which)
        now, text = memory.now, f"Edited {next(numbers)}"
        live = now.status != "retired"
        allowed, body, said = {
            "edit": (live, {"edits": {"text": text}}, replace(now, text=text)),
            "reaffirm": (live, {}, now),
            "retire": (live, {}, replace(now, status="retired")),
            "tentative": (
                now.status == "active",
                {"to": action},
                replace(now, status=action, confidence=now.confidence / 2),
            ),
            "episodes": (now.status in ("active", "tentative"), {"to": action}, replace(now, status=action)),
        }[action]
        if self.act(memory, "downgrade" if "to" in body else action, allowed, **body):
            memory.push(said)

    @rule(which=picks, chosen=st.none() | picks)
    def revert(self, which, chosen):
        memory = pick(self.memories, which)
        earlier = range(1, len(memory.versions))
        if chosen is not None and earlier:
            self.act(memory, "revert", to_version=pick(earlier, chosen))
            memory.go_back(pick(earlier, chosen))
            return
        other = [number for number in earlier if memory.versions[number - 1].served != memory.now.served]
        number = max(set(other) - memory.reverted, default=0)
        if self.act(memory, "revert", bool(number) or memory.now.status != "retired"):
            memory.go_back(number)
            for target, state_id, _, before, _ in [] if number else memory.absorbed:
                if target.state_id == state_id:
                    tried["merge reverted"] += 1
                    target.go_back(before)

    def expected(self, family, subject):
        scopes = {(family, None), (family, subject), ("*", subject)}
        held = [memory for memory in self.live() if memory.scope in scopes]
        texts = [memory for memory in held if memory.now.status != "episodes"]
        texts.sort(key=lambda memory: (memory.now.status, -memory.now.confidence))
        episodes = {pk for memory in held if memory not in texts for pk in memory.now.sources}
        return [(memory.id, len(memory.versions), *memory.now.served) for memory in texts], sorted(episodes)

    def recalled(self, family, subject, **fields):
        answer = self.world.recall(family, subject=subject, budget_tokens=10**6, **fields)
        told = ("id", "version", "status", "text", "confidence")
        memories = [tuple(memory[name] for name in told) for memory in answer["memories"]]
        return memories, sorted(episode["id"] for episode in answer["episodes"])

    @invariant()
    def recall_gives_what_was_decided(self):
        expected = [self.expected(*reader) for reader in READERS]
        assert [self.recalled(*reader) for reader in READERS] == expected
        self.past[self.world.seq] = expected, [(m.id, len(m.versions), m.now.status) for m in self.memories]

    @rule(which=picks)
    def the_past_reads_as_it_did_then(self, which):
        seq = pick(list(self.past), which)
        recalls, memories = self.past[seq]
        assert [self.recalled(*reader, by=self.world.viewer, as_of=seq) for reader in READERS] == recalls
        listed = self.world.viewer.get("/memories", as_of=seq)["items"]
        assert [(memory["id"], memory["version"], memory["status"]) for memory in listed] == memories

    def teardown(self):
        listed = self.world.viewer.get("/proposals", limit=500)["items"]
        expected = [(proposal.id, proposal.state, proposal.stale) for proposal in self.proposals]
        assert [(proposal["id"], proposal["state"], proposal["stale"]) for proposal in listed] == expected
        assert self.world.fault() is None


def test_recall_history_and_the_log_follow_a_simple_model(db):
    chosen = settings(
        max_examples=8,
        stateful_step_count=40,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(1)(Review), settings=chosen)
    # A run that never got this far would prove little.
    assert set(+tried) >= {"update", "merge", "retire", "undo", "conflict", "memory revert"}, tried
