from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("deliveries", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="command",
            name="is_unchecked",
            field=models.BooleanField(
                db_default=False,
                default=False,
                help_text="In doubt only until the mirror has caught up.",
            ),
        ),
        migrations.AddField(
            model_name="command",
            name="unwatched_until",
            field=models.DateTimeField(
                db_index=True,
                help_text="A restore may have hidden a try made before this.",
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="command",
            name="watched_at",
            field=models.DateTimeField(help_text="When it was last seen to be waiting.", null=True),
        ),
    ]
