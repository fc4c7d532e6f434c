from django.db import models


class Vector(models.Model):
    """An embedding, for hybrid recall. It can be made again, and is erased with its text."""

    # The id of a version, a revision or a case.
    owner = models.CharField(primary_key=True, max_length=32)
    project = models.ForeignKey("memoryreview.Project", models.CASCADE, related_name="+")
    embedder = models.CharField(max_length=16)
    # Little-endian 16-bit floats.
    numbers = models.BinaryField()
