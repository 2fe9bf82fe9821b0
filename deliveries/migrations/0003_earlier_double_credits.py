"""Makes a record of each double credit that 1.0.0 knew only as an alert or a failed test."""

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def make_records(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    double_credits = apps.get_model("deliveries", "DoubleCredit").objects
    marks = apps.get_model("deliveries", "HandledMark").objects
    for notice in apps.get_model("deliveries", "Notice").objects.filter(kind="double_credit"):
        # A mark that has been removed was made by mistake.
        if mark := marks.filter(pk=notice.key.removeprefix("double_credit:")).first():
            double_credits.create(
                endpoint_id=mark.endpoint_id,
                event_id=mark.event_id,
                source="accepted",
                mark=mark,
                found_at=notice.at,
            )
    for test in apps.get_model("deliveries", "DuplicateTest").objects.filter(balance_moved=True):
        double_credits.create(
            endpoint_id=test.command.endpoint_id,
            event_id=test.command.event_id,
            source="test",
            test=test,
            found_at=test.attested_at or test.command.created_at,
        )


class Migration(migrations.Migration):
    dependencies = [("deliveries", "0002_double_credits_relapses_and_workspaces")]
    operations = [migrations.RunPython(make_records)]
