import pytest
from pydantic import ValidationError

from memoryreview.lib.errors import Invalid
from memoryreview.schemas.accounts import MemberIn
from memoryreview.schemas.episodes import EpisodeIn
from memoryreview.schemas.families import FamilyName
from memoryreview.schemas.fields import parse_time
from memoryreview.schemas.proposals import MemoryEdits


@pytest.mark.parametrize(
    "name", ["", " \t", "\u200b", ".", " .. ", "a/b", "x" * 201, 7], ids=lambda n: ascii(n)[:9]
)
def test_a_bad_family_name_is_refused(name):
    with pytest.raises(Invalid, match=r"^name: "):
        FamilyName.read({"name": name})


def test_a_name_is_measured_after_nfc_and_trimming():
    assert FamilyName.read({"name": " " + "e\u0301" * 200}).name == "é" * 200


@pytest.mark.parametrize(
    "name", ["two words", "a:b", "x" * 151, "ﬃ" * 51, "ﷺ"], ids=lambda name: ascii(name)[:9]
)
def test_a_user_name_is_judged_as_it_will_be_stored(name):
    with pytest.raises(Invalid, match=r"^name: "):
        MemberIn.read({"name": name, "role": "viewer"})


@pytest.mark.parametrize(
    "time", ["2026-02-11t03:00:00z", "2026-02-11 03:00:00", "2026-02-11T11:00:00.000000000 08:00"]
)
def test_times_are_read_as_utc(time):
    assert parse_time(time).isoformat() == "2026-02-11T03:00:00+00:00"


@pytest.mark.parametrize("time", ["", "2026-02-30T00:00:00Z", "0001-01-01T00:00:00+08:00", 1770778800, []])
def test_what_is_not_a_time_is_refused(time):
    with pytest.raises(Invalid, match="RFC 3339"):
        MemoryEdits.read({"expires_at": time})


def test_null_clears_only_the_fields_that_a_memory_can_do_without():
    cleared = MemoryEdits.read(dict.fromkeys(MemoryEdits.model_fields)).wording()
    assert cleared == dict.fromkeys(["not_when", "invalid_if", "expires_at", "review_by", "path"])


def test_several_faults_are_told_at_once():
    with pytest.raises(Invalid, match=r"^family: .* score: .* colour: There is no such field\.$"):
        EpisodeIn.read({"task": "A", "score": "high", "colour": "red"})


@pytest.mark.parametrize("fields", [{"messages": [1] * 1000}, dict.fromkeys(map(str, range(1000)), 1)])
def test_a_flood_of_faults_is_not_collected(fields):
    with pytest.raises(ValidationError) as raised:
        EpisodeIn.model_validate({"family": "refunds"} | fields)
    assert raised.value.error_count() <= 5
