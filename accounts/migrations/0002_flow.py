from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("accounts", "0001_initial")]

    operations = [
        migrations.CreateModel(
            name="Flow",
            fields=[
                ("state", models.CharField(primary_key=True, serialize=False)),
                ("purpose", models.CharField()),
                ("next_url", models.TextField()),
                ("began_at", models.DateTimeField()),
                ("library_data", models.JSONField(default=dict)),
            ],
        ),
    ]
