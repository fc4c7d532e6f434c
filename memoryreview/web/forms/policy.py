"""The form for a family's policy. Its labels, hints and bounds come from the `Policy` schema."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from django import forms
from django.http import QueryDict

from memoryreview.evidence.checks.registry import CHECKS
from memoryreview.learning.strategies import STRATEGIES
from memoryreview.lib.text.cleaning import parse_json
from memoryreview.schemas.families import Policy, PolicyPatch
from memoryreview.web.forms.base import EditForm, ProseField
from memoryreview.web.labels import GRADERS, MODES, SCHEDULES

_SCHEMAS = Policy.model_json_schema()["properties"]
_CHOICES: dict[str, Iterable[tuple[str, str]]] = {
    "runner": [("", "None: do not replay"), ("model", "The server's model"), ("external", "Your own agent")],
    "grader": GRADERS.items(),
    "strategy": [(name, strategy.title) for name, strategy in STRATEGIES.items()],
    "mode": MODES,
    "schedule": SCHEDULES,
    "trigger": [
        ("manual", "Only by hand"),
        ("hours", "After a number of hours"),
        ("episodes", "After a number of episodes"),
        ("tokens", "After a number of tokens"),
        ("session_end", "When a session ends"),
        ("strategy", "At the strategy's own pace"),
    ],
}
_SEVERITIES = [
    ("", "Default"),
    ("off", "Off"),
    ("info", "Only note it"),
    ("warn", "Warn"),
    ("block", "Block"),
]
_TEXTAREA_ROWS = {"description": 1, "instructions": 2, "rubric": 2}

# Each string is one row of fields. The main rows are always shown, and each group is folded away.
_MAIN_ROWS = ["description", "runner grader budget_tokens", "require_replay second_reviewer"]
_GROUPS = {
    "Approval": ["require_reason", "max_pending"],
    "Live trials": ["settle_minutes", "auto_trial"],
    "Automatic approval": ["approve_passed", "approve_better", "accept_quoted", "sample_rate"],
    "Replay": [
        "step_cases",
        "runner_version tolerance",
        "instructions",
        "rubric",
        "max_cases max_guards repeats",
        "concurrency daily_tokens watch_days",
        "share_sources",
    ],
    "Consolidation": [
        "strategy mode schedule",
        "trigger trigger_after queue_limit",
        "batch_episodes context_tokens holdout",
    ],
    "Raw episodes": ["serve_episodes", "serve_digest"],
    "Rechecks and retention": ["review_days unused_days contradictions", "keep_days"],
    "Checks": ["second_opinions", " ".join(f"check-{name}" for name in CHECKS)],
}

Rows = list[list[forms.BoundField]]


@dataclass(frozen=True)
class Group:
    title: str
    rows: Rows
    # How many of its saved values differ from the default.
    customized: int
    # Whether a field has an error, or conflicts with someone else's change.
    needs_attention: bool


class PolicyForm(EditForm):
    def __init__(self, policy: Policy, posted: QueryDict) -> None:
        shown = Policy.read(parse_json(posted.get("shown", ""))) if "shown" in posted else policy
        fields = {name: _field(name) for name in Policy.model_fields if name != "checks"}
        for name, check in CHECKS.items():
            fields[f"check-{name}"] = forms.ChoiceField(
                label=check.title, choices=_SEVERITIES, required=False
            )
        self.saved = _values(policy)
        super().__init__(self.saved, _values(shown), posted, more_fields=fields)

    def main_rows(self) -> Rows:
        return self._rows(_MAIN_ROWS)

    def groups(self) -> list[Group]:
        defaults, groups = _values(Policy.read({})), []
        for title, layout in _GROUPS.items():
            names = " ".join(layout).split()
            customized = sum(self.saved.get(name) != defaults.get(name) for name in names)
            needs_attention = any(name in self.errors or name in self.contested for name in names)
            groups.append(Group(title, self._rows(layout), customized, needs_attention))
        return groups

    def _rows(self, layout: list[str]) -> Rows:
        return [[self[name] for name in row.split()] for row in layout]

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


def _field(name: str) -> forms.Field:
    """Build the form field for one field of `Policy`."""
    schema, model_field = _SCHEMAS[name], Policy.model_fields[name]
    options = {"label": schema["title"], "help_text": schema["description"].replace("`", "")}
    if name in _TEXTAREA_ROWS:
        return ProseField(_TEXTAREA_ROWS[name], **options)
    # An optional field's schema is "any of: its own type, null".
    schema = schema.get("anyOf", [schema])[0]
    if schema["type"] == "boolean":
        return forms.BooleanField(required=False, **options)
    options["required"] = model_field.default is not None
    if "enum" in schema:
        return forms.ChoiceField(choices=list(_CHOICES[name]), **options)
    if schema["type"] == "string":
        return forms.CharField(**options)
    number_field = forms.IntegerField if schema["type"] == "integer" else forms.FloatField
    return number_field(min_value=schema.get("minimum"), max_value=schema.get("maximum"), **options)
