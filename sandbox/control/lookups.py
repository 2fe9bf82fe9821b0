"""Finds the endpoint, handler, person or feed that a verb's argument names."""

from datetime import datetime
from typing import Annotated, TypeAlias, TypeVar

import msgspec

from sandbox.gateway.endpoints import Endpoint
from sandbox.gateway.feeds import Feed
from sandbox.merchant.handler import Handler
from sandbox.provider.people import Person
from sandbox.runtime import Runtime
from sandbox.world import World

T = TypeVar("T")

Moment: TypeAlias = Annotated[datetime, msgspec.Meta(tz=True)]
Count: TypeAlias = Annotated[int, msgspec.Meta(ge=0)]
Quantity: TypeAlias = Annotated[float, msgspec.Meta(ge=0)]


class ControlError(Exception):
    pass


def world() -> World:
    return Runtime.current.world


def find_endpoint(endpoint_id: str) -> Endpoint:
    return _find(world().gateway.endpoints, endpoint_id)


def find_handler(endpoint_id: str) -> Handler:
    return _find(world().handlers, endpoint_id)


def find_person(key: str) -> Person:
    return _find(world().directory.people, key)


def find_feed(name: str) -> Feed:
    gateway = world().gateway
    deliveries = {endpoint.id: endpoint.feed for endpoint in gateway.endpoints.values()}
    return _find({"actions": gateway.actions, "requests": gateway.requests} | deliveries, name)


def _find(known: dict[str, T], name: str) -> T:
    if name not in known:
        raise ControlError(f"{name!r} is not one of: {', '.join(known)}.")
    return known[name]
