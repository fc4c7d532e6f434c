from django.db import migrations, models

from memoryreview.lib.text.minhash import sketch


def rebuild_sketches(apps, schema_editor):
    Proposal, Sketch, Version = (
        apps.get_model("memoryreview", name) for name in ("Proposal", "Sketch", "Version")
    )
    old = Sketch.objects.filter(state="")
    proposals = Proposal.objects.filter(pk__in=old.values("proposal"))
    for pk, state, seq, *words in proposals.values_list(
        "pk", "state", "seq", "family", "subject", "current__text"
    ).iterator():
        Sketch.objects.bulk_create(
            Sketch(value=value, state=state, seq=seq, proposal_id=pk) for value in sketch(*words)
        )
    versions = Version.objects.filter(pk__in=old.values("version"))
    for pk, seq, *words in versions.values_list(
        "pk", "seq", "memory__family", "memory__subject", "text"
    ).iterator():
        Sketch.objects.bulk_create(
            Sketch(value=value, state="withdrawn", seq=seq, version_id=pk) for value in sketch(*words)
        )
    old.delete()


class Migration(migrations.Migration):
    dependencies = [("memoryreview", "0008_connecting")]

    operations = [
        migrations.AlterField("sketch", "value", models.BigIntegerField()),
        migrations.AddField(
            "sketch", "state", models.CharField(default="", max_length=12), preserve_default=False
        ),
        migrations.AddField("sketch", "seq", models.BigIntegerField(default=0), preserve_default=False),
        migrations.AddIndex("sketch", models.Index(fields=["value", "state", "seq"], name="sketch_newest")),
        migrations.RemoveIndex("proposal", "proposal_task"),
        migrations.AddIndex(
            "proposal",
            models.Index(fields=["family", "task_digest", "state", "subject", "seq"], name="proposal_task"),
        ),
        migrations.AddIndex(
            "proposal",
            models.Index(fields=["project", "state", "group", "own_risk"], name="proposal_riskiest"),
        ),
        migrations.AddIndex(
            "proposal",
            models.Index(fields=["state"], condition=models.Q(checked_seq=-1), name="proposal_unchecked"),
        ),
        migrations.RunPython(rebuild_sketches, migrations.RunPython.noop),
    ]
