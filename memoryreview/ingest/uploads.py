"""Imports uploaded files in the background. In the browser, one job previews them and a second saves them."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import asdict, replace
from datetime import timedelta
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone
from django_q.tasks import async_task

from memoryreview.client.memory_folder import is_index
from memoryreview.core.access import PROPOSERS, Actor
from memoryreview.core.accounts.projects import actor_for
from memoryreview.core.accounts.tokens import actor_of
from memoryreview.ingest import import_records
from memoryreview.ingest.archives import UnpackBudget
from memoryreview.ingest.formats import FORMATS
from memoryreview.ingest.formats.stores import claude_memory
from memoryreview.ingest.reader import FileReader
from memoryreview.ingest.records import Record, Store
from memoryreview.ingest.source import Options
from memoryreview.ingest.staging import Stage
from memoryreview.lib.errors import Conflict, Invalid, NotFound, Refusal, TooMany
from memoryreview.lib.text.cleaning import clean, digest, squash
from memoryreview.models import Project, Upload, UploadedFile
from memoryreview.models.fields import new_id
from memoryreview.schemas.episodes import EpisodeIn
from memoryreview.schemas.proposals import ProposalIn
from memoryreview.schemas.replays import CaseIn
from memoryreview.vocabulary import UNFINISHED, Progress

RETENTION = timedelta(hours=24)
_STALLED_AFTER = timedelta(seconds=90)
_MAX_ATTEMPTS = 5
_MAX_SAMPLES = 8
_MAX_WAITING = 5


class _Cancelled(Exception):
    """Raised when the upload was discarded, erased or restarted while its job ran."""


def unpack_budget() -> UnpackBudget:
    return UnpackBudget(megabytes=200, files=5000)


def receive(
    files: Sequence[tuple[str, bytes]], options: dict[str, Any], *, actor: Actor, confirmed: bool = False
) -> Upload:
    """Store the files and queue their job, which only previews them unless they are `confirmed`."""
    actor.require(PROPOSERS)
    if options.get("family"):
        actor.require_family(options["family"])
    if not files:
        raise Invalid("Choose at least one file.")
    if actor.token_id and _own(actor).filter(state__in=UNFINISHED).count() >= _MAX_WAITING:
        raise TooMany(f"This token has {_MAX_WAITING} uploads waiting. Let one finish first.")
    now = timezone.now()
    fields = {"options": options, "confirmed": confirmed, "created_at": now, "touched_at": now}
    with transaction.atomic():
        upload = Upload.objects.create(pk=new_id("up"), project=actor.project, **_owner(actor), **fields)
        UploadedFile.objects.bulk_create(
            UploadedFile(upload=upload, name=clean(name), content=data) for name, data in files
        )
        _enqueue(upload.pk)
    return upload


def get_upload(upload_id: str, *, actor: Actor) -> Upload:
    actor.require(PROPOSERS)
    upload = _own(actor).filter(pk=upload_id).first()
    if upload is None:
        raise NotFound("There is no such upload. One is kept for a day, and an erasure can delete it.")
    return upload


def _owner(actor: Actor) -> dict[str, Any]:
    return {"token_id": actor.token_id} if actor.token_id else {"user_id": actor.user_id or 0}


def _own(actor: Actor) -> QuerySet[Upload]:
    return Upload.objects.filter(project=actor.project, **_owner(actor))


def _actor_of(upload: Upload) -> Actor:
    if upload.token:
        return actor_of(upload.token)
    assert upload.user
    return actor_for(upload.user, upload.project.name)


def find_containing(
    project: Project, subject: str | None, texts: Iterable[str | None], *, include_unread: bool
) -> set[str]:
    """Return the ids of uploads with a record about this subject, or with one of these texts.

    With `include_unread`, also return uploads whose contents are not fully known.
    """
    wanted = _digests(subject, texts)
    found = set()
    for upload in Upload.objects.filter(project=project):
        holds = (upload.report or {}).get("holds")
        is_read = holds is not None and not upload.report["errors"]
        is_read &= upload.confirmed or upload.state == Progress.DONE
        if not wanted.isdisjoint(holds or ()) or (include_unread and not is_read):
            found.add(upload.pk)
    return found


def _digests(subject: str | None, texts: Iterable[str | None]) -> set[str]:
    about = [["subject", subject]] if subject else []
    return {digest(each)[:12] for each in (*about, *map(squash, filter(None, texts)))}


def start(upload: Upload, options: dict[str, Any], *, confirmed: bool) -> None:
    """Queue the upload's job. It saves only if a preview with the same options had no errors."""
    previewed = upload.state == Progress.DONE and upload.options == options
    if upload.confirmed and upload.state != Progress.ERROR:
        raise Conflict("This upload has been imported already.")
    reset = {"state": Progress.QUEUED, "progress": 0, "attempts": 0, "touched_at": timezone.now()}
    Upload.objects.filter(pk=upload.pk).update(
        options=options, confirmed=confirmed and previewed, turn=F("turn") + 1, **reset
    )
    _enqueue(upload.pk)


def _enqueue(upload_id: str) -> None:
    # Thousands of proposals can take longer than the cluster allows a task.
    async_task("memoryreview.tasks.take_upload", upload_id, timeout=3600)


def sweep() -> None:
    now = timezone.now()
    Upload.objects.filter(touched_at__lt=now - RETENTION).delete()
    stalled = Upload.objects.filter(state__in=UNFINISHED, touched_at__lt=now - _STALLED_AFTER)
    report = {"errors": ["The job was interrupted several times. Use memoryreview import for these files."]}
    stalled.filter(attempts__gte=_MAX_ATTEMPTS).update(state=Progress.ERROR, report=report)
    for pk in stalled.values_list("pk", flat=True):
        stalled.filter(pk=pk).update(state=Progress.QUEUED, turn=F("turn") + 1, touched_at=now)
        _enqueue(pk)


def run_queued(upload_id: str) -> None:
    """Run a queued upload's job. This is safe to repeat, because an import skips what is already saved."""
    queued = Upload.objects.filter(pk=upload_id, state=Progress.QUEUED)
    upload = queued.select_related("project", "user").first()
    # Run one upload at a time, to leave the other workers free. Each job queues the next when it ends.
    busy = Upload.objects.filter(
        state=Progress.RUNNING, touched_at__gt=timezone.now() - _STALLED_AFTER
    ).exists()
    if (
        upload
        and not busy
        and queued.filter(turn=upload.turn).update(state=Progress.RUNNING, attempts=F("attempts") + 1)
    ):
        with suppress(_Cancelled):
            _Job(upload).run()
        for following in Upload.objects.filter(state=Progress.QUEUED).order_by("touched_at")[:1]:
            _enqueue(following.pk)


class _Job:
    def __init__(self, upload: Upload) -> None:
        self.upload = upload
        self.row: QuerySet[Upload] = Upload.objects.filter(pk=upload.pk, turn=upload.turn)
        self.samples: list[dict[str, Any]] = []
        self.families: Counter[str] = Counter()
        self.holds: set[str] = set()
        self.reported_at = self.saved = 0.0

    def run(self) -> None:
        with closing(Stage()) as stage, TemporaryDirectory() as scratch:
            options = dict(self.upload.options)
            chosen_format = FORMATS.get(options.pop("format", ""))
            reader = FileReader(Options(**options), Path(scratch), chosen_format, unpack_budget())
            summary = self._import(reader, stage)
        report = asdict(summary) | {"read": reader.files_read[:50], "passed_over": reader.files_ignored[:50]}
        report |= {
            "samples": self.samples,
            "families": self.families.most_common(20),
            "holds": sorted(self.holds),
        }
        self.row.update(state=Progress.ERROR if summary.errors else Progress.DONE, report=report, progress=1)
        # A token cannot run its upload again.
        if self.upload.token or (self.upload.confirmed and not summary.errors):
            self.upload.files.all().delete()

    def _import(self, reader: FileReader, stage: Stage) -> import_records.Summary:
        summary = import_records.Summary()
        try:
            actor = replace(_actor_of(self.upload), raise_if_cancelled=self._raise_if_cancelled)
            actor.require(PROPOSERS)
            checked = import_records.check(self._records(reader), stage, actor=actor)
            if checked.errors or not self.upload.confirmed:
                return checked
            summary.left_out, summary.notes = checked.left_out, checked.notes
            import_records.commit(
                stage, summary, actor=actor, advance=lambda done: self._advance(done / max(stage.size, 1))
            )
        except Refusal as refusal:
            summary.errors.append(str(refusal))
        return summary

    def _records(self, reader: FileReader) -> Iterator[Record]:
        for record in reader.records_of(self._write_files(reader.scratch)):
            self._add_to_report(record)
            self._advance(0)
            yield record

    def _write_files(self, scratch: Path) -> list[tuple[Path, str]]:
        """Write the files to disk, and return their paths and names.

        The files of a memory folder are put back into one folder, because they are a single store.
        """
        files = [(_safe_name(file.name), file.content) for file in self.upload.files.order_by("pk")]
        pages = [name for name, _ in files if claude_memory.may_be_in_folder(name)]
        if sum(map(is_index, pages)) > 1 or (any(map(is_index, pages)) and len(set(pages)) < len(pages)):
            raise Invalid("These files come from several memory folders. Upload one at a time, or zip each.")
        folder = scratch / "memory" if any(map(is_index, pages)) else None
        separate = []
        for number, (name, content) in enumerate(files):
            path = (folder if folder and name in pages else scratch / str(number)) / name
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(content)
            separate += [(path, name)] if path.parent != folder else []
        return separate + ([(folder, "memory")] if folder else [])

    def _add_to_report(self, record: Record) -> None:
        body = record.body
        if isinstance(body, Store):
            shown = [("memory", entry.text, entry.applies_when) for entry in body.entries]
        elif isinstance(body, ProposalIn):
            shown = [("proposal", body.text or "", body.applies_when)]
        elif isinstance(body, EpisodeIn):
            shown = [("episode", body.stated_task, f"{len(body.messages)} messages, {body.outcome}")]
        elif isinstance(body, CaseIn):
            shown = [("case", body.stated_task, body.expected and f"expected: {body.expected}")]
        else:
            return
        self.families[body.family] += len(shown)
        for about in body.entries if isinstance(body, Store) else [body]:
            self.holds |= _digests(about.subject, ())
        self.holds |= _digests(None, (text for _, text, _ in shown))
        for kind, text, detail in shown[: _MAX_SAMPLES - len(self.samples)]:
            self.samples.append(
                {"kind": kind, "text": text[:300], "detail": (detail or "")[:120], "family": body.family}
            )

    def _advance(self, share: float) -> None:
        self.saved += share
        if time.monotonic() - self.reported_at > 0.5:
            self.reported_at = time.monotonic()
            if not self.row.update(progress=min(self.saved, 1), touched_at=timezone.now()):
                raise _Cancelled

    def _raise_if_cancelled(self) -> None:
        """Stop if the upload is gone.

        This runs under the project's lock, so nothing is saved after an erasure.
        """
        if not self.row.exists():
            raise _Cancelled


def _safe_name(name: str) -> str:
    last = PurePosixPath(name.replace("\\", "/")).name.strip(".")
    return last.encode()[-255:].decode(errors="ignore") or "file"
