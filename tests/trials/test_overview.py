"""The overview, the pages of trials, falls in success, and the same figures in notices and metrics."""

import re
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from memoryreview.models import Destination, LiveTrial, Recheck
from memoryreview.ops.notices import notice
from memoryreview.review import falls
from tests.trials.conftest import TEXT
from tests.world import visible_text

NO_RECEIPT = {"receipt": None}


def outcomes(live, successes, total, **fields):
    """Record that many episodes, with the successes spread evenly."""
    wins = {number * total // successes for number in range(successes)}
    return live.record([(NO_RECEIPT, "success" if n in wins else "failure") for n in range(total)], **fields)


def text_of(world, path, role="viewer"):
    response = world.browser(role).get(f"/p/default/{path}")
    assert response.status_code == 200
    return " ".join(visible_text(response).split())


def test_signing_in_lands_on_an_overview_that_says_what_is_missing(live, world):
    assert world.browser("viewer").get("/").url == "/p/default/overview"
    assert "No episode has come in yet." in text_of(world, "overview")
    world.episode(outcome="unknown")
    page = text_of(world, "families/refunds/overview")
    assert "Most episodes have no outcome." in page and "Most episodes have no receipt" in page


def test_the_overview_the_digest_and_the_metrics_agree_after_late_feedback(live, world, settings):
    outcomes(live, 2, 10, occurred_at=timezone.now() - timedelta(days=8))
    first, *_ = outcomes(live, 7, 10)
    world.agent.post(f"/episodes/{first}/feedback", {"outcome": "failure"})
    assert "60% +40 points on the week before" in text_of(world, "overview")
    digest = notice.build_notice(
        Destination(project=world.project, period="daily"), {"overdue": []}, timezone.now()
    )
    assert notice.overview_lines(digest)[0] == "Last 7 days: 10 episodes, 60% success (20% the week before)."
    settings.METRICS_TOKEN = "secret"
    metrics = Client().get("/metrics", headers={"Authorization": "Bearer secret"}).text
    assert 'memoryreview_week_success_rate{family="refunds",project="default"} 0.6' in metrics


@pytest.mark.parametrize(("successes", "flagged"), [(10, True), (36, False)])
def test_a_fall_raises_one_recheck_of_the_change_that_it_follows(live, world, successes, flagged):
    outcomes(live, 21, 50)
    world.memory("Greet by name.")
    outcomes(live, 21, 50)
    suspect = world.memory(TEXT)
    outcomes(live, successes, 100)
    for _ in range(2):
        falls.sweep()
        world.episode()
    assert list(Recheck.objects.values_list("memory", flat=True)) == [suspect["id"]] * flagged
    for path in ("overview", "rechecks", f"memories/{suspect['id']}") * flagged:
        assert "43% of the 102 episodes before it to 10% of the 100 after" in text_of(world, path)


def test_a_harmful_trial_makes_a_notice_that_holds_no_text(live, world):
    destination = Destination(project=world.project, topics=["failed"], cursor=world.seq, overdue_days=3)
    trial = live.run(live.start(), "failure", "success")
    sent = notice.build_notice(
        destination, notice.find_updates(destination, timezone.now()).by_topic, timezone.now()
    )
    assert notice.headline(sent) == "1 trial stopped for harm" and TEXT not in str(sent)
    assert sent["data"]["harmful_trials"]["trials"][0]["url"].endswith(f"/trials/{trial['id']}")


def test_the_start_page_estimates_from_traffic_and_refuses_a_stale_form(live, world):
    proposal = world.propose(TEXT)
    path = f"proposals/{proposal['id']}/trial"
    assert "No episode of the last two weeks has a receipt" in text_of(world, path, "reviewer")
    live.record(
        (each, outcome) for each, outcome in zip(live.recalls(50), ["success", "failure"] * 25, strict=True)
    )
    assert "20 points 200 units 4 days" in text_of(world, path, "reviewer")
    assert "over the limit of 30 days" in text_of(world, path + "?percent=10", "reviewer")
    world.revise(proposal, text="Other words.")
    assert world.browser("reviewer").post(f"/p/default/{path}", {"seen": 1}).status_code == 409
    assert not LiveTrial.objects.exists()


def test_the_why_page_shows_the_text_that_was_on_trial(live, world):
    live.start(proposal := world.propose(TEXT))
    served, control = live.record([(live.one(served=each), "success") for each in (True, False)])
    world.revise(proposal, text="Other words.")
    page = text_of(world, f"episodes/{served}/why")
    assert "It was served this text, on trial" in page and TEXT in page and "served no memory" not in page
    assert "control arm" in text_of(world, f"episodes/{control}/why")


def test_the_chart_pools_quiet_days_and_marks_a_change(live, world):
    for days_ago, successes, total in ((9, 1, 4), (8, 4, 6), (3, 2, 10), (2, 3, 10), (0, 9, 10)):
        outcomes(live, successes, total, occurred_at=timezone.now() - timedelta(days=days_ago))
    world.memory(TEXT, sources=[world.episode(outcome="unknown")["id"]])
    page = world.browser("viewer").get("/p/default/overview").text
    assert re.findall(r": (\d+% of \d+)", page) == ["50% of 10", "20% of 10", "30% of 10", "90% of 10"]
    assert f"“{TEXT}” changed" in page
