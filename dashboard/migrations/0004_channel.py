import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("dashboard", "0003_held_form"),
    ]

    operations = [
        migrations.RemoveConstraint(model_name="alert", name="alert_once"),
        migrations.RemoveIndex(model_name="alert", name="alert_unsent"),
        # ALERT_URLS may not be set here, so a worker turns each position into a channel.
        migrations.RenameField(model_name="alert", old_name="channel", new_name="position"),
        migrations.CreateModel(
            name="Channel",
            fields=[
                (
                    "key",
                    models.CharField(
                        help_text="A digest of its address.", primary_key=True, serialize=False
                    ),
                ),
                ("service", models.CharField()),
                (
                    "is_listed",
                    models.BooleanField(default=False, help_text="In the workers' ALERT_URLS."),
                ),
                ("lease_until", models.DateTimeField(null=True)),
                (
                    "fingerprint",
                    models.CharField(blank=True, help_text="A digest of the URL that was tried."),
                ),
                ("tried_at", models.DateTimeField(null=True)),
                (
                    "reason",
                    models.CharField(blank=True, help_text="Why it failed. Empty if it did not."),
                ),
                ("status", models.IntegerField(null=True)),
            ],
        ),
        migrations.AddField(
            model_name="alert",
            name="action",
            field=models.CharField(
                blank=True, choices=[("open", "Open"), ("update", "Update"), ("resolve", "Resolve")]
            ),
        ),
        migrations.AddField(
            model_name="alert",
            name="dropped",
            field=models.CharField(
                blank=True,
                choices=[
                    (
                        "refused",
                        "The channel would not take this alert, though it took later ones.",
                    ),
                    ("outdated", "It was over before the channel took this alert."),
                    ("nothing_open", "Waybill knows of no incident to close on this channel."),
                ],
            ),
        ),
        migrations.AddField(
            model_name="alert",
            name="incident_key",
            field=models.CharField(blank=True),
        ),
        migrations.AddField(
            model_name="alert",
            name="is_resolved",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="alert",
            name="overtaken",
            field=models.IntegerField(
                default=0, help_text="Later alerts that went while it failed."
            ),
        ),
        migrations.AddField(
            model_name="alert",
            name="resolves",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="alert",
            name="store",
            field=models.JSONField(
                default=dict, help_text="The ids by which Apprise finds it again."
            ),
        ),
        migrations.AddField(
            model_name="alert",
            name="title",
            field=models.TextField(blank=True),
        ),
        migrations.AlterField(
            model_name="alert",
            name="next_try_at",
            field=models.DateTimeField(),
        ),
        migrations.AlterField(
            model_name="alert",
            name="position",
            field=models.IntegerField(
                help_text="Its place in ALERT_URLS, if 1.0.0 queued it and it has no channel.",
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="alert",
            name="channel",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="alerts",
                to="dashboard.channel",
            ),
        ),
        migrations.AddIndex(
            model_name="alert",
            index=models.Index(
                condition=models.Q(("sent_at", None)), fields=["channel", "id"], name="alert_unsent"
            ),
        ),
        migrations.AddConstraint(
            model_name="alert",
            constraint=models.UniqueConstraint(
                fields=("notice", "channel", "resolves"), name="alert_once"
            ),
        ),
    ]
