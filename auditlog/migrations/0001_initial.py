from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="BlindSpell",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("start", models.DateTimeField()),
                ("end", models.DateTimeField(db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name="CheckpointCopy",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("line", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Head",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.BigIntegerField(default=0)),
                (
                    "hash",
                    models.CharField(
                        default="0000000000000000000000000000000000000000000000000000000000000000"
                    ),
                ),
                (
                    "scrubbing",
                    models.BigIntegerField(
                        help_text="The entry whose body may change now.", null=True
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Sighting",
            fields=[
                ("gateway_id", models.CharField(primary_key=True, serialize=False)),
                ("entry", models.BigIntegerField(help_text="Its latest version.")),
                ("occurred_at", models.DateTimeField()),
                ("walk", models.BigIntegerField(help_text="The last full walk that met it.")),
                ("is_missing", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="Verification",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("asked_by", models.CharField()),
                ("started_at", models.DateTimeField()),
                (
                    "is_waiting",
                    models.BooleanField(default=False, help_text="For a worker to take it."),
                ),
                ("finished_at", models.DateTimeField(null=True)),
                ("report", models.JSONField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Watch",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("walks_ended", models.BigIntegerField(default=0)),
                ("read_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Entry",
            fields=[
                ("number", models.BigIntegerField(primary_key=True, serialize=False)),
                (
                    "source",
                    models.CharField(choices=[("gateway", "Gateway"), ("waybill", "Waybill")]),
                ),
                ("occurred_at", models.DateTimeField()),
                ("recorded_at", models.DateTimeField()),
                ("actor_id", models.CharField(blank=True)),
                ("actor_name", models.CharField(blank=True, help_text="As it was at the time.")),
                ("action", models.CharField(blank=True)),
                ("target", models.CharField(blank=True)),
                ("request_id", models.CharField(blank=True)),
                (
                    "gateway_id",
                    models.CharField(blank=True, help_text="The id of the gateway's record."),
                ),
                (
                    "revises",
                    models.BigIntegerField(
                        help_text="The earlier entry that it follows up.", null=True
                    ),
                ),
                (
                    "is_reread",
                    models.BooleanField(default=False, help_text="Only our reading of it differs."),
                ),
                (
                    "is_send",
                    models.BooleanField(
                        default=False, help_text="A resend or replay at the gateway."
                    ),
                ),
                ("body", models.TextField(help_text="Canonical JSON, redacted.")),
                (
                    "digest",
                    models.CharField(help_text="SHA-256 of the body, as it was first stored."),
                ),
                ("previous", models.CharField(help_text="The hash of the entry before.")),
                ("hash", models.CharField()),
            ],
            options={
                "indexes": [
                    models.Index(fields=["occurred_at", "number"], name="entry_time"),
                    models.Index(fields=["source", "occurred_at", "number"], name="entry_source"),
                    models.Index(fields=["actor_id", "occurred_at", "number"], name="entry_actor"),
                    models.Index(fields=["action", "occurred_at", "number"], name="entry_action"),
                    models.Index(fields=["target"], name="entry_target"),
                    models.Index(fields=["request_id"], name="entry_request"),
                    models.Index(fields=["gateway_id"], name="entry_gateway_id"),
                    models.Index(
                        condition=models.Q(("revises__isnull", False)),
                        fields=["revises"],
                        name="entry_revises",
                    ),
                    models.Index(
                        condition=models.Q(("is_send", True)),
                        fields=["occurred_at"],
                        name="entry_send",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Request",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "source",
                    models.CharField(choices=[("gateway", "Gateway"), ("waybill", "Waybill")]),
                ),
                ("request_id", models.CharField(blank=True)),
                ("created_at", models.DateTimeField()),
                ("method", models.CharField(blank=True)),
                ("path", models.CharField(blank=True)),
                ("status", models.IntegerField(null=True)),
                ("error_code", models.CharField(blank=True)),
                (
                    "is_routine",
                    models.BooleanField(default=False, help_text="A read of ours that went well."),
                ),
                ("body", models.TextField(help_text="Canonical JSON, redacted.")),
            ],
            options={
                "indexes": [
                    models.Index(fields=["request_id"], name="request_id"),
                    models.Index(fields=["is_routine", "created_at", "id"], name="request_time"),
                    models.Index(
                        condition=models.Q(("source", "waybill")),
                        fields=["is_routine", "created_at", "id"],
                        name="request_ours",
                    ),
                    models.Index(fields=["status", "created_at", "id"], name="request_status"),
                    models.Index(fields=["error_code", "created_at", "id"], name="request_error"),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("source", "gateway")),
                        fields=("request_id",),
                        name="request_once",
                    )
                ],
            },
        ),
    ]
