from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("deliveries", "0006_relapses"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="handledmark",
            name="mark_once",
        ),
        migrations.AlterField(
            model_name="doublecredit",
            name="source",
            field=models.CharField(
                choices=[
                    ("accepted", "It was credited by hand, and our server accepted it too."),
                    (
                        "unanswered",
                        "It was credited by hand, and our server may have processed it without answering.",
                    ),
                    ("two_people", "More than one person has marked it as credited by hand."),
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
        migrations.AddConstraint(
            model_name="handledmark",
            constraint=models.UniqueConstraint(
                fields=("event_id", "endpoint", "marked_by"), name="mark_once_each"
            ),
        ),
    ]
