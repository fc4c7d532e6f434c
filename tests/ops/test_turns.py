import json

import pytest

from memoryreview.core.accounts.tokens import revoke_token
from memoryreview.models import Episode, Event
from memoryreview.serving.turns import Call, recall_one, record_group
from tests.world import World

pytestmark = pytest.mark.django_db(transaction=True)


def call(caller, **fields):
    return Call(caller.token, json.dumps({"family": "refunds"} | fields).encode())


def test_a_group_shares_one_commit_and_each_episode_keeps_its_own_actor():
    world = World()
    callers = [world.agent, world.caller("agent")]
    replies = record_group([call(each, task=f"Task {number}") for number, each in enumerate(callers)])
    stored = [Episode.objects.get(pk=json.loads(reply.content)["id"]) for reply in replies]
    assert [each.actor for each in stored] == [each.actor.name for each in callers]
    assert Event.objects.filter(action="episode.recorded").values("at").distinct().count() == 1


def test_a_refused_episode_fails_no_other_in_its_group():
    world = World()
    calls = [
        call(world.agent, key="a", task="First"),
        call(world.agent, key="a", task="Second"),
        call(world.viewer, task="Third"),
        call(world.agent),
        call(world.agent, key="a", task="First"),
        call(world.agent, task="Last"),
    ]
    assert [reply and reply.status for reply in record_group(calls)] == [201, 409, 403, None, 200, 201]
    assert sorted(Episode.objects.values_list("task", flat=True)) == ["First", "Last"]


def test_the_rate_limit_and_a_revocation_hold(settings):
    world, settings.RATE_LIMIT = World(), 2
    replies = [recall_one(call(world.agent)) for _ in range(3)]
    assert [reply.status for reply in replies] == [200, 200, 429]
    assert "Retry-After" in dict(replies[2].headers)
    revoke_token(world.agent.actor.token_id, actor=world.operator)
    assert recall_one(call(world.agent)).status == 401
