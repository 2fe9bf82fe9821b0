import django.db.models.deletion
import django.db.models.functions.text
from django.conf import settings
from django.db import migrations, models

import deliveries.models.commands


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Delivery",
            fields=[
                ("id", models.CharField(primary_key=True, serialize=False)),
                ("event_id", models.CharField()),
                ("event_type", models.CharField(blank=True)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("delivered", "Delivered"),
                            ("failed", "Failed"),
                            ("canceled", "Canceled"),
                        ]
                    ),
                ),
                ("attempt", models.IntegerField(null=True)),
                ("resend", models.BooleanField()),
                ("created_at", models.DateTimeField()),
                ("last_attempt_at", models.DateTimeField(null=True)),
                ("next_retry_at", models.DateTimeField(null=True)),
                ("response_status", models.IntegerField(null=True)),
                ("response_body_excerpt", models.TextField(blank=True)),
                ("duration_ms", models.IntegerField(null=True)),
                ("error", models.CharField(blank=True)),
                (
                    "cause",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("redirect", "Redirect"),
                            ("timeout", "Timeout"),
                            ("tls", "TLS error"),
                            ("dns", "DNS error"),
                            ("connection", "No connection"),
                            ("signature", "Likely signature rejection"),
                            ("gone", "410 Gone"),
                            ("throttled", "429 Too Many Requests"),
                            ("uncounted", "A 2xx that doesn't count"),
                            ("client_error", "Other 4xx"),
                            ("server_error", "5xx"),
                            ("unknown", "No reason given"),
                        ],
                        help_text="Of the last attempt's failure.",
                    ),
                ),
                ("first_seen_at", models.DateTimeField()),
                ("canceled_after", models.DateTimeField(null=True)),
                ("canceled_before", models.DateTimeField(null=True)),
                (
                    "is_unlisted",
                    models.BooleanField(default=False, help_text="It vanished while pending."),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Endpoint",
            fields=[
                ("id", models.CharField(primary_key=True, serialize=False)),
                (
                    "gathered",
                    models.JSONField(
                        default=dict, help_text="The facts from which health is assessed."
                    ),
                ),
                (
                    "damage",
                    models.JSONField(
                        default=dict, help_text="What was waiting, and why, at the last look."
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Command",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(default=deliveries.models.commands.new_key, unique=True)),
                ("created_at", models.DateTimeField()),
                ("event_id", models.CharField(blank=True, db_index=True)),
                ("ticket", models.CharField(blank=True)),
                (
                    "submission",
                    models.UUIDField(help_text="The form's, so that two taps are one.", null=True),
                ),
                ("body", models.JSONField(null=True)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("sending", "Sending"),
                            ("parked", "Waiting for a step-up"),
                            ("unknown", "Outcome unknown"),
                            ("accepted", "Accepted by the gateway"),
                            ("refused", "Refused by the gateway"),
                            ("expired", "Expired unsent"),
                            ("withdrawn", "Not sent"),
                        ],
                        db_index=True,
                        default="queued",
                    ),
                ),
                (
                    "in_doubt",
                    models.BooleanField(
                        default=False, help_text="The gateway may have carried it out."
                    ),
                ),
                ("tries", models.IntegerField(default=0)),
                (
                    "next_try_at",
                    models.DateTimeField(help_text="While it is being sent, the end of the lease."),
                ),
                ("lease", models.UUIDField(null=True)),
                ("first_sent_at", models.DateTimeField(null=True)),
                ("answered_at", models.DateTimeField(null=True)),
                ("request_id", models.CharField(blank=True)),
                ("new_delivery_id", models.CharField(blank=True)),
                ("error", models.JSONField(null=True)),
                (
                    "actor",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="commands",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "settled_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "delivery",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="commands",
                        to="deliveries.delivery",
                    ),
                ),
                (
                    "endpoint",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="commands",
                        to="deliveries.endpoint",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="DuplicateTest",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("balance_moved", models.BooleanField(null=True)),
                ("attested_at", models.DateTimeField(null=True)),
                (
                    "attested_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "command",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="test",
                        to="deliveries.command",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="delivery",
            name="endpoint",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="deliveries",
                to="deliveries.endpoint",
            ),
        ),
        migrations.CreateModel(
            name="FailedAttempt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.IntegerField()),
                ("at", models.DateTimeField()),
                (
                    "cause",
                    models.CharField(
                        choices=[
                            ("redirect", "Redirect"),
                            ("timeout", "Timeout"),
                            ("tls", "TLS error"),
                            ("dns", "DNS error"),
                            ("connection", "No connection"),
                            ("signature", "Likely signature rejection"),
                            ("gone", "410 Gone"),
                            ("throttled", "429 Too Many Requests"),
                            ("uncounted", "A 2xx that doesn't count"),
                            ("client_error", "Other 4xx"),
                            ("server_error", "5xx"),
                            ("unknown", "No reason given"),
                        ]
                    ),
                ),
                ("response_status", models.IntegerField(null=True)),
                ("response_body_excerpt", models.TextField(blank=True)),
                ("duration_ms", models.IntegerField(null=True)),
                ("error", models.CharField(blank=True)),
                (
                    "delivery",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="failures",
                        to="deliveries.delivery",
                    ),
                ),
                (
                    "endpoint",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="failures",
                        to="deliveries.endpoint",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="HandledMark",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("event_id", models.CharField()),
                ("reason", models.TextField(blank=True)),
                ("marked_at", models.DateTimeField()),
                ("in_inbox_at", models.DateTimeField(null=True)),
                (
                    "endpoint",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="marks",
                        to="deliveries.endpoint",
                    ),
                ),
                (
                    "in_inbox_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "marked_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Hour",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("start", models.DateTimeField()),
                ("events", models.BigIntegerField(default=0)),
                ("succeeded", models.BigIntegerField(default=0)),
                ("failed", models.BigIntegerField(default=0)),
                (
                    "timed",
                    models.BigIntegerField(
                        default=0, help_text="Attempts that came with a duration."
                    ),
                ),
                ("total_ms", models.BigIntegerField(default=0)),
                ("slowest_ms", models.IntegerField(default=0)),
                (
                    "endpoint",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="hours",
                        to="deliveries.endpoint",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Incident",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "worst_state",
                    models.CharField(
                        choices=[
                            ("unknown", "Unknown"),
                            ("gone", "Gone"),
                            ("disabled", "Disabled"),
                            ("down", "Down"),
                            ("degraded", "Degraded"),
                            ("healthy", "Healthy"),
                        ]
                    ),
                ),
                ("began_at", models.DateTimeField(help_text="The first failure that we know of.")),
                ("opened_at", models.DateTimeField()),
                ("acknowledged_at", models.DateTimeField(null=True)),
                ("recovered_at", models.DateTimeField(null=True)),
                ("closed_at", models.DateTimeField(null=True)),
                (
                    "acknowledged_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "endpoint",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="incidents",
                        to="deliveries.endpoint",
                    ),
                ),
            ],
            options={
                "ordering": ["-pk"],
            },
        ),
        migrations.CreateModel(
            name="Note",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("event_id", models.CharField(db_index=True)),
                ("text", models.TextField()),
                ("created_at", models.DateTimeField()),
                (
                    "author",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Notice",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(unique=True)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("degraded", "Degraded"),
                            ("down", "Down"),
                            ("rung", "Rung"),
                            ("disable_soon", "Disable Soon"),
                            ("disabled", "Disabled"),
                            ("gone", "Gone"),
                            ("signature", "Signature"),
                            ("all_clear", "All Clear"),
                            ("expiring", "Expiring"),
                            ("double_credit", "Double Credit"),
                            ("replay_waiting", "Replay Waiting"),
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
                ("at", models.DateTimeField()),
                ("data", models.JSONField(default=dict)),
                (
                    "endpoint",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="notices",
                        to="deliveries.endpoint",
                    ),
                ),
                (
                    "incident",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="notices",
                        to="deliveries.incident",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="QuotaUse",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("until", models.DateTimeField()),
                (
                    "endpoint",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="quota_uses",
                        to="deliveries.endpoint",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Reconciliation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("made_at", models.DateTimeField()),
                (
                    "overview",
                    models.JSONField(
                        help_text="The report's summary, which is all that a list needs."
                    ),
                ),
                (
                    "findings",
                    models.JSONField(help_text="The first gaps and mismatches of each kind."),
                ),
                (
                    "endpoint",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="reconciliations",
                        to="deliveries.endpoint",
                    ),
                ),
                (
                    "made_by",
                    models.ForeignKey(
                        help_text="No one, if it was made from the shell.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Reference",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("event_id", models.CharField()),
                ("text", models.CharField()),
            ],
            options={
                "indexes": [
                    models.Index(
                        django.db.models.functions.text.Lower("text"), name="reference_text"
                    )
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("event_id", "text"), name="reference_once")
                ],
            },
        ),
        migrations.CreateModel(
            name="Replay",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "scope",
                    models.JSONField(help_text="The windows asked for, each with its only_failed."),
                ),
                ("event_types", models.JSONField(default=list, help_text="Empty for all types.")),
                ("seal", models.CharField(help_text="The fingerprint at the time of asking.")),
                ("is_recovery", models.BooleanField()),
                ("reason", models.TextField()),
                ("requested_at", models.DateTimeField()),
                (
                    "submission",
                    models.UUIDField(
                        help_text="The form's, so that two taps are one.", unique=True
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("requested", "Waiting for a lead"),
                            ("running", "Running"),
                            ("paused", "Paused"),
                            ("finished", "Finished"),
                            ("stopped", "Stopped"),
                            ("rejected", "Rejected"),
                            ("withdrawn", "Withdrawn"),
                            ("expired", "Expired"),
                        ],
                        db_index=True,
                        default="requested",
                    ),
                ),
                (
                    "pause",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("step_up", "The step-up ran out."),
                            ("failing", "Over 10% of the last slice failed or never arrived."),
                            ("checks", "A check no longer passes."),
                            ("not_sent", "The gateway refused a slice, or it could not be sent."),
                            ("unknown", "We don't know whether the gateway took the last slice."),
                            (
                                "too_dense",
                                "A slice was full, and is too short to split. Ask the gateway.",
                            ),
                        ],
                    ),
                ),
                ("approved_at", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                ("end_reason", models.TextField(blank=True)),
                (
                    "approved_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "ended_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "endpoint",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="replays",
                        to="deliveries.endpoint",
                    ),
                ),
                (
                    "requested_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "sender",
                    models.ForeignKey(
                        help_text="Whose step-up sends the slices: the approver's, or that of who last resumed it.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "test",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="replays",
                        to="deliveries.duplicatetest",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Slice",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("after", models.DateTimeField()),
                ("before", models.DateTimeField()),
                ("only_failed", models.BooleanField()),
                (
                    "is_blind",
                    models.BooleanField(
                        help_text="It takes in time when the endpoint was disabled."
                    ),
                ),
                ("known_events", models.IntegerField()),
                (
                    "refusals",
                    models.IntegerField(
                        default=0, help_text="Of the slices that it was split from."
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("waiting", "Not sent"),
                            ("sent", "Under way"),
                            ("done", "Done"),
                            ("split", "Split in two"),
                            ("expired", "Too old to send"),
                        ],
                        default="waiting",
                    ),
                ),
                ("arrived", models.IntegerField(default=0)),
                ("failing", models.IntegerField(default=0)),
                (
                    "unreached",
                    models.IntegerField(default=0, help_text="Known, waiting, and never arrived."),
                ),
                (
                    "found",
                    models.IntegerField(
                        default=0, help_text="Arrived, and had no delivery before."
                    ),
                ),
                (
                    "is_confirmed_empty",
                    models.BooleanField(default=False, help_text="By a person."),
                ),
                ("settled_at", models.DateTimeField(null=True)),
                (
                    "replay",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="slices",
                        to="deliveries.replay",
                    ),
                ),
            ],
            options={
                "ordering": ["after", "pk"],
            },
        ),
        migrations.CreateModel(
            name="ReplayEvent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("event_id", models.CharField()),
                (
                    "replay",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="events",
                        to="deliveries.replay",
                    ),
                ),
                (
                    "found_by",
                    models.ForeignKey(
                        help_text="If it had no original.",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="finds",
                        to="deliveries.slice",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="command",
            name="slice",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="commands",
                to="deliveries.slice",
            ),
        ),
        migrations.CreateModel(
            name="Tally",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("event_type", models.CharField(blank=True)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("delivered", "Delivered"),
                            ("failed", "Failed"),
                            ("canceled", "Canceled"),
                        ]
                    ),
                ),
                ("deliveries", models.BigIntegerField(default=0)),
                (
                    "endpoint",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tallies",
                        to="deliveries.endpoint",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="WaitingEvent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("event_id", models.CharField()),
                ("event_type", models.CharField(blank=True)),
                ("since", models.DateTimeField(help_text="When its earliest delivery was made.")),
                (
                    "is_dated",
                    models.BooleanField(help_text="That one is the original, not a resend."),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("delivered", "Delivered"),
                            ("failed", "Failed"),
                            ("canceled", "Canceled"),
                        ],
                        help_text="Of that delivery.",
                    ),
                ),
                (
                    "delivery",
                    models.ForeignKey(
                        help_text="One that is retrying, or the latest.",
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="deliveries.delivery",
                    ),
                ),
                (
                    "endpoint",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="waiting",
                        to="deliveries.endpoint",
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["created_at", "id"], name="delivery_time"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["status", "created_at", "id"], name="delivery_status"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["endpoint", "created_at", "id"], name="delivery_endpoint"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["event_type", "created_at", "id"], name="delivery_type"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["event_id", "endpoint", "status"], name="delivery_event"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                fields=["endpoint", "status", "last_attempt_at"], name="delivery_attempt"
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("cause", ""), _negated=True),
                fields=["cause", "created_at", "id", "status", "endpoint", "event_type"],
                name="delivery_cause",
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("response_status", 200), _negated=True),
                fields=["response_status", "created_at", "id", "status", "endpoint", "event_type"],
                name="delivery_answer",
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("status", "pending")),
                fields=["endpoint", "created_at"],
                name="delivery_pending",
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("canceled_after__isnull", False)),
                fields=["endpoint", "canceled_after"],
                name="delivery_canceled_after",
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("canceled_before__isnull", False)),
                fields=["endpoint", "canceled_before"],
                name="delivery_canceled_before",
            ),
        ),
        migrations.AddIndex(
            model_name="failedattempt",
            index=models.Index(fields=["endpoint", "at"], name="attempt_time"),
        ),
        migrations.AddIndex(
            model_name="failedattempt",
            index=models.Index(fields=["endpoint", "cause", "at"], name="attempt_cause"),
        ),
        migrations.AddConstraint(
            model_name="failedattempt",
            constraint=models.UniqueConstraint(fields=("delivery", "at"), name="attempt_once"),
        ),
        migrations.AddConstraint(
            model_name="handledmark",
            constraint=models.UniqueConstraint(fields=("event_id", "endpoint"), name="mark_once"),
        ),
        migrations.AddConstraint(
            model_name="hour",
            constraint=models.UniqueConstraint(fields=("endpoint", "start"), name="hour_once"),
        ),
        migrations.AddConstraint(
            model_name="incident",
            constraint=models.UniqueConstraint(
                condition=models.Q(("recovered_at", None)),
                fields=("endpoint",),
                name="one_ongoing_incident",
            ),
        ),
        migrations.AddIndex(
            model_name="notice",
            index=models.Index(fields=["kind", "at"], name="notice_kind"),
        ),
        migrations.AddConstraint(
            model_name="replay",
            constraint=models.UniqueConstraint(
                condition=models.Q(("state__in", ["running", "paused"])),
                fields=("endpoint",),
                name="one_replay_under_way",
            ),
        ),
        migrations.AddConstraint(
            model_name="replay",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("approved_by", models.F("requested_by")), _negated=True),
                    models.Q(("sender", models.F("requested_by")), _negated=True),
                ),
                name="replay_takes_two",
            ),
        ),
        migrations.AddConstraint(
            model_name="replayevent",
            constraint=models.UniqueConstraint(fields=("replay", "event_id"), name="replayed_once"),
        ),
        migrations.AddConstraint(
            model_name="command",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("delivery__isnull", True), ("slice__isnull", True), _connector="XOR"
                ),
                name="resend_or_slice",
            ),
        ),
        migrations.AddConstraint(
            model_name="command",
            constraint=models.UniqueConstraint(
                fields=("submission", "delivery"), name="submitted_once"
            ),
        ),
        migrations.AddConstraint(
            model_name="tally",
            constraint=models.UniqueConstraint(
                fields=("endpoint", "event_type", "status"), name="tally_once"
            ),
        ),
        migrations.AddIndex(
            model_name="waitingevent",
            index=models.Index(fields=["endpoint", "since"], name="waiting_endpoint"),
        ),
        migrations.AddIndex(
            model_name="waitingevent",
            index=models.Index(fields=["since", "id"], name="waiting_time"),
        ),
        migrations.AddConstraint(
            model_name="waitingevent",
            constraint=models.UniqueConstraint(
                fields=("event_id", "endpoint"), name="waiting_once"
            ),
        ),
    ]
