"""Rows as CSV that a spreadsheet opens safely. The database formats the cells, for speed."""

from collections.abc import Iterator, Sequence
from typing import Any

from django.db import models
from django.db.models import Case, F, Func, QuerySet, Value, When
from django.db.models.functions import Concat, Left, LTrim, NullIf
from django.db.models.lookups import In

from db import bulk

# A spreadsheet runs a cell as a formula if it starts with one of these, even after spaces.
FORMULA_MARKS = list("-=+@\t\r\n＝＋－＠")
TEXT: "models.TextField[str, str]" = models.TextField()


class Stamp(Func):
    """Formats a time as the gateway does: ISO 8601 in UTC, with milliseconds."""

    template = """to_char(%(expressions)s, 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')"""
    output_field = TEXT

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        template = "replace(substr(%(expressions)s || '.000', 1, 23), ' ', 'T') || 'Z'"
        return self.as_sql(compiler, connection, template=template, **context)


def as_csv(rows: QuerySet[Any], columns: Sequence[str]) -> Iterator[str]:
    # Without the byte order mark, Excel does not read Thai.
    yield "\ufeff" + ",".join(columns) + "\r\n"
    yield from bulk.as_csv(rows.values_list(*(_cell(rows.model, name) for name in columns)))


def _cell(model: type[models.Model], name: str) -> Any:
    field = model._meta.get_field(name)
    match field.related_model._meta.pk if isinstance(field, models.ForeignKey) else field:
        case models.DateTimeField():
            return Stamp(name)
        case models.BooleanField():
            return Case(When(In(F(name), [True]), Value("true")), default=Value("false"))
        case models.CharField() | models.TextField():
            is_formula = In(Left(LTrim(name, output_field=TEXT), 1), FORMULA_MARKS)
            quoted = Concat(Value("'"), name, output_field=TEXT)
            # PostgreSQL would write an empty string as a pair of quotation marks.
            unchanged = NullIf(name, Value(""), output_field=TEXT)
            return Case(When(is_formula, quoted), default=unchanged)
        case _:
            return name
