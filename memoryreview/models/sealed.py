from typing import ClassVar

from django.db import models


class Sealed(models.Model):
    """A row whose hashes (its seal) are stored in the audit event at `seq`, so `verify` detects any change.

    Every column is covered unless it is named in `mutable`. NULLs are left out of a seal, so a column added
    later must be nullable or mutable, and a covered column can never be renamed.
    """

    # Columns that erasure sets to NULL. The event holds only a salted hash of them.
    private: ClassVar[tuple[str, ...]] = ()
    # Columns that change after the row is written, and are derived from later events.
    mutable: ClassVar[tuple[str, ...]] = ()
    # The mutable columns that are derived from private text, and so are erased with it.
    copies: ClassVar[tuple[str, ...]] = ()

    project = models.ForeignKey("memoryreview.Project", models.CASCADE, related_name="+", db_index=False)
    seq = models.BigIntegerField()
    created_at = models.DateTimeField()
    actor = models.CharField(max_length=220)
    salt = models.CharField(max_length=32, null=True)
    erased_seq = models.BigIntegerField(null=True)

    class Meta:
        abstract = True
        indexes = [models.Index(fields=["project", "seq"], name="%(class)s_seq")]

    @property
    def erased(self) -> bool:
        return self.erased_seq is not None
