from typing import Any

import psycopg
from django.db.backends.postgresql import base
from psycopg.pq import Format

TIMESTAMPTZ = psycopg.adapters.types["timestamptz"].oid


class DatabaseWrapper(base.DatabaseWrapper):
    def create_cursor(self, name: str | None = None) -> Any:
        """Parses times with psycopg's loader, in C. Django's own triples the time of an export."""
        cursor: Any = super().create_cursor(name)
        loader = psycopg.adapters.get_loader(TIMESTAMPTZ, Format.TEXT)
        cursor.adapters.register_loader(TIMESTAMPTZ, loader)
        return cursor
