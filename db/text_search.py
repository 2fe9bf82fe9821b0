"""Searching inside text columns in the way that PostgreSQL's trigram indexes can serve."""

import re

from django.db.models import Q

_TRIGRAM = re.compile(r"(?:[^\W_]|[\u0e01-\u0e4e]){3}")  # \w leaves out Thai vowel marks


def can_use_index(text: str) -> bool:
    """Whether the text has three letters or digits in a row. Without them, every row is read."""
    return bool(_TRIGRAM.search(text))


def contains(text: str, *columns: str) -> Q:
    """Matches the text in any of the columns. The indexes are built on `icontains`'s SQL."""
    condition = Q()
    for column in columns:
        condition |= Q((f"{column}__icontains", text))
    return condition
