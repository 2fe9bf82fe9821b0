"""Filtering, inserting and exporting thousands of rows, faster than the ORM can."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from operator import attrgetter
from typing import Any, TypeVar

from django import db
from django.core.exceptions import EmptyResultSet
from django.db import connection, transaction
from django.db.models import AutoField, F, Lookup, Model, QuerySet, Value

from db.batching import batched

M = TypeVar("M", bound=Model)

BATCH = 2000


class Among(Lookup):
    """Filters as `column__in` does, but sends the strings as a single JSON parameter."""

    TEMPLATES = {
        "postgresql": "{} = ANY(ARRAY(SELECT json_array_elements_text({})))",
        "sqlite": "{} IN (SELECT value FROM json_each({}))",
    }

    def __init__(self, column: str, texts: Iterable[str]) -> None:
        super().__init__(F(column), Value(json.dumps(list(set(texts)))))

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        column, column_params = self.process_lhs(compiler, connection)
        texts, [as_json] = self.process_rhs(compiler, connection)
        if as_json == "[]":
            raise EmptyResultSet
        return self.TEMPLATES[connection.vendor].format(column, texts), [*column_params, as_json]


def insert(model: type[M], rows: Sequence[M]) -> None:
    """Inserts rows of text, numbers and times, by COPY on PostgreSQL. Primary keys are not set."""
    if connection.vendor != "postgresql" or len(rows) < 2:
        model._default_manager.bulk_create(rows)
        return
    fields = [f for f in model._meta.concrete_fields if not isinstance(f, AutoField)]
    names = [field.attname for field in fields]
    insert_values(model, names, map(attrgetter(*names), rows))


def insert_values(model: type[M], names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Inserts tuples of the named columns. On SQLite they must be plain text and numbers."""
    columns = ", ".join(f'"{name}"' for name in names)
    target = f'"{model._meta.db_table}" ({columns})'
    if connection.vendor != "postgresql":
        marks = ", ".join(["%s"] * len(names))
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.executemany(f"INSERT INTO {target} VALUES ({marks})", list(rows))  # noqa: S608
        return
    types = {field.attname: field.db_type(connection) for field in model._meta.concrete_fields}
    with _copy(f"COPY {target} FROM STDIN (FORMAT BINARY)") as copy:
        copy.set_types([types[name] for name in names])
        for values in rows:
            copy.write_row(values)


def as_csv(rows: QuerySet[Any, Any]) -> Iterator[str]:
    """Yields a `values_list` of text and numbers as CSV, many lines at a time."""
    if connection.vendor != "postgresql":
        for batch in batched(rows.iterator(BATCH), BATCH):
            text = io.StringIO()
            csv.writer(text).writerows(batch)
            yield text.getvalue()
        return
    for query, params in _capture_queries(rows):
        with _copy(f"COPY ({query}) TO STDOUT WITH CSV", params) as copy:
            for lines in batched(copy, BATCH):
                yield b"\r\n".join([*(line[:-1] for line in lines), b""]).decode()


def _capture_queries(rows: QuerySet[Any, Any]) -> list[tuple[str, Any]]:
    """Returns the SQL that a queryset would run, without fetching any rows."""
    queries = []

    def capture(execute: Callable[..., Any], sql: str, params: Any, *args: Any) -> Any:
        queries.append((sql, params))
        return execute(f"SELECT * FROM ({sql}) AS captured LIMIT 0", params, *args)  # noqa: S608

    with connection.execute_wrapper(capture):
        list(rows.all())
    return queries


@contextmanager
def _copy(statement: str, params: Sequence[Any] | None = None) -> Iterator[Any]:
    """Runs psycopg's COPY, and raises its errors as Django's classes of the same names."""
    import psycopg  # slow to import, and SQLite never needs it

    try:
        with connection.cursor() as cursor, cursor.copy(statement, params) as copy:
            yield copy
    except psycopg.Error as error:
        kinds = (db.IntegrityError, db.DataError, db.OperationalError, db.InterfaceError)
        matching = (kind for kind in kinds if isinstance(error, getattr(psycopg, kind.__name__)))
        raise next(matching, db.DatabaseError)(*error.args) from error
