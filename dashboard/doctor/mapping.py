"""Finds a log's fields in records of an unknown shape. Values are inspected, but never shown."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from http import HTTPMethod
from typing import Any

from gateway.redaction import redact_text
from gateway.schemas import UnreadableError, dig, is_usable_id, read_log_record

MAX_DEPTH = 4
REQUIRED = ("id", "created_at")
BODIES = ("sent", "received")

Shape = Callable[[Any], object]

_words = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])").findall
_fits_a_setting = re.compile(r"[\w@-]+(?:\.[\w@-]+)*").fullmatch


def _is_scalar(value: Any) -> bool:
    return not isinstance(value, dict | list | bool)


def _is_id(value: Any) -> bool:
    return type(value) in (str, int) and is_usable_id(str(value))


def _is_time(value: Any) -> bool:
    try:
        record = read_log_record({"id": 1, "at": value}, {"id": "id", "created_at": "at"})
    except UnreadableError:
        return False
    return record.created_at.year >= 2000  # any small number reads as a day in 1970


def _is_body(value: Any) -> bool:
    return isinstance(value, dict | list) or not re.fullmatch(r"[\w:.+/-]+", str(value))


def _matches(pattern: str) -> Shape:
    return lambda value: _is_scalar(value) and re.fullmatch(pattern, str(value))


def _is_a(kind: Any) -> Shape:
    return lambda value: isinstance(value, kind)


@dataclass(frozen=True)
class Clue:
    names: str  # words that the field's path may contain, likeliest first
    shape: Shape = _is_scalar  # the test that the field's values must pass
    telltale: Shape | None = None  # recognises the field by its values alone


# In order: the fields that are easiest to recognise choose their paths first.
CLUES = {
    "records": Clue("data items records results logs entries", _is_a(list), _is_a(list)),
    "has_more": Clue("more next has", _is_a(bool)),
    "next_cursor": Clue("next cursor after token continuation", _is_a(str | int | None)),
    "sent": Clue("request req sent input", _is_body),
    "received": Clue("response res received output reply", _is_body),
    "created_at": Clue("created occurred timestamp time at ts date when", _is_time, _is_time),
    "method": Clue("method verb", telltale=_matches("|".join(HTTPMethod))),
    "path": Clue("path url uri route", telltale=_matches(r"(?:https?:/)?/.*")),
    "status": Clue("status", _matches(r"[1-5]\d\d"), _matches(r"[1-5]\d\d")),
    "actor_name": Clue("email mail username name", telltale=_matches(r"[^@\s]+@[^@\s]+")),
    "request_id": Clue("request req correlation trace", telltale=_matches(r"req_\w+")),
    "actor_id": Clue("actor user operator principal who by sub"),
    "target": Clue("target resource entity object subject", _matches(r".*[\d_].*")),
    "id": Clue("id uuid uid", _is_id, lambda value: not _is_time(value) and len(str(value)) > 7),
    "action": Clue("action event operation activity type kind", telltale=_matches(r"\w+(\.\w+)+")),
    "error_code": Clue("error err failure", _matches(r"[\w.-]+")),
}


@dataclass(frozen=True)
class Survey:
    keys: list[str]  # redacted
    moved: dict[str, str]  # the fields that seem to be at another path
    missing: list[str]  # the fields that were not found at any path


def survey(records: Sequence[Any], paths: Mapping[str, str]) -> Survey:
    """Compares the paths at which fields are expected with what the records really contain."""
    seen: dict[str, list[Any]] = defaultdict(list)
    for record in records:
        for path, value in _walk(record):
            seen[path].append(value)
    wanted = [field for field in CLUES if field in paths]
    misplaced = [field for field in wanted if not _is_in_place(field, paths[field], records)]
    taken = {paths[field] for field in wanted if field not in misplaced}
    moved: dict[str, str] = {}
    for field in misplaced:
        # Request and response bodies have ids and times too, which are not the record's own.
        bodies = tuple(f"{moved.get(name, paths[name])}." for name in BODIES if name in paths)
        ranks = {
            path: rank
            for path, values in seen.items()
            if path not in taken and _fits_a_setting(path) and redact_text(path) == path
            if (rank := _rank(field, path, values, len(records)))
        }
        if ranks:
            moved[field] = max(ranks, key=lambda path: (not path.startswith(bodies), ranks[path]))
            taken.add(moved[field])
    leaves = [path for path, values in seen.items() if not any(map(_has_keys, values))]
    keys = sorted({redact_text(path) for path in leaves}, key=lambda key: (key.count("."), key))
    return Survey(keys, moved, [field for field in misplaced if field not in moved])


def setting_value(paths: Mapping[str, str], defaults: Mapping[str, str]) -> str:
    return ",".join(f"{field}={path}" for field, path in paths.items() if path != defaults[field])


def _has_keys(value: Any) -> bool:
    return isinstance(value, dict) and bool(value)


def _walk(value: Any, above: tuple[str, ...] = ()) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) and len(above) < MAX_DEPTH:
        for key, item in value.items():
            # A dotted path can't name a key that itself contains a dot.
            path = (*above, f"[{key}]" if "." in key else key)
            yield ".".join(path), item
            yield from _walk(item, path)


def _is_in_place(field: str, path: str, records: Sequence[Any]) -> bool:
    values = [value for record in records if (value := dig(record, path)) is not None]
    if not values:
        return field not in REQUIRED and all(_ends_in_null(record, path) for record in records)
    return _values_fit(field, values, len(records))


def _ends_in_null(value: Any, path: str) -> bool:
    """Whether the path meets a null, as `error.code` does on a success. That is no wrong path."""
    for key in path.split("."):
        if not isinstance(value, dict) or key not in value:
            return False
        if (value := value[key]) is None:
            return True
    return False


def _values_fit(field: str, values: list[Any], records: int) -> bool:
    """Whether most values have the field's shape. A few odd records do not disprove a mapping."""
    fitting = [value for value in values if CLUES[field].shape(value)]
    count = len(set(fitting)) if field == "id" else len(fitting)
    return 2 * count > (records if field in REQUIRED else len(values))


def _rank(field: str, path: str, all_values: list[Any], records: int) -> tuple[int, ...] | None:
    """Scores the path as the field's location. Higher is likelier, and None rules it out."""
    clue = CLUES[field]
    values = [value for value in all_values if value is not None or field == "next_cursor"]
    if not _values_fit(field, values, records):
        return None
    words, names = [word.lower() for word in _words(path)], clue.names.split()
    likeness = max((len(names) - names.index(word) for word in words if word in names), default=0)
    is_telltale = clue.telltale is not None and all(map(clue.telltale, values))
    if not likeness and not is_telltale:
        return None
    is_key = bool({"id", "sub", "code"} & set(words[-1:]))
    shallowness = -path.count(".") if field in REQUIRED + BODIES else 0
    return shallowness, is_telltale, likeness, is_key, len(values), -len(words)
