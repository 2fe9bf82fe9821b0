"""Trigram indexes for the lists' text filters, since Thai has no spaces to split words on.

SQLite has nothing like them, and scans instead.
"""

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

SEARCHED = {
    "deliveries_delivery": ["error", "response_body_excerpt"],
    "auditlog_entry": ["body", "actor_name", "action", "target", "request_id"],
    "auditlog_request": ["path"],
}


def create(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    if schema_editor.connection.vendor != "postgresql":
        return
    schema_editor.execute("CREATE EXTENSION IF NOT EXISTS pg_trgm")
    # Django gives every text key an index for LIKE. No query uses this one, and every row pays.
    schema_editor.execute("DROP INDEX IF EXISTS deliveries_delivery_id_e51cccb4_like")
    for table, columns in SEARCHED.items():
        # The expression is the one that Django writes for `icontains`.
        parts = ", ".join(f"UPPER({column}::text) gin_trgm_ops" for column in columns)
        schema_editor.execute(f"CREATE INDEX {table}_text ON {table} USING gin ({parts})")


def drop(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    for table in SEARCHED:
        schema_editor.execute(f"DROP INDEX IF EXISTS {table}_text")


class Migration(migrations.Migration):
    dependencies = [
        ("auditlog", "0001_initial"),
        ("dashboard", "0001_initial"),
        ("deliveries", "0001_initial"),
    ]
    operations = [migrations.RunPython(create, drop)]
