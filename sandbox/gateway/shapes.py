"""Moving a record's fields by dotted path, since the shape of the two logs is a guess."""

from copy import deepcopy
from typing import Any

MISSING = object()


def read_path(record: Any, path: str) -> Any:
    for key in path.split("."):
        record = record.get(key) if isinstance(record, dict) else None
    return record


def reshape(content: dict[str, Any], moves: dict[str, str]) -> dict[str, Any]:
    record = deepcopy(content)
    # All are taken out before any is put back, so that two fields can trade places.
    values = {new: _take(record, old.split(".")) for old, new in moves.items()}
    for path, value in values.items():
        if value is not MISSING:
            _place(record, path.split("."), value)
    return record


def _take(record: Any, keys: list[str]) -> Any:
    key, *rest = keys
    if not isinstance(record, dict) or key not in record:
        return MISSING
    if not rest:
        return record.pop(key)
    value = _take(record[key], rest)
    if record[key] == {}:
        del record[key]
    return value


def _place(record: dict[str, Any], keys: list[str], value: Any) -> None:
    for key in keys[:-1]:
        if not isinstance(record.get(key), dict):
            record[key] = {}
        record = record[key]
    record[keys[-1]] = value
