"""Django reads PostgreSQL's times with a regular expression, which is half the cost of a row."""

from datetime import UTC, datetime
from typing import Any

from django.db.backends.signals import connection_created
from django.dispatch import receiver
from psycopg.abc import Buffer
from psycopg.adapt import Loader


class UtcLoader(Loader):
    timezone = UTC  # Django's connections are in UTC, and it replaces a loader that says otherwise

    def load(self, data: Buffer) -> datetime:
        return datetime.fromisoformat(str(data, "ascii"))


@receiver(connection_created)
def read_times_quickly(*, connection: Any, **kwargs: Any) -> None:
    connection.connection.adapters.register_loader("timestamptz", UtcLoader)
