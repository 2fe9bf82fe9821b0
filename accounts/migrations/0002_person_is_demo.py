from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="person",
            name="is_demo",
            field=models.BooleanField(default=False, help_text="They signed in to `waybill demo`."),
        ),
    ]
