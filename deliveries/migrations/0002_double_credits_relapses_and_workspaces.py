import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("deliveries", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="DoubleCredit",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("event_id", models.CharField(db_index=True)),
                (
                    "source",
                    models.CharField(
                        choices=[
                            (
                                "accepted",
                                "It was credited by hand, and our server accepted it too.",
                            ),
                            (
                                "unanswered",
                                "It was credited by hand, and our server may have processed it without answering.",
                            ),
                            (
                                "two_people",
                                "More than one person has marked it as credited by hand.",
                            ),
                            (
                                "resent",
                                "Our server accepted it twice, and has failed the test of skipping duplicates.",
                            ),
                            (
                                "test",
                                "It was resent as a duplicate test, and our server credited it again.",
                            ),
                        ]
                    ),
                ),
                ("found_at", models.DateTimeField()),
                ("settled_at", models.DateTimeField(null=True)),
                ("settlement", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="FindingsPage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.CharField()),
                ("number", models.IntegerField()),
                ("findings", models.JSONField()),
            ],
        ),
        migrations.CreateModel(
            name="Relapse",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField()),
                (
                    "recovered_at",
                    models.DateTimeField(help_text="From the outage before, if any.", null=True),
                ),
                (
                    "acknowledged_at",
                    models.DateTimeField(help_text="Of the incident, before this.", null=True),
                ),
                ("alerted_at", models.DateTimeField(null=True)),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="StagedItem",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("list_name", models.CharField()),
                ("key", models.CharField(help_text="Orders the list.")),
                ("event_id", models.CharField()),
                ("body", models.TextField(help_text="The whole item, as JSON.")),
            ],
        ),
        migrations.CreateModel(
            name="Workspace",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField()),
                (
                    "is_discarded",
                    models.BooleanField(default=False, help_text="Its items are being deleted."),
                ),
            ],
        ),
        migrations.RemoveConstraint(
            model_name="handledmark",
            name="mark_once",
        ),
        migrations.RemoveConstraint(
            model_name="incident",
            name="one_ongoing_incident",
        ),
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
            field=models.DateTimeField(help_text="When it was last seen unanswered.", null=True),
        ),
        migrations.AddField(
            model_name="incident",
            name="down_at",
            field=models.DateTimeField(help_text="When its latest outage was noticed.", null=True),
        ),
        migrations.AddField(
            model_name="incident",
            name="mended_at",
            field=models.DateTimeField(help_text="When that outage was seen to end.", null=True),
        ),
        migrations.AddField(
            model_name="incident",
            name="removed_at",
            field=models.DateTimeField(
                help_text="Its endpoint is no longer configured.", null=True
            ),
        ),
        migrations.AddField(
            model_name="reconciliation",
            name="submission",
            field=models.CharField(
                blank=True,
                default="",
                help_text="A digest of the form and its files, to know a repeat.",
            ),
        ),
        migrations.AlterField(
            model_name="endpoint",
            name="damage",
            field=models.JSONField(
                default=dict, help_text="Its undelivered events, as last counted."
            ),
        ),
        migrations.AlterField(
            model_name="notice",
            name="kind",
            field=models.CharField(
                choices=[
                    ("degraded", "Degraded"),
                    ("down", "Down"),
                    ("rung", "Rung"),
                    ("disable_soon", "Disable Soon"),
                    ("disabled", "Disabled"),
                    ("gone", "Gone"),
                    ("signature", "Signature"),
                    ("all_clear", "All Clear"),
                    ("endpoint_removed", "Endpoint Removed"),
                    ("expiring", "Expiring"),
                    ("double_credit", "Double Credit"),
                    ("replay_waiting", "Replay Requested"),
                    ("replay_paused", "Replay Paused"),
                    ("mirror_stale", "Mirror Stale"),
                    ("mirror_fresh", "Mirror Fresh"),
                    ("credential_lapsing", "Credential Lapsing"),
                    ("credential_lapsed", "Credential Lapsed"),
                    ("trail_broken", "Trail Broken"),
                    ("test", "Test"),
                ]
            ),
        ),
        migrations.AlterField(
            model_name="slice",
            name="unreached",
            field=models.IntegerField(
                default=0, help_text="Known, undelivered, and never arrived."
            ),
        ),
        migrations.AlterField(
            model_name="waitingevent",
            name="endpoint",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="undelivered",
                to="deliveries.endpoint",
            ),
        ),
        migrations.AddConstraint(
            model_name="handledmark",
            constraint=models.UniqueConstraint(
                fields=("event_id", "endpoint", "marked_by"), name="mark_once_each"
            ),
        ),
        migrations.AddConstraint(
            model_name="incident",
            constraint=models.UniqueConstraint(
                condition=models.Q(("recovered_at", None), ("removed_at", None)),
                fields=("endpoint",),
                name="one_ongoing_incident",
            ),
        ),
        migrations.AddField(
            model_name="doublecredit",
            name="endpoint",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="double_credits",
                to="deliveries.endpoint",
            ),
        ),
        migrations.AddField(
            model_name="doublecredit",
            name="mark",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="double_credits",
                to="deliveries.handledmark",
            ),
        ),
        migrations.AddField(
            model_name="doublecredit",
            name="settled_by",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="doublecredit",
            name="test",
            field=models.OneToOneField(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="deliveries.duplicatetest",
            ),
        ),
        migrations.AddField(
            model_name="findingspage",
            name="reconciliation",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="pages",
                to="deliveries.reconciliation",
            ),
        ),
        migrations.AddField(
            model_name="relapse",
            name="acknowledged_by",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="relapse",
            name="incident",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="relapses",
                to="deliveries.incident",
            ),
        ),
        migrations.AddField(
            model_name="stageditem",
            name="workspace",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="deliveries.workspace",
            ),
        ),
        migrations.AddField(
            model_name="findingspage",
            name="workspace",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="pages",
                to="deliveries.workspace",
            ),
        ),
        migrations.AddConstraint(
            model_name="doublecredit",
            constraint=models.UniqueConstraint(
                fields=("mark", "source"), name="double_credit_once"
            ),
        ),
        migrations.AddIndex(
            model_name="stageditem",
            index=models.Index(fields=["workspace", "list_name", "key", "id"], name="staged_order"),
        ),
        migrations.AddIndex(
            model_name="stageditem",
            index=models.Index(fields=["event_id"], name="staged_event"),
        ),
        migrations.AddConstraint(
            model_name="findingspage",
            constraint=models.UniqueConstraint(
                fields=("reconciliation", "kind", "number"), name="findings_page_once"
            ),
        ),
    ]
