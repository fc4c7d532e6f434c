"""What an operator watches: a log line for each request, and `/metrics` for Prometheus."""

import logging
import os
import time
from collections.abc import Iterator

from django.conf import settings
from django.core.exceptions import MiddlewareNotUsed
from django.db.models import Count, Min
from django.http import Http404, HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.crypto import constant_time_compare
from django.views.decorators.http import require_safe
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from memoryreview.models import DailyCount, Head, LiveTrial, Proposal, Recheck, Replay
from memoryreview.ops import jobs
from memoryreview.review import outcomes
from memoryreview.vocabulary import UNFINISHED, State, TrialState
from memoryreview.web.middleware import View

logger = logging.getLogger("memoryreview.requests")

_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")
_REQUESTS = Histogram(
    "memoryreview_request_seconds",
    "How long requests took.",
    ["method", "route", "status"],
    buckets=(0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30),
    registry=None,
)


def observe(get_response: View) -> View:
    """Time and log each request by route pattern. A raw URL can hold a subject or a sign-in link."""
    if not is_observed():
        raise MiddlewareNotUsed

    def middleware(request: HttpRequest) -> HttpResponse:
        start = time.perf_counter()
        response = get_response(request)
        note_request(
            request.method or "",
            f"/{request.resolver_match.route}" if request.resolver_match else "other",
            response.status_code,
            time.perf_counter() - start,
            getattr(getattr(request, "auth", None), "token_id", None),
        )
        return response

    return middleware


def is_observed() -> bool:
    return bool(settings.METRICS_TOKEN) or settings.LOG_LEVEL == "INFO"


def note_request(method: str, route: str, status: int, seconds: float, token_id: str | None) -> None:
    labels = {"method": method if method in _METHODS else "other", "route": route, "status": status}
    _REQUESTS.labels(**labels).observe(seconds)
    logger.info("request", extra={"fields": labels | {"ms": round(seconds * 1000, 1), "token": token_id}})


@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    """Serve Prometheus metrics. They cover every project, so they need the operator's own token."""
    if not settings.METRICS_TOKEN:
        raise Http404
    if not constant_time_compare(
        request.headers.get("Authorization", ""), f"Bearer {settings.METRICS_TOKEN}"
    ):
        detail = "Send MEMORYREVIEW_METRICS_TOKEN as a bearer token.\n"
        return HttpResponse(detail, "text/plain", 401, headers={"WWW-Authenticate": "Bearer"})
    registry = CollectorRegistry()
    registry.register(_Database())
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    else:
        registry.register(_REQUESTS)
    return HttpResponse(generate_latest(registry), CONTENT_TYPE_LATEST)


class _Database(Collector):
    def collect(self) -> Iterator[Metric]:
        now, health = timezone.now(), jobs.health()
        waiting = Proposal.objects.filter(state=State.PENDING).order_by().values_list("project__name")
        replaying = Replay.objects.filter(state__in=UNFINISHED).order_by().values_list("project__name")
        ages = {name: (now - at).total_seconds() for name, at in waiting.annotate(Min("created_at"))}
        on_trial = LiveTrial.objects.filter(state=TrialState.RUNNING).order_by().values_list("project__name")
        flagged = Recheck.objects.filter(open=True).order_by().values_list("project__name")
        events = dict(Head.objects.values_list("project__name", "seq"))
        for name, meaning, values in (
            ("events", "The length of the audit log.", events),
            ("proposals_waiting", "Proposals in the queue.", dict(waiting.annotate(Count("pk")))),
            ("oldest_proposal_seconds", "How long the oldest proposal has waited.", ages),
            ("replays_unfinished", "Replays that wait or run.", dict(replaying.annotate(Count("pk")))),
            ("trials_running", "Live trials that are running.", dict(on_trial.annotate(Count("pk")))),
            ("rechecks_open", "Reasons to look at a memory again.", dict(flagged.annotate(Count("pk")))),
        ):
            gauge = GaugeMetricFamily(f"memoryreview_{name}", meaning, labels=["project"])
            for project in events:
                gauge.add_metric([project], values.get(project, 0))
            yield gauge
        yield from _outcome_gauges()
        yield GaugeMetricFamily("memoryreview_worker_up", "Whether a worker takes tasks.", health.running)
        yield GaugeMetricFamily("memoryreview_tasks_waiting", "Background tasks that wait.", health.waiting)
        yield GaugeMetricFamily(
            "memoryreview_tasks_failed", "Background tasks that failed in the last day.", health.failed
        )


def _outcome_gauges() -> Iterator[Metric]:
    days = DailyCount.objects.filter(outcomes.in_week(outcomes.today()))
    by_family = outcomes.totals_by(days, "family__project__name", "family__name")
    for name, meaning in (
        ("episodes", "Episodes"),
        ("successes", "Successful episodes"),
        ("failures", "Failed episodes"),
        ("with_receipt", "Episodes with a receipt"),
        ("success_rate", "The share of known outcomes that were successes"),
    ):
        gauge = GaugeMetricFamily(
            f"memoryreview_week_{name}", f"{meaning} in the last seven days.", labels=["project", "family"]
        )
        for labels, counts in by_family.items():
            if (value := getattr(counts, name)) is not None:
                gauge.add_metric(labels, value)
        yield gauge
