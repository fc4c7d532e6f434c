"""Loads the model-labelled samples as check contexts. README.md describes their format."""

import os
import re
import tomllib
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import django
from django.apps import apps

if not apps.ready:
    # `Content` lives among the models. Leave the real home and database alone.
    _home = TemporaryDirectory()
    os.environ["MEMORYREVIEW_HOME"] = _home.name
    os.environ["MEMORYREVIEW_DATABASE_URL"] = ""
    os.environ["DJANGO_SETTINGS_MODULE"] = "memoryreview.settings"
    django.setup()

from memoryreview.evidence.checks.base import CheckContext, Neighbour, SourceEpisode, Target
from memoryreview.lib.text.conversation import Turn
from memoryreview.models.content import WORDING, Citation, Content
from memoryreview.vocabulary import CHECK_NAMES, Kind, Op, Outcome, Stance

HERE = Path(__file__).parent
NOW = datetime(2026, 3, 2, 12, tzinfo=UTC)
LANGUAGES = ("en", "zh")

Table = dict[str, Any]

_MACRO = re.compile(r"<<(?:((?:(?!<<|>>).)+)\*(\d+))?>>", re.DOTALL)
_TURN = re.compile(r"(user|assistant|system|thinking|call|tool)(?: ([\w.-]+))?: ?(.*)", re.DOTALL)
_UNREAD = [{"unread": True, "outcome": "success", "task": task} for task in ("alpha", "bravo", "charlie")]


@dataclass(frozen=True)
class Sample:
    check: str
    label: str
    fault: bool
    lang: str
    states_sources: bool
    context: CheckContext


def checks_in(folder: str) -> list[str]:
    return [name for name in CHECK_NAMES if (HERE / folder / f"{name}.toml").exists()]


def load(folder: str, check: str) -> list[Sample]:
    tables = tomllib.loads((HERE / folder / f"{check}.toml").read_text(encoding="utf-8"))
    if unknown := set(tables) - {"fault", "sound"}:
        raise ValueError(f"{check}.toml has unknown tables: {sorted(unknown)}")
    return [
        _sample(check, group, number, table)
        for group, listed in tables.items()
        for number, table in enumerate(listed, 1)
    ]


def make_context(**table: Any) -> CheckContext:
    """Build a `CheckContext` from one sample's keys. The tests use this too."""
    rest = _expand(table)
    rest.setdefault("family", "support")
    kind = rest.get("kind", Kind.LESSON)
    sources = tuple(_source(n, each, rest) for n, each in enumerate(rest.pop("sources", _UNREAD), 1))
    targets = tuple(_target(n, each, kind) for n, each in enumerate(rest.pop("targets", ()), 1))
    for group in ("served", "pending", "turned_down"):
        rest[group] = tuple(_neighbour(group, n, each, kind) for n, each in enumerate(rest.get(group, ()), 1))
    rest["op"] = Op(rest.get("op") or (Op.ADD, Op.UPDATE, Op.MERGE)[min(len(targets), 2)])
    content = _take_content(rest, kind, tuple(Citation(s.id, s.stance, s.quote) for s in sources))
    return CheckContext(content=content, now=NOW, sources=sources, targets=targets, **rest)


def _sample(check: str, group: str, number: int, table: Table) -> Sample:
    label = f"{check} {group} {number}"
    lang = table.get("lang") or ("zh" if re.search("[一-鿿]", str(table)) else "en")
    try:
        if lang not in LANGUAGES:
            raise ValueError(f"unknown language {lang}")
        made = make_context(**{key: value for key, value in table.items() if key not in ("lang", "note")})
    except (TypeError, ValueError) as error:
        raise ValueError(f"{label}: {error}") from error
    return Sample(check, label, group == "fault", lang, "sources" in table, made)


def _expand(value: Any) -> Any:
    if isinstance(value, str):
        return _MACRO.sub(lambda match: (match[1] or "") * int(match[2] or 0), value)
    if isinstance(value, dict):
        return {key: _expand(item) for key, item in value.items()}
    return [_expand(item) for item in value] if isinstance(value, list) else value


def _table(value: str | Table) -> Table:
    return {"text": value} if isinstance(value, str) else dict(value)


def _take_content(table: Table, kind: str, sources: tuple[Citation, ...] = ()) -> Content:
    wording = {name: table.pop(name) for name in WORDING if name in table}
    times = {name: _time(wording[name]) for name in ("expires_at", "review_by") if name in wording}
    return Content(**{**wording, **times, "kind": Kind(wording.get("kind", kind))}, sources=sources)


def _time(value: float | str | date) -> datetime:
    if isinstance(value, int | float):
        return NOW + timedelta(days=value)
    moment = datetime.fromisoformat(value) if isinstance(value, str) else value
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time())
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _source(number: int, value: str | Table, sample: Table) -> SourceEpisode:
    table: Table = {"turns": [f"user: {value}"]} if isinstance(value, str) else dict(value)
    turns = tuple(map(_turn, table.pop("turns", ())))
    task = next((turn.text for turn in turns if turn.speaker == "user"), "")
    return SourceEpisode(
        turns=turns,
        subject=table.pop("subject", sample.get("subject")) or None,
        stance=Stance(table.pop("stance", Stance.SUPPORTS)),
        outcome=Outcome(table.pop("outcome", Outcome.UNKNOWN)),
        served=tuple(table.pop("served", ())),
        **{"id": f"ep_{number}", "family": sample["family"], "task": task, **table},
    )


def _turn(line: str) -> Turn:
    if not (match := _TURN.fullmatch(line)):
        raise ValueError(f"this turn names no speaker: {line[:40]}")
    speaker, tool, text = match.groups("")
    if speaker == "thinking":
        return Turn("assistant", text, "thinking")
    if speaker == "call":
        return Turn("assistant", text, "call", tool)
    return Turn("tool", text, "result", tool) if speaker == "tool" else Turn(speaker, text)


def _target(number: int, value: str | Table, kind: str) -> Target:
    table = _table(value)
    content = _take_content(table, kind)
    earlier = [_take_content(_table(each), content.kind) for each in table.pop("earlier", ())]
    return Target(f"mem_{number}", len(earlier) + 1, content, tuple(enumerate(earlier, 1)), **table)


def _neighbour(group: str, number: int, value: str | Table, kind: str) -> Neighbour:
    table = _table(value)
    content = _take_content(table, kind)
    if group == "served":
        return Neighbour(content, memory=(f"mem_served_{number}", 1), **table)
    if group == "turned_down" and table.setdefault("fate", "rejected") != "rejected":
        return Neighbour(content, memory=(f"mem_gone_{number}", 1), **table)
    return Neighbour(content, proposal=f"prop_{group}_{number}", **table)
