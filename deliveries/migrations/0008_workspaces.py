import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("deliveries", "0007_a_mark_for_each_person"),
    ]

    operations = [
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
        migrations.AlterField(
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
            model_name="findingspage",
            name="workspace",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="pages",
                to="deliveries.workspace",
            ),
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
                (
                    "workspace",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="deliveries.workspace",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        fields=["workspace", "list_name", "key", "id"], name="staged_order"
                    ),
                    models.Index(fields=["event_id"], name="staged_event"),
                ],
            },
        ),
    ]
