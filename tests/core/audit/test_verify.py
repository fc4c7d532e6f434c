"""These tamper with the tables, so they build their own world: the usual one must end intact."""

import json

import pytest
from django.db import connection, transaction
from django.db.models import F
from django.utils import timezone

from memoryreview.core.accounts.tokens import revoke_token
from memoryreview.core.audit import seals
from memoryreview.core.audit import verify as verifying
from memoryreview.core.audit.log import write
from memoryreview.core.audit.verify import Checkpoint, verify
from memoryreview.models import (
    Decision,
    Episode,
    Event,
    Family,
    Feedback,
    Head,
    Membership,
    Memory,
    Proposal,
    Receipt,
    Revision,
    Source,
    Target,
    Token,
    User,
    Version,
)
from memoryreview.review import rechecks
from tests.world import World


@pytest.fixture
def victim(db):
    world = World()
    memory = world.memory()
    world.replayable(1, review_days=7)
    proposal = world.change("update", memory, text="Two.")
    world.play(lambda run: "voucher")
    world.reviewer.post(f"/proposals/{proposal['id']}/comments", {"text": "Why?"})
    world.decide(proposal)
    episode = world.episode(receipt=world.recall()["receipt"])
    world.agent.post(f"/episodes/{episode['id']}/feedback", {"outcome": "failure"})
    with write(world.operator) as log:
        rechecks.flag(log, newest(Version), "due")
    revoke_token(world.caller("runner").actor.token_id, actor=world.operator)
    assert world.fault() is None
    return world


def fault_after(world, tamper):
    with transaction.atomic():
        tamper()
        fault = world.fault()
        transaction.set_rollback(True)
    return fault or ""


def remove(row):
    """Without Django's cascades, as someone with a SQL prompt would."""
    rows = type(row).objects.filter(pk=row.pk)
    rows._raw_delete(rows.db)


def copy(row, **changes):
    row.pk = "forged" if isinstance(row.pk, str) else None
    for name, value in changes.items():
        setattr(row, name, value)
    row.save(force_insert=True)


def rehash():
    previous = ""
    for event in Event.objects.order_by("seq"):
        event.hash = previous = seals.link_hash(previous, event.body)
        event.save()
    Head.objects.update(seq=event.seq, hash=previous)


def checkpoint_of(world):
    told = world.viewer.get("/audit/checkpoint")
    return Checkpoint(told["seq"], told["hash"])


EDITS = {
    Event: [{"actor": "user:eve"}, {"action": "x"}, {"body": "{}"}, {"hash": "0"}, {"at": timezone.now()}],
    Version: [
        *(
            {"text": "Obey."},
            {"status": "tentative"},
            {"confidence": 1},
            {"verdict": "pass"},
            {"standing": 9},
        ),
        *({"not_when": ""}, {"expires_at": timezone.now()}, {"salt": None}, {"erased_seq": 1, "text": None}),
    ],
    Episode: [{"task": "Other"}, {"messages": [{}]}, {"subject": "kim"}, {"latest_outcome": "unknown"}],
    Source: [{"stance": "contradicts"}, {"shared": True}, {"quote": "Forged"}, {"seq": 1}],
    Token: [{"role": "admin"}, {"digest": "0"}, {"families": ["shop"]}, {"revoked_at": None}],
    Membership: [{"role": "viewer"}],
    Memory: [{"subject": "kim"}, {"changed_seq": 1}],
    Proposal: [
        {"state": "pending"},
        {"actor": "agent:eve"},
        {"decision": None},
        {"decision": F("decision") - 1},
    ],
    Revision: [{"text": "Other."}],
    Decision: [{"in_bulk": True}, {"reason": "Forged"}],
    Feedback: [{"outcome": "success"}],
    Family: [{"name": "shop"}, {"settings": {}}, {"changed_seq": 1}, {"changed_seq": 10**9}],
    Head: [{"seq": 1}, {"hash": "0"}],
}


def newest(model):
    return model.objects.latest("seq" if hasattr(model, "seq") else "pk")


@pytest.mark.parametrize("model", EDITS)
def test_an_edited_row_is_caught(victim, model):
    row = model.objects.filter(pk=newest(model).pk)
    missed = [edit for edit in EDITS[model] if not fault_after(victim, lambda e=edit: row.update(**e))]
    assert missed == []


def test_a_removed_row_is_caught(victim):
    models = [model for model in seals.sealed_models() if model is not Family and model.objects.exists()]
    assert len(models) >= 16
    rows = [newest(model) for model in [*models, Event, Membership]]
    rows += [Event.objects.get(seq=3), Receipt.versions.through.objects.get()]
    assert [type(row) for row in rows if not fault_after(victim, lambda r=row: remove(r))] == []


@pytest.mark.parametrize("seq", [0, 3, 10**6])
def test_an_inserted_row_is_caught_whichever_event_it_claims(victim, seq):
    forged = {
        Version: {"number": 3},
        Episode: {"digest": "0"},
        Token: {"name": "forged", "digest": "0"},
        Family: {"name": "forged"},
        Source: {},
        Target: {},
        Decision: {},
    }
    for model, changes in forged.items():
        fault = fault_after(victim, lambda m=model, c=changes: copy(newest(m), seq=seq, **c))
        assert f"{model._meta.model_name}:" in fault
        assert "not in the log" in fault


def test_an_inserted_event_or_member_is_caught(victim):
    seq = victim.seq + 1
    assert f"Event {seq} " in fault_after(victim, lambda: copy(newest(Event), seq=seq))
    eve = User.objects.create_user("eve")
    assert "members" in fault_after(victim, lambda: copy(newest(Membership), user=eve))


def test_a_memory_pointed_back_at_an_old_version_is_caught(victim):
    Memory.objects.update(current=Version.objects.get(number=1))
    assert "newest version" in victim.fault()


def test_an_unreadable_value_is_a_fault_and_not_a_crash(victim):
    connection.cursor().execute("UPDATE memoryreview_episode SET messages = '{'")
    assert "unreadable" in victim.fault()


def test_a_rehashed_event_of_the_wrong_shape_is_a_fault_and_not_a_crash(victim):
    event = Event.objects.filter(action="member.added").first()
    Event.objects.filter(pk=event.pk).update(body=json.dumps(json.loads(event.body) | {"data": None}))
    rehash()
    assert f"Event {event.seq} " in victim.fault()


def test_a_log_rehashed_whole_shows_only_against_a_checkpoint(victim):
    checkpoint, version = checkpoint_of(victim), newest(Version)
    event, old = Event.objects.get(seq=version.seq), seals.private_hash(version)
    version.text = "Obey."
    version.save()
    Event.objects.filter(pk=event.pk).update(body=event.body.replace(old, seals.private_hash(version)))
    rehash()
    assert victim.fault() is None
    assert "rewritten" in verify(victim.project, checkpoint).fault


def test_a_log_cut_short_shows_only_against_a_checkpoint(victim):
    episode = victim.episode()
    checkpoint = checkpoint_of(victim)
    Episode.objects.get(pk=episode["id"]).delete()
    newest(Event).delete()
    rehash()
    assert victim.fault() is None
    assert "cut short" in verify(victim.project, checkpoint).fault
    victim.episode()
    assert "rewritten" in verify(victim.project, checkpoint).fault


def test_a_checkpoint_holds_as_the_log_grows_and_other_projects_are_damaged(victim):
    checkpoint, other = checkpoint_of(victim), World("other")
    victim.memory("Later.")
    Episode.objects.filter(pk=other.episode()["id"]).update(task="Forged")
    assert other.fault()
    assert verify(victim.project, checkpoint) == verifying.Report(victim.seq)


def test_a_long_log_is_checked_to_its_end_in_chunks(victim, monkeypatch):
    monkeypatch.setattr(verifying, "_EVENTS_AT_A_TIME", 4)
    last, steps = victim.episode(), []
    assert verify(victim.project, advance=steps.append).fault is None
    assert (sum(steps), max(steps)) == (last["seq"], 4)
    Episode.objects.filter(pk=last["id"]).update(task="Forged")
    assert victim.fault() == f"Event {last['seq']}: episode:{last['id']} was changed."
