from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Flow",
            fields=[
                ("state", models.CharField(primary_key=True, serialize=False)),
                (
                    "purpose",
                    models.CharField(
                        choices=[
                            ("sign_in", "Sign In"),
                            ("step_up", "Step Up"),
                            ("mirror", "Mirror"),
                        ]
                    ),
                ),
                ("next_url", models.TextField()),
                ("session", models.JSONField(default=dict)),
                ("asked_at", models.DateTimeField()),
            ],
        ),
    ]
