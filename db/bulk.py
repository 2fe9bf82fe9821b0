"""Reading and writing rows by the thousand, where the ORM spends longer on each value than
the database does.
"""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from operator import attrgetter
from typing import Any, TypeVar

from django.core.exceptions import EmptyResultSet
from django.db import connection, transaction
from django.db.models import F, Model, QuerySet
from django.db.models.lookups import In

from db.batching import batched

M = TypeVar("M", bound=Model)

BATCH = 2000


class Among(In):
    """`column__in`, for text, which PostgreSQL takes as a single array."""

    prepare_rhs = False

    def __init__(self, column: str, texts: Iterable[str]) -> None:
        super().__init__(F(column), frozenset(texts))

    def get_prep_lookup(self) -> Any:
        return self.rhs

    def as_postgresql(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        if not self.rhs:
            raise EmptyResultSet
        column, params = self.process_lhs(compiler, connection)
        # As JSON, because psycopg writes an array an item at a time, in Python.
        array = "ARRAY(SELECT json_array_elements_text(%s))"
        return f"{column} = ANY({array})", [*params, json.dumps(list(self.rhs))]


def insert(model: type[M], rows: Sequence[M]) -> None:
    """`bulk_create`, for rows of text, numbers and times. It does not give them their keys."""
    if connection.vendor != "postgresql" or len(rows) < 2:
        model._default_manager.bulk_create(rows)
        return
    fields = [f for f in model._meta.concrete_fields if f is not model._meta.auto_field]
    names = [field.attname for field in fields]
    insert_values(model, names, map(attrgetter(*names), rows))


def insert_values(model: type[M], names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Inserts tuples of the named columns. On SQLite they must be plain text and numbers."""
    table, *columns = map(connection.ops.quote_name, [model._meta.db_table, *names])
    target = f"{table} ({', '.join(columns)})"
    if connection.vendor != "postgresql":
        marks = ", ".join(["%s"] * len(columns))
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.executemany(f"INSERT INTO {target} VALUES ({marks})", list(rows))  # noqa: S608
        return
    types = {field.attname: field.db_type(connection) for field in model._meta.concrete_fields}
    with _copy(f"COPY {target} FROM STDIN (FORMAT BINARY)") as copy:
        copy.set_types([types[name] for name in names])
        for values in rows:
            copy.write_row(values)


def as_csv(rows: QuerySet[Any, Any]) -> Iterator[str]:
    """A `values_list` of text and numbers, many lines at a time."""
    if connection.vendor != "postgresql":
        for batch in batched(rows.iterator(BATCH), BATCH):
            text = io.StringIO()
            csv.writer(text).writerows(batch)
            yield text.getvalue()
        return
    with suppress(EmptyResultSet):
        query, params = rows.query.sql_with_params()
        with _copy(f"COPY ({query}) TO STDOUT WITH CSV", params) as copy:
            for lines in batched(copy, BATCH):
                yield b"\r\n".join([*(line[:-1] for line in lines), b""]).decode()


@contextmanager
def _copy(statement: str, params: Sequence[Any] | None = None) -> Iterator[Any]:
    with (
        connection.cursor() as cursor,
        connection.wrap_database_errors,
        cursor.copy(statement, params) as copy,
    ):
        yield copy
