from memoryreview.models import Episode
from memoryreview.models.prepared import prepared
from tests.world import queries


def episodes(subject, keys):
    rows = Episode.objects.filter(subject=subject, key__in=keys, archived=False, task__startswith="100%")
    return rows.order_by("seq").values_list("key", "occurred_at", "metadata", "held")


def test_it_answers_as_the_queryset_does_watched_or_not(world):
    for key, subject in zip("abc?", [None, "kim", "kim", "lee"], strict=True):
        world.episode(key=key, subject=subject, task="100% sure", metadata={"n": 1})
    run = prepared(episodes)
    for arguments in [
        (None, ("a", "b")),
        ("kim", ("a", "b")),
        ("kim", ("c", "b", "c")),
        ("lee", ("?", "%s")),
    ]:
        wanted, watched = list(episodes(*arguments)), []
        assert len(queries(lambda: watched.extend(run(*arguments)))) == 1  # noqa: B023
        assert run(*arguments) == watched == wanted != []
