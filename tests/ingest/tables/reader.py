"""Reads files as the import command does, with no database."""

from collections import Counter

from memoryreview.ingest.formats import FORMATS
from memoryreview.ingest.reader import FileReader
from memoryreview.ingest.records import LeftOut, Store
from memoryreview.ingest.source import Options
from memoryreview.lib.errors import Refusal


class Result:
    def __init__(self, path, format=None, family="desk", **options):
        reader = FileReader(Options(family, **options), path.parent, FORMATS.get(format))
        self.bodies, self.errors, self.left_out = [], [], Counter()
        for record in reader.records(path, path.name):
            if isinstance(record.body, Refusal):
                self.errors.append(f"{record.place}: {record.body}")
            elif isinstance(record.body, LeftOut):
                self.left_out[record.body.what] += record.body.count
            else:
                self.bodies.append(record.body)
        self.titles = [title for _, title in reader.files_read]

    @property
    def sound(self):
        assert self.errors == []
        return self.bodies

    @property
    def error(self):
        (error,) = self.errors
        return error

    @property
    def stores(self):
        return [body for body in self.bodies if isinstance(body, Store)]

    @property
    def entries(self):
        assert self.errors == []
        return [entry for store in self.stores for entry in store.entries]

    def said(self, *fields):
        return [tuple(getattr(entry, name) for name in fields) for entry in self.entries]


def read(path, content, format=None, **options):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return Result(path, format, **options)
