"""The form for a family's policy."""

import json
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect, render

from memoryreview.core.access import ADMINS
from memoryreview.core.families import change_policy, get_family, with_policy_seq
from memoryreview.evidence.checks.registry import CHECKS
from memoryreview.evidence.replay.case_selection import family_problem
from memoryreview.learning.scheduling import FORCE_WARNING
from memoryreview.learning.strategies import STRATEGIES
from memoryreview.lib.errors import Conflict, Invalid, TooLarge
from memoryreview.lib.text.cleaning import parse_json
from memoryreview.models import Family
from memoryreview.schemas.families import Policy, PolicyPatch
from memoryreview.web.forms import EditForm, ProseField
from memoryreview.web.labels import GRADERS, MODES, SCHEDULES
from memoryreview.web.pages import Request, link, page, whole_number

RUNNERS = [("", "None: do not replay"), ("model", "The server's model"), ("external", "Your own agent")]
SEVERITIES = [
    ("", "As usual"),
    ("off", "Off"),
    ("info", "Only note it"),
    ("warn", "Warn"),
    ("block", "Block"),
]
TRIGGERS = [
    ("manual", "Only by hand"),
    ("hours", "After so many hours"),
    ("episodes", "After so many episodes"),
    ("tokens", "After so many tokens"),
    ("session_end", "At a session's end"),
    ("strategy", "At the strategy's own pace"),
]


def _number(label: str, hint: str = "", *, least: int = 1, most: int | None = None) -> forms.IntegerField:
    return forms.IntegerField(label=label, help_text=hint, min_value=least, max_value=most)


def _switch(label: str, hint: str = "") -> forms.BooleanField:
    return forms.BooleanField(label=label, help_text=hint, required=False)


class PolicyForm(EditForm):
    description = ProseField(label="What kind of task this is")
    budget_tokens = _number(
        "Budget in tokens", "What your agents send as budget_tokens. Previews and replays assume it."
    )
    review_days = _number("Days between reviews", "How far ahead reaffirming puts the next one.", most=3650)

    require_replay = _switch("Require a passing replay", "A pass, or a tie with fewer tokens.")
    second_reviewer = _switch("Require a second reviewer", "Whoever wrote a revision cannot approve it.")
    require_reason = _switch("Require a reason for each approval")
    max_pending = forms.IntegerField(
        label="Most proposals that one token may have waiting",
        min_value=1,
        required=False,
        help_text="Empty for no cap.",
    )

    approve_passed = _switch(
        "Approve what passed its replay",
        "Only with guards, no broken case and no warning. The log names the policy.",
    )
    accept_quoted = _switch(
        "Accept a subject's own words as tentative",
        "A fact or preference that quotes the user, with no warning.",
    )
    sample_rate = forms.FloatField(
        label="Share that comes back for a recheck",
        min_value=0.001,
        max_value=1,
        help_text="0.1 is one in ten.",
    )

    runner = forms.ChoiceField(label="Runner", choices=RUNNERS, required=False)
    runner_version = forms.CharField(
        label="Your agent's version",
        required=False,
        help_text="Change it so that old answers are not reused.",
    )
    instructions = ProseField(2, label="The model's instructions", help_text="The memory comes after them.")
    grader = forms.ChoiceField(label="Grader", choices=list(GRADERS.items()))
    tolerance = forms.FloatField(label="Tolerance for numbers", min_value=0)
    rubric = ProseField(2, label="The judge's rubric", help_text="Also for any case with no expected answer.")
    max_cases = _number("Most cases", most=1000)
    max_guards = _number("Most guards", least=0, most=1000)
    repeats = _number("Repeats of each case", "More for a noisy agent.", most=20)
    concurrency = _number("Model calls at once", most=32)
    daily_tokens = _number("Model tokens a day", "Replays pause at this cap.", least=0)
    share_sources = _switch(
        "Show one subject's source episodes on another subject's case",
        "Only inside replays. Without it, the raw episodes can be a weaker rival than they should be.",
    )

    watch_days = _number(
        "Days between re-runs", "Replays the memory against its baselines. 0 is never.", least=0
    )

    unused_days = _number(
        "Recheck a memory unused for this many days", "Judged by receipts. 0 is never.", least=0
    )
    contradictions = _number("Recheck after this many contradictions", "In episodes. 0 is never.", least=0)
    keep_days = _number(
        "Prune episodes after this many days",
        "For good, but never one on hold, or cited by a memory or a waiting proposal. 0 keeps them all.",
        least=0,
    )

    serve_episodes = _switch(
        "Let agents ask for similar successful episodes",
        "Nobody reviews them. A subject's episode goes only to that subject.",
    )
    serve_digest = _switch(
        "Let agents ask for a digest of a subject's recent conversations",
        "The time and the user's opening words.",
    )

    strategy = forms.ChoiceField(
        label="Strategy", choices=[(name, each.title) for name, each in STRATEGIES.items()]
    )
    mode = forms.ChoiceField(label="Mode", choices=MODES)
    schedule = forms.ChoiceField(label="Schedule", choices=SCHEDULES)
    trigger = forms.ChoiceField(label="Start a run", choices=TRIGGERS)
    trigger_after = forms.IntegerField(
        label="So many",
        min_value=1,
        required=False,
        help_text="Empty for 24 hours, 20 episodes or 30,000 tokens.",
    )
    batch_episodes = _number("Episodes in one call", most=200)
    context_tokens = _number("Tokens in one call", "Longer episodes are shortened.", least=500)
    holdout = forms.FloatField(label="Share held back for cases", min_value=0, max_value=0.9)
    queue_limit = _number("Wait while so many proposals do")

    # Each section is a list of rows.
    layout = {
        "General": ["description", "budget_tokens review_days"],
        "Approval": ["require_replay", "second_reviewer", "require_reason", "max_pending"],
        "Unattended": ["approve_passed", "accept_quoted", "sample_rate"],
        "Replay": [
            *("runner runner_version", "instructions", "grader tolerance", "rubric"),
            *("max_cases max_guards repeats", "concurrency daily_tokens watch_days", "share_sources"),
        ],
        "Consolidation": [
            "strategy mode schedule",
            "trigger trigger_after queue_limit",
            "batch_episodes context_tokens holdout",
        ],
        "Raw episodes": ["serve_episodes", "serve_digest"],
        "Forgetting": ["unused_days contradictions", "keep_days"],
        "Checks": [" ".join(f"check-{name}" for name in CHECKS)],
    }

    def __init__(self, policy: Policy, posted: QueryDict) -> None:
        shown = Policy.read(parse_json(posted.get("shown", ""))) if "shown" in posted else policy
        checks = {
            f"check-{name}": forms.ChoiceField(label=check.title, choices=SEVERITIES, required=False)
            for name, check in CHECKS.items()
        }
        super().__init__(_values(policy), _values(shown), posted, more_fields=checks)

    def sections(self) -> list[tuple[str, list[list[forms.BoundField]]]]:
        return [
            (title, [[self[n] for n in row.split()] for row in rows]) for title, rows in self.layout.items()
        ]

    def patch(self) -> PolicyPatch:
        changes = {name: None if value == "" else value for name, value in self.changes().items()}
        patch = {name: value for name, value in changes.items() if name in Policy.model_fields}
        if patch.keys() != changes.keys():
            patch["checks"] = {
                name: value for name in CHECKS if (value := self.cleaned_data[f"check-{name}"])
            }
        return PolicyPatch.read(patch)


def _values(policy: Policy) -> dict[str, Any]:
    return policy.model_dump() | {f"check-{name}": severity for name, severity in policy.checks.items()}


@page(write=ADMINS)
def policy_page(request: Request, name: str) -> HttpResponse:
    family, refusal = get_family(name, actor=request.actor), None
    if request.method == "POST":
        seen = whole_number(request.POST["seen"]) if "seen" in request.POST else None
        try:
            change_policy(
                family.name, PolicyForm(family.policy, request.POST).patch(), actor=request.actor, seen=seen
            )
        except (Conflict, Invalid, TooLarge) as error:
            refusal = error
        else:
            messages.success(request, "The policy is saved.")
            return redirect(link(request.actor, "policy", family.name))
    now = with_policy_seq(Family.objects.all()).get(pk=family.pk)
    form = PolicyForm(now.policy, request.POST)
    form.mark(refusal)
    context = {
        "family": family,
        "form": form,
        "refusal": refusal,
        "seen": now.policy_seq,
        "shown": json.dumps(now.settings),
        "why_not": family_problem(family),
        "force_warning": family.policy.mode == "force" and FORCE_WARNING,
    }
    return render(request, "family/policy.html", context, status=refusal.status if refusal else 200)
