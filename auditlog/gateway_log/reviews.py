"""The gateway's review queue, of which only three fields are published."""

from typing import Any

from django.utils.translation import gettext_lazy as _

from gateway.redaction import MAX_DEPTH

FIELDS = {
    "escalated": _("Escalated"),
    "four_eyes_required": _("Needs a second reviewer"),
    "estimated_resolution_bucket": _("Expected to be resolved"),
}


def published_only(value: Any, depth: int = 0) -> Any:
    """Drops unpublished review fields, in case a reviewer's name or notes ever appear."""
    if depth > MAX_DEPTH or not isinstance(value, dict | list):
        return value
    if isinstance(value, list):
        return [published_only(item, depth + 1) for item in value]
    return {
        key: _published(item)
        if key == "review" and isinstance(item, dict)
        else published_only(item, depth + 1)
        for key, item in value.items()
    }


def of_entry(action: str, record: Any) -> list[tuple[str, Any]]:
    """Returns the three labels and values, or nothing if the record is not about a review."""
    found = _find(record)
    if found is None and not action.startswith("review"):
        return []
    return [(str(label), (found or {}).get(name)) for name, label in FIELDS.items()]


def _find(record: Any) -> dict[str, Any] | None:
    if not isinstance(record, dict):
        return None
    if isinstance(record.get("review"), dict):
        return _published(record["review"])
    return next(filter(None, map(_find, record.values())), None)


def _published(review: dict[str, Any]) -> dict[str, Any]:
    return {name: review[name] for name in FIELDS if name in review}
