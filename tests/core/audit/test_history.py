from datetime import datetime, timedelta

from django.utils import timezone


def test_the_past_is_read_by_sequence_number_or_by_time(world):
    first = world.memory("One.")
    second = world.edit(first, text="Two.")
    retired = world.act(second, "retire")
    just_before = (datetime.fromisoformat(second["created_at"]) - timedelta(microseconds=1)).isoformat()
    for as_of, served in [
        (0, []),
        (first["seq"] - 1, []),
        (first["seq"], ["One."]),
        (just_before, ["One."]),
        (second["created_at"], ["Two."]),
        (str(second["seq"]), ["Two."]),
        (retired["seq"], []),
        (10**17, []),
    ]:
        assert world.served(by=world.viewer, as_of=as_of) == served, as_of
        listed = world.viewer.get("/memories", as_of=as_of, status="active")["items"]
        assert [memory["text"] for memory in listed] == served, as_of
    assert world.served() == []


def test_expiry_is_judged_at_the_time_asked_for_and_uncovers_no_older_version(world, monkeypatch):
    memory = world.edit(world.memory("Old."), text="New.", expires_at="2999-02-10T19:00:00-08:00")
    assert world.served(by=world.viewer, as_of="2999-02-11T10:59:59+08:00") == ["New."]
    assert world.served(by=world.viewer, as_of="2999-02-11T11:00:00+08:00") == []
    assert world.served() == ["New."]
    monkeypatch.setattr(timezone, "now", lambda: datetime.fromisoformat("2999-02-11T03:00:00Z"))
    assert world.served() == world.agent.ids("/memories") == []
    assert world.served(by=world.viewer, as_of=memory["seq"]) == ["New."]


def test_time_never_runs_backwards_along_the_log(world, monkeypatch):
    first, earlier = world.episode(), timezone.now() - timedelta(hours=1)
    monkeypatch.setattr(timezone, "now", lambda: earlier)
    assert world.episode()["created_at"] == first["created_at"]
