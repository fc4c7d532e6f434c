"""The forms that edit a proposal, a memory or a case."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

from django import forms
from django.http import QueryDict
from django.utils import timezone

from memoryreview.lib.errors import Invalid
from memoryreview.lib.text.cleaning import parse_json
from memoryreview.models import Content, Memory, Proposal
from memoryreview.models.content import WORDING
from memoryreview.models.fields import choices
from memoryreview.vocabulary import Kind
from memoryreview.web.forms.base import EditForm, LocalDateTimeField, ProseField, split_names
from memoryreview.web.labels import FIELDS


class WordingForm(EditForm):
    text = ProseField(5)
    applies_when = ProseField()
    not_when = ProseField()
    invalid_if = ProseField()
    kind = forms.ChoiceField(choices=choices(Kind), required=False)
    confidence = forms.FloatField(
        required=False, widget=forms.NumberInput({"min": 0, "max": 1, "step": "any"}), help_text="0 to 1"
    )
    expires_at = LocalDateTimeField()
    review_by = LocalDateTimeField()
    path = forms.CharField(required=False, empty_value=None)

    def __init__(
        self, row: Proposal | Memory, posted: QueryDict, *, seen: int = 0, prefix: str | None = None
    ) -> None:
        """`seen` is the number of the revision or version that the page had shown."""
        self.content: Content = row.current.content
        shown = self.content
        if seen not in (0, row.current.number):
            history = row.revisions if isinstance(row, Proposal) else row.versions
            shown = next((each.content for each in history.filter(number=seen)), shown)
        super().__init__(self.content.wording(), shown.wording(), posted, prefix=prefix)
        for name, field in self.fields.items():
            field.label = FIELDS[name]
        for name in ("expires_at", "review_by"):
            self.fields[name].help_text = timezone.get_current_timezone_name()
        self.unquoted = posted.getlist("unquoted")
        self.kept_sources = _cited(self.content)
        if "sources_shown" in posted:
            dropped = set(_cited(shown)) - set(ticked := posted.getlist("source"))
            adopted = [pk for pk in ticked if pk not in _cited(shown)]
            self.kept_sources = [
                pk for pk in dict.fromkeys([*self.kept_sources, *adopted]) if pk not in dropped
            ]

    def suggest(self, name: str, value: str) -> None:
        if self.add_prefix(name) not in self.posted and name not in self.changed:
            self.fill(name, value)

    def apply(self, edits: Mapping[str, Any]) -> None:
        """Fill in a suggested fix."""
        for name in edits.keys() & set(WORDING):
            is_time = isinstance(self.fields[name], LocalDateTimeField)
            self.fill(name, datetime.fromisoformat(edits[name]) if is_time else edits[name])
        if "sources" in edits:
            quoted = {source.episode_id for source in self.content.sources if source.quote}
            self.kept_sources = [source["episode"] for source in edits["sources"]]
            self.unquoted = [
                each["episode"]
                for each in edits["sources"]
                if each["episode"] in quoted and not each.get("quote")
            ]

    def edits(self) -> dict[str, Any]:
        added = [name.strip() for name in self.posted.get("add_sources", "").splitlines() if name.strip()]
        sources = [
            {"episode": pk, "quote": ""} if pk in self.unquoted else pk for pk in (*self.kept_sources, *added)
        ]
        return self.changes() | ({"sources": sources} if sources != _cited(self.content) else {})

    @property
    def touched(self) -> bool:
        """Whether anything was typed that a redirect would lose."""
        typed = any(self.posted.get(name) for name in ("add_sources", "reason", "share"))
        return bool(self.changed or self.unquoted or typed or self.kept_sources != _cited(self.content))

    def shared_sources(self) -> list[str]:
        return self.posted.getlist("share")


def _cited(content: Content) -> list[str]:
    return [citation.episode_id for citation in content.sources]


class CaseForm(EditForm):
    task = ProseField(2, label="Task")
    expected = ProseField(
        label="Expected answer", help_text="Leave it empty for a judge or the runner to score."
    )
    tags = forms.CharField(label="Tags", required=False, help_text="Separated by commas.")
    subject = forms.CharField(
        label="Subject", required=False, help_text="The end user whom it is about, if any."
    )
    guard = forms.BooleanField(label="Guard: a case that new memory should leave as it is", required=False)

    def changed_fields(self, *, json_expected: bool = False) -> dict[str, Any]:
        changes = self.changes()
        changes |= {name: changes[name].strip() or None for name in changes.keys() & {"expected", "subject"}}
        if json_expected and changes.get("expected"):
            with suppress(Invalid):
                changes["expected"] = parse_json(changes["expected"])
        return changes | ({"tags": split_names(changes["tags"])} if "tags" in changes else {})
