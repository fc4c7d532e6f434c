"""Forms that report what was changed. The rules are in `inputs` and `review`."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from django import forms
from django.http import QueryDict
from django.utils import timezone

from memoryreview.lib.errors import Invalid, Refusal
from memoryreview.lib.text.cleaning import clean
from memoryreview.models import Content, Memory, Proposal
from memoryreview.models.content import WORDING
from memoryreview.models.fields import choices
from memoryreview.vocabulary import Kind
from memoryreview.web import clock
from memoryreview.web.labels import FIELDS


def _newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def listed(text: str) -> list[str]:
    """Names that were typed with commas or line breaks between them."""
    return [
        name.strip()
        for line in text.replace("，", ",").splitlines()
        for name in line.split(",")
        if name.strip()
    ]


class ProseField(forms.CharField):
    """Browsers send CRLF for every line break, which must not count as an edit or reach an agent."""

    def __init__(self, rows: int = 1, **options: Any) -> None:
        super().__init__(required=False, strip=False, widget=forms.Textarea({"rows": rows}), **options)

    def to_python(self, value: Any) -> str:
        return _newlines(clean(value or ""))

    def has_changed(self, initial: Any, data: Any) -> bool:
        return _newlines(initial or "") != self.to_python(data)


class MomentField(forms.DateTimeField):
    def __init__(self, **options: Any) -> None:
        widget = forms.DateTimeInput({"type": "datetime-local"}, format="%Y-%m-%dT%H:%M")
        super().__init__(required=False, widget=widget, **options)

    def prepare_value(self, value: Any) -> Any:
        return clock.local(value).replace(tzinfo=None) if isinstance(value, datetime) else value

    def has_changed(self, initial: datetime | None, data: Any) -> bool:
        """By what the field showed, which has no seconds and no offset."""
        return (self.widget.format_value(self.prepare_value(initial)) or "") != (data or "")


class PlainForm(forms.Form):
    use_required_attribute = False

    def checked(self) -> dict[str, Any]:
        faults = [(name, str(error)) for name, errors in self.errors.items() for error in errors]
        if faults:
            raise Invalid(faults[0][1], field=faults[0][0], others=faults[1:])
        return self.cleaned_data

    def mark(self, refusal: Refusal | None) -> None:
        """Shows each of a refusal's faults beside the field that it names."""
        for path, message in refusal.faults if refusal and self.is_bound else ():
            name = (path or "").removeprefix("edits.").partition(".")[0]
            if name in self.fields and name not in self.errors:
                self.add_error(name, message)


class EditForm(PlainForm):
    """Reports only the fields that differ from what the page had shown.

    It displays those on top of the current values. So after a conflict it holds this person's changes and the
    other's, and sending it again overwrites nothing else.
    """

    def __init__(
        self,
        current: Mapping[str, Any],
        shown: Mapping[str, Any],
        posted: QueryDict,
        *,
        prefix: str | None = None,
        more_fields: Mapping[str, forms.Field] | None = None,
    ) -> None:
        super().__init__({}, prefix=prefix)
        self.fields.update(more_fields or {})
        self.posted = posted
        self.data = {self.add_prefix(name): value for name, value in current.items()}
        self.changed: list[str] = []
        # For each field that someone else has changed too, its value now.
        self.contested: dict[str, Any] = {}
        for name, field in self.fields.items() if posted else ():
            key = self.add_prefix(name)
            value = field.widget.value_from_datadict(posted, self.files, key)
            if not field.widget.value_omitted_from_data(posted, self.files, key) and field.has_changed(
                shown.get(name), value
            ):
                self.fill(name, value)
                if current.get(name) != shown.get(name) and field.has_changed(current.get(name), value):
                    self.contested[name] = current.get(name)

    def fill(self, name: str, value: Any) -> None:
        self.data = {**self.data, self.add_prefix(name): value}
        self.changed += [name] * (name not in self.changed)
        self._errors = None

    def changes(self) -> dict[str, Any]:
        values = self.checked()
        return {name: values[name] for name in self.changed}


class WordingForm(EditForm):
    text = ProseField(5)
    applies_when = ProseField()
    not_when = ProseField()
    invalid_if = ProseField()
    kind = forms.ChoiceField(choices=choices(Kind), required=False)
    confidence = forms.FloatField(
        required=False, widget=forms.NumberInput({"min": 0, "max": 1, "step": "any"}), help_text="0 to 1"
    )
    expires_at = MomentField()
    review_by = MomentField()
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
        """Fills in a suggested fix."""
        for name in edits.keys() & set(WORDING):
            is_time = isinstance(self.fields[name], MomentField)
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
