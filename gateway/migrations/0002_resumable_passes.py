import datetime

from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def date_what_is_known(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    feeds = apps.get_model("gateway", "Feed").objects
    feeds.update(stored_at=models.F("fresh_at"))
    feeds.filter(is_failing=True).update(failing_since=models.F("error_at"))


class Migration(migrations.Migration):
    dependencies = [
        ("gateway", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="feed",
            name="catch_up",
            field=models.JSONField(help_text="The round that a pass left unfinished.", null=True),
        ),
        migrations.AddField(
            model_name="feed",
            name="clock_skew",
            field=models.DurationField(
                default=datetime.timedelta,
                help_text="How far the gateway's clock was ahead, in its last reply.",
            ),
        ),
        migrations.AddField(
            model_name="feed",
            name="confirmed_at",
            field=models.DateTimeField(help_text="As this database's account.", null=True),
        ),
        migrations.AddField(
            model_name="feed",
            name="failing_since",
            field=models.DateTimeField(help_text="No pass has finished since.", null=True),
        ),
        migrations.AddField(
            model_name="feed",
            name="failures",
            field=models.IntegerField(default=0, help_text="Passes in a row that got nowhere."),
        ),
        migrations.AddField(
            model_name="feed",
            name="is_walk_asked",
            field=models.BooleanField(default=False, help_text="By `waybill sync --full`."),
        ),
        migrations.AddField(
            model_name="feed",
            name="is_walk_owed",
            field=models.BooleanField(default=False, help_text="Rate-limited, so it goes first."),
        ),
        migrations.AddField(
            model_name="feed",
            name="rest",
            field=models.DurationField(
                default=datetime.timedelta, help_text="The delay chosen for `next_pass_at`."
            ),
        ),
        migrations.AddField(
            model_name="feed",
            name="stored_at",
            field=models.DateTimeField(help_text="When a page was last stored.", null=True),
        ),
        migrations.AddField(
            model_name="feed",
            name="walk_empty_pages",
            field=models.IntegerField(default=0, help_text="In a row."),
        ),
        migrations.RunPython(date_what_is_known, migrations.RunPython.noop),
    ]
