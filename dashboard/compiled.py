"""For the few queries that every page makes, which take longer to compile than to run."""

from collections.abc import Callable
from functools import cache
from typing import TypeVar

from django.db.models import Model, QuerySet

M = TypeVar("M", bound=Model)


def compiled(rows: QuerySet[M]) -> Callable[[], list[M]]:
    """Each call reads the database afresh. Only the SQL is kept."""
    statement = cache(rows.query.sql_with_params)
    return lambda: list(rows.model._default_manager.raw(*statement()))
