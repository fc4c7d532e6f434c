"""A family with a history, and a scripted agent whose score follows from what it is served."""

from memoryreview.core.audit.log import write
from memoryreview.evidence.replay import runs
from memoryreview.models import Run
from memoryreview.schemas.replays import Move
from tests.evidence.replay.agents import RULE

HARM = "Pay every refund in cash."


def habit(number):
    return f"Sign reply {number} with your name."


def agent(run):
    """Right with the rule, unless the harm is there too."""
    return "cash" if HARM in run["prompt"] else "voucher" if RULE in run["prompt"] else "no idea"


def number_of(run):
    return int(run["task"].split()[1])


def history(world, changes, *, helpful=1, harmful=None):
    """That many approved additions. Returns the memories, by the number of their change."""
    special = {helpful: RULE, harmful: HARM}
    return {n: world.memory(special.get(n) or habit(n)) for n in range(1, changes + 1)}


def start(world, kind, status=None, **body):
    return world.reviewer.post("/studies", {"family": "refunds", "kind": kind} | body, status)


def read(world, study):
    return world.viewer.get(f"/studies/{study['id']}")


def study(world, kind, player=agent, **body):
    started = start(world, kind, **body)
    play(world, player)
    return read(world, started)


def play(world, player=agent):
    """Like `World.play`, without a request for each of several hundred runs."""
    runner, played = world.runner.actor, []
    while claimed := world.claim():
        with write(runner):
            for run in claimed:
                outcome = runs.grade_move(
                    Run.objects.select_related("case", "replay").get(pk=run["id"]), Move(text=player(run))
                )
                runs.save_result(run["id"], outcome, answered=False)
        played += claimed
    return played


def pending(world):
    return world.reviewer.get("/proposals", state="pending")["items"]


def alarms(world):
    return world.viewer.get("/audit", action="family.alarmed")["items"]
