import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import memoryreview.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("memoryreview", "0009_bounded_lookups"),
    ]

    operations = [
        migrations.CreateModel(
            name="SecondOpinion",
            fields=[
                (
                    "revision",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="second_opinion",
                        serialize=False,
                        to="memoryreview.revision",
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("done", "Done"),
                            ("error", "Error"),
                            ("stopped", "Stopped"),
                        ],
                        default="queued",
                        max_length=12,
                    ),
                ),
                ("asked_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("due_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("attempts", models.PositiveSmallIntegerField(default=0)),
                ("error", models.TextField(null=True)),
                ("model", models.TextField(null=True)),
                ("questions", models.PositiveSmallIntegerField(default=0)),
                ("dropped", models.PositiveSmallIntegerField(default=0)),
                ("shortened", models.BooleanField(default=False)),
                ("concerns", memoryreview.models.fields.JSONText(null=True)),
            ],
        ),
        migrations.AddIndex(
            model_name="proposal",
            index=models.Index(fields=["family", "subject", "state", "seq"], name="proposal_newest"),
        ),
        migrations.AddField(
            model_name="secondopinion",
            name="family",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="memoryreview.family",
            ),
        ),
        migrations.AddIndex(
            model_name="secondopinion",
            index=models.Index(fields=["family", "asked_at"], name="opinion_of_family"),
        ),
        migrations.AddIndex(
            model_name="secondopinion",
            index=models.Index(
                condition=models.Q(("state", "queued")), fields=["due_at"], name="opinion_queued"
            ),
        ),
    ]
