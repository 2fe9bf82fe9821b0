"""The triggers that make the trail append-only.

They are set after every `migrate` rather than by a migration, because SQLite loses a table's
triggers whenever Django rebuilds it.
"""

from typing import Any

from django.apps import apps as global_apps
from django.apps.registry import Apps
from django.db import connections, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.migrations import Migration

from auditlog.trail.chain import COLUMNS

ENTRIES, CHECKPOINTS = "auditlog_entry", "auditlog_checkpointcopy"
REFUSAL = "'The audit trail is append-only'"

_FIXED = ", ".join(f'"{column}"' for column in COLUMNS if column != "body")
_NOT_SCRUBBING = "NOT EXISTS (SELECT 1 FROM auditlog_head WHERE scrubbing = OLD.number)"
_TAKEN = "EXISTS (SELECT 1 FROM auditlog_entry WHERE number = NEW.number)"

# For each database: name -> table, event, and the condition under which it is refused.
_EVERYWHERE = {
    "audit_entry_update": (ENTRIES, f"UPDATE OF {_FIXED}", "TRUE"),
    "audit_entry_body": (ENTRIES, "UPDATE OF body", _NOT_SCRUBBING),
    "audit_entry_delete": (ENTRIES, "DELETE", "TRUE"),
    "audit_checkpoint_update": (CHECKPOINTS, "UPDATE", "TRUE"),
    "audit_checkpoint_delete": (CHECKPOINTS, "DELETE", "TRUE"),
}
TRIGGERS = {
    # SQLite has no TRUNCATE, but its REPLACE deletes a row without firing a DELETE trigger.
    "sqlite": _EVERYWHERE | {"audit_entry_replace": (ENTRIES, "INSERT", _TAKEN)},
    "postgresql": _EVERYWHERE
    | {
        "audit_entry_truncate": (ENTRIES, "TRUNCATE", "TRUE"),
        "audit_checkpoint_truncate": (CHECKPOINTS, "TRUNCATE", "TRUE"),
    },
}
_IN_FORCE = {
    "sqlite": "SELECT name, tbl_name FROM sqlite_master WHERE type = 'trigger'",
    "postgresql": "SELECT tgname, tgrelid::regclass::text FROM pg_trigger "
    "WHERE tgenabled IN ('O', 'A')",
}


def missing(database: BaseDatabaseWrapper) -> list[str]:
    with database.cursor() as cursor:
        cursor.execute(_IN_FORCE[database.vendor])
        in_force = set(cursor.fetchall())
    expected = TRIGGERS[database.vendor]
    return [name for name, (table, _, _) in expected.items() if (name, table) not in in_force]


def install(database: BaseDatabaseWrapper) -> None:
    with transaction.atomic(database.alias), database.cursor() as cursor:
        remove(database)
        for name, (table, event, condition) in TRIGGERS[database.vendor].items():
            create = f"CREATE TRIGGER {name} BEFORE {event} ON {table}"
            if database.vendor == "sqlite":
                cursor.execute(
                    f"{create} WHEN {condition} BEGIN SELECT RAISE(ABORT, {REFUSAL}); END"
                )
                continue
            cursor.execute(
                f"CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
                f"IF {condition} THEN RAISE restrict_violation USING MESSAGE = {REFUSAL}; END IF; "
                "RETURN NEW; END $$"
            )
            each = "STATEMENT" if event == "TRUNCATE" else "ROW"
            cursor.execute(f"{create} FOR EACH {each} EXECUTE FUNCTION {name}()")


def remove(database: BaseDatabaseWrapper) -> None:
    is_sqlite = database.vendor == "sqlite"
    drop = "DROP TRIGGER IF EXISTS {}" if is_sqlite else "DROP FUNCTION IF EXISTS {} CASCADE"
    with database.cursor() as cursor:
        for name in TRIGGERS[database.vendor]:
            cursor.execute(drop.format(name))


def before_migrating(*, using: str, plan: list[tuple[Migration, bool]], **kwargs: Any) -> None:
    """Removes the triggers, since a table that a trigger mentions can't be rebuilt."""
    if any(migration.app_label == "auditlog" for migration, _ in plan):
        remove(connections[using])


def after_migrating(*, using: str, apps: Apps = global_apps, **kwargs: Any) -> None:
    """Installs missing triggers once their tables exist. `flush` sends no `apps`."""
    has_tables = any(model._meta.db_table == CHECKPOINTS for model in apps.get_models())
    if has_tables and missing(connections[using]):
        install(connections[using])
