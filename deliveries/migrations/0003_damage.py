from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("deliveries", "0002_reconciliation"),
    ]

    operations = [
        migrations.AddField(
            model_name="endpoint",
            name="damage",
            field=models.JSONField(
                default=dict, help_text="What was waiting, and why, at the last look."
            ),
        ),
    ]
