from django.contrib.auth.models import AbstractUser
from django.db import models

from memoryreview.models.fields import JSONText, choices
from memoryreview.models.sealed import Sealed
from memoryreview.vocabulary import PERSON_ROLES, Role


class User(AbstractUser):
    """A person. The audit log refers to users by name, so an account is never renamed or deleted.

    `is_superuser` is set on the first admin, who is an admin of every project.
    """


class Membership(models.Model):
    project = models.ForeignKey("memoryreview.Project", models.CASCADE, related_name="memberships")
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=10, choices=choices(PERSON_ROLES))

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "user"], name="one_membership")]


class Token(Sealed):
    """An API token. Only a digest of its secret is stored."""

    mutable = ("revoked_at",)

    id = models.CharField(primary_key=True, max_length=32)
    name = models.CharField(max_length=200)
    digest = models.CharField(max_length=64, unique=True)
    role = models.CharField(max_length=10, choices=choices(Role))
    user = models.ForeignKey(User, models.PROTECT, null=True, related_name="tokens")
    # Names rather than rows, as a family may not exist yet. Empty means every family.
    families = JSONText(default=list)
    revoked_at = models.DateTimeField(null=True)

    class Meta(Sealed.Meta):
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="token_name")]


class SignInLink(models.Model):
    """A single-use link, deleted when used. A link with no user creates the first admin."""

    digest = models.CharField(max_length=64, unique=True)
    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="links")
    # The admin who created it. NULL for the operator.
    issuer = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")
    expires_at = models.DateTimeField()
