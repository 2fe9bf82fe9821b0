import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("dashboard", "0002_text_search"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="HeldForm",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(unique=True)),
                (
                    "browser",
                    models.CharField(
                        help_text="From a cookie. No other browser is given the form."
                    ),
                ),
                ("path", models.TextField()),
                ("data", models.JSONField(help_text="Each field's list of values.")),
                ("was_redacted", models.BooleanField()),
                ("held_at", models.DateTimeField()),
                (
                    "interruption",
                    models.TextField(
                        blank=True,
                        help_text="Why it was not carried out. Empty while a step-up is under way.",
                    ),
                ),
                (
                    "result_url",
                    models.TextField(blank=True, help_text="Set once it has been carried out."),
                ),
                (
                    "person",
                    models.ForeignKey(
                        help_text="Unknown if their session had ended.",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
    ]
