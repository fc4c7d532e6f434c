"""Reads a file as an import does, short of the database."""

import json
from collections import Counter
from dataclasses import dataclass, field

from memoryreview.ingest.formats import FORMATS
from memoryreview.ingest.reader import FileReader
from memoryreview.ingest.records import LeftOut
from memoryreview.ingest.source import Options
from memoryreview.lib.errors import Refusal
from memoryreview.lib.text.conversation import turns

NAMES = {each.title: name for name, each in FORMATS.items()}
UUID = "0b9f6c1e-4a52-4d7b-9c3e-5f1a2b3c4d5e"


@dataclass
class Result:
    format: str | None = None
    episodes: list = field(default_factory=list)
    left_out: Counter = field(default_factory=Counter)
    errors: list = field(default_factory=list)

    @property
    def episode(self):
        assert not self.errors
        (only,) = self.episodes
        return only


def read_file(path, named=None, **options):
    reader = FileReader(Options(**{"family": "support"} | options), path.parent, FORMATS.get(named))
    result = Result()
    for record in reader.records(path, path.name):
        if isinstance(record.body, Refusal):
            result.errors.append(f"{record.place}: {record.body}")
        elif isinstance(record.body, LeftOut):
            result.left_out[record.body.what] += record.body.count
        else:
            result.episodes.append(record.body)
    result.format = NAMES[reader.files_read[0][1].partition(", in ")[0]] if reader.files_read else None
    return result


def as_lines(values):
    return "".join(f"{json.dumps(value)}\n" for value in values)


def script(episode):
    """Who says what, a line a turn."""
    return [
        f"{turn.speaker if turn.kind == 'speech' else turn.kind} {turn.tool}".strip() + f": {turn.text}"
        for turn in turns(episode.messages)
    ]


def said(role, content, **more):
    return {"role": role, "content": content} | more
