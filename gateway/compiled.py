"""For the queries of the busiest pages, which take longer to build than to run."""

from collections.abc import Callable
from copy import copy
from typing import Any, NoReturn, TypeVar, TypeVarTuple

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Expression, QuerySet, Value
from django.db.models.sql import Query

Arguments = TypeVarTuple("Arguments")
Row = TypeVar("Row")


def compiled(
    build: Callable[[*Arguments], QuerySet[Any, Row]],
) -> Callable[[*Arguments], list[Row]]:
    """Keeps the SQL of the queryset that `build` returns. Each call reads the database afresh.

    `build` runs once for each number of arguments, and is given stand-ins. So it may only filter
    by them, they must be texts, numbers or times, and it must depend on nothing else that changes.
    """
    prepared: dict[int, QuerySet[Any, Row]] = {}

    def run(*arguments: *Arguments) -> list[Row]:
        if len(arguments) not in prepared:
            stand_ins: Any = map(StandIn, range(len(arguments)), arguments)
            prepared[len(arguments)] = PreparedQuery.put_in(build(*stand_ins))
        rows = prepared[len(arguments)].all()
        rows.query.arguments = arguments  # type: ignore[attr-defined]
        return list(rows)

    return run


class StandIn(Expression):
    def __init__(self, position: int, example: object) -> None:
        super().__init__(output_field=Value(example).output_field)
        self.position = position

    def __str__(self) -> NoReturn:
        """A foreign key's `__in` would make text of it, and silently match nothing."""
        raise TypeError("A compiled query's argument can't be used here. Try `In(F(name), ...)`.")

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        return "%s", (self,)


class PreparedQuery(Query):
    """Hands out copies of a compiler that has already done its work."""

    arguments: tuple[Any, ...]
    spent_compiler: Any
    statement: tuple[str, Any]

    @classmethod
    def put_in(cls, rows: QuerySet[Any, Row]) -> QuerySet[Any, Row]:
        compiler, query = rows.query.get_compiler(DEFAULT_DB_ALIAS), rows.query.chain(cls)
        assert isinstance(query, cls)  # noqa: S101
        query.spent_compiler, query.statement = compiler, compiler.as_sql()
        rows._query = query  # type: ignore[attr-defined]
        return rows

    def get_compiler(self, *args: Any, **kwargs: Any) -> Any:
        compiler, (sql, params) = copy(self.spent_compiler), self.statement
        compiler.connection = connections[DEFAULT_DB_ALIAS]  # each thread has its own
        adapt = compiler.connection.ops.adapt_unknown_value
        bound = [adapt(self.arguments[p.position]) if isinstance(p, StandIn) else p for p in params]
        compiler.as_sql = lambda: (sql, bound)
        return compiler
