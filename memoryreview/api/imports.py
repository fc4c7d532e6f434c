from typing import Annotated, Any, Literal

from ninja import Router, Status
from pydantic import Base64Bytes, BaseModel, Field

from memoryreview.api import auth
from memoryreview.api.auth import Request
from memoryreview.ingest import uploads
from memoryreview.ingest.formats import FORMATS
from memoryreview.ingest.text_files import known_encoding
from memoryreview.lib import limits
from memoryreview.lib.errors import Invalid
from memoryreview.models import Upload
from memoryreview.schemas.base import Input
from memoryreview.schemas.episodes import TaskFamily
from memoryreview.schemas.fields import Name, Text, at_most
from memoryreview.vocabulary import Progress

router = Router(tags=["Imports"])


class ImportFile(Input):
    name: Text
    content: Base64Bytes = Field(description="In base64. A folder goes as a zip.")


class ImportIn(Input):
    """Files in any format that `memoryreview import` reads, with its options."""

    files: Annotated[list[ImportFile], at_most(limits.BATCH_ITEMS, "files")]
    family: TaskFamily | None = None
    format: Name | None = None
    subject: Name | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    whole: bool = Field(False, description="A memory store's copy has every entry, so retire what it lacks.")
    encoding: Name | None = None
    dry_run: bool = False


class ImportOut(BaseModel):
    id: str
    state: Progress
    episodes: int = 0
    proposals: int = 0
    cases: int = 0
    skipped: int = 0
    withdrawn: int = 0
    errors: list[str] = []
    left_out: dict[str, int] = {}
    notes: list[str] = []


def _serialize(upload: Upload) -> dict[str, Any]:
    return (upload.report or {}) | {"id": upload.pk, "state": upload.state}


@router.post("/imports", response={202: ImportOut}, auth=auth.proposers)
def start_import(request: Request, body: ImportIn) -> Status[Any]:
    """Import files in the background. If any record is invalid, nothing is imported."""
    if body.format and body.format not in FORMATS:
        raise Invalid(f"There is no such format. Choose from: {', '.join(FORMATS)}.", field="format")
    files = [(file.name, file.content) for file in body.files]
    options = body.model_dump(exclude={"files", "dry_run"}, exclude_none=True)
    if body.encoding:
        options["encoding"] = known_encoding(body.encoding)
    return Status(
        202, _serialize(uploads.receive(files, options, actor=request.auth, confirmed=not body.dry_run))
    )


@router.get("/imports/{id}", response=ImportOut, auth=auth.proposers)
def get_import(request: Request, id: str) -> dict[str, Any]:
    """Get the state of this token's import and, once it has ended, what it added."""
    return _serialize(uploads.get_upload(id, actor=request.auth))
