import datetime

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Feed",
            fields=[
                ("key", models.CharField(primary_key=True, serialize=False)),
                (
                    "reading",
                    models.CharField(
                        blank=True, help_text="The settings by which records were read."
                    ),
                ),
                (
                    "orders",
                    models.JSONField(
                        default=list, help_text="The orders that no page has ruled out."
                    ),
                ),
                ("rows_seen", models.BigIntegerField(default=0, help_text="By the longest walk.")),
                (
                    "revision",
                    models.BigIntegerField(default=0, help_text="Counts pages that brought news."),
                ),
                ("lease", models.UUIDField(null=True)),
                ("lease_until", models.DateTimeField(null=True)),
                ("next_pass_at", models.DateTimeField(null=True)),
                ("watched_since", models.DateTimeField(null=True)),
                (
                    "head_read_at",
                    models.DateTimeField(help_text="When the new end was last read.", null=True),
                ),
                (
                    "overlap_read_at",
                    models.DateTimeField(help_text="The same, with the overlap.", null=True),
                ),
                ("overlap_due_at", models.DateTimeField(null=True)),
                (
                    "fresh_at",
                    models.DateTimeField(
                        help_text="Every change before this is mirrored.", null=True
                    ),
                ),
                (
                    "pass_time",
                    models.DurationField(
                        default=datetime.timedelta, help_text="From one pass to the next."
                    ),
                ),
                ("pass_requests", models.IntegerField(default=0)),
                ("must_reread_open", models.BooleanField(default=False)),
                (
                    "set_aside_at",
                    models.DateTimeField(help_text="Of the latest that still is.", null=True),
                ),
                ("cursor_refused_at", models.DateTimeField(null=True)),
                ("complete_since", models.DateTimeField(null=True)),
                (
                    "read_back_to",
                    models.DateTimeField(
                        help_text="The oldest row that a walk reached.", null=True
                    ),
                ),
                (
                    "walked_at",
                    models.DateTimeField(help_text="When the last full walk ended.", null=True),
                ),
                (
                    "walk_started_at",
                    models.DateTimeField(help_text="Set while a walk is under way.", null=True),
                ),
                ("walk_cursor", models.TextField(blank=True)),
                ("walk_orders", models.JSONField(default=list)),
                ("walk_rows", models.BigIntegerField(default=0)),
                ("walk_pages", models.BigIntegerField(default=0)),
                ("walk_landmark", models.CharField(blank=True)),
                (
                    "error",
                    models.JSONField(
                        help_text="The last one, kept after it has passed.", null=True
                    ),
                ),
                ("error_at", models.DateTimeField(null=True)),
                ("is_failing", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="Pace",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("next_turn", models.FloatField(default=0, help_text="Seconds since the epoch.")),
            ],
        ),
        migrations.CreateModel(
            name="Bookmark",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("row_id", models.CharField()),
                ("created_at", models.DateTimeField()),
                ("attempted_at", models.DateTimeField()),
                ("cursor", models.TextField()),
                ("saved_at", models.DateTimeField()),
                (
                    "feed",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="bookmarks",
                        to="gateway.feed",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["feed", "created_at"], name="bookmark_created"),
                    models.Index(fields=["feed", "attempted_at"], name="bookmark_attempted"),
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("feed", "row_id"), name="bookmark_once")
                ],
            },
        ),
        migrations.CreateModel(
            name="SetAside",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField()),
                ("record_id", models.CharField(blank=True)),
                ("reason", models.TextField()),
                ("body", models.TextField()),
                ("first_seen_at", models.DateTimeField()),
                ("seen_at", models.DateTimeField()),
                (
                    "feed",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="set_aside",
                        to="gateway.feed",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("feed", "digest"), name="set_aside_once")
                ],
            },
        ),
    ]
