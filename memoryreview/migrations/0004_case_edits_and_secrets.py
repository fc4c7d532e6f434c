import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models



from memoryreview.lib.encryption import decrypt
from memoryreview.lib.encryption import encrypt


def _rewrite_secrets(apps, rewrite):
    for destination in apps.get_model('memoryreview', 'Destination').objects.exclude(secret=''):
        destination.secret = rewrite(destination.secret) or ''
        destination.save(update_fields=['secret'])


def forwards(apps, schema_editor):
    _rewrite_secrets(apps, encrypt)
    # Nobody knows who holds an older link, so it must not pass for the operator's.
    apps.get_model('memoryreview', 'SignInLink').objects.update(issuer=models.F('user'))
    if schema_editor.connection.vendor == 'postgresql':
        # The indexes are made last, and cannot be while checks of these rows are pending.
        schema_editor.execute('SET CONSTRAINTS ALL IMMEDIATE')


def backwards(apps, schema_editor):
    _rewrite_secrets(apps, decrypt)


class Migration(migrations.Migration):

    dependencies = [
        ('memoryreview', '0003_vectors_and_indexes'),
    ]

    operations = [
        migrations.AddField(
            model_name='case',
            name='edits',
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.AddField(
            model_name='case',
            name='original',
            field=models.CharField(max_length=32, null=True),
        ),
        migrations.AddField(
            model_name='signinlink',
            name='issuer',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to=settings.AUTH_USER_MODEL),
        ),
        migrations.AlterField(
            model_name='destination',
            name='secret',
            field=models.TextField(default=''),
        ),
        migrations.AddIndex(
            model_name='case',
            index=models.Index(condition=models.Q(('original__isnull', False)), fields=['original'], name='case_original'),
        ),
        migrations.RunPython(forwards, backwards),
    ]
