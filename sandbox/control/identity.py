"""Verbs for the identity provider."""

from typing import Any

import msgspec

from sandbox.control.lookups import find_person, world
from sandbox.provider.people import Person
from sandbox.provider.tokens import issue, revoke_person, sign_in_now


def tokens(person: str, step_up: bool = False) -> dict[str, Any]:
    return issue(sign_in_now(find_person(person), is_step_up=step_up))


def person(key: str, **changes: Any) -> None:
    """Updates a person, or adds one when given a new key, a `subject` and every other field."""
    is_new = key not in world().directory.people and "subject" in changes
    fields = ({"key": key} if is_new else msgspec.structs.asdict(find_person(key))) | changes
    world().directory.people[key] = msgspec.convert(fields, Person)


def revoke(person: str) -> None:
    revoke_person(find_person(person))


def refreshes() -> int:
    return world().directory.refreshes
