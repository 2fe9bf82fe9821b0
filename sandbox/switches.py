"""Switches for what the gateway's documentation leaves open. Each default is the likeliest."""

from typing import Annotated, Any, Literal, TypeAlias

import msgspec

Order: TypeAlias = Literal["newest", "oldest", "attempted", "shuffled"]
Seconds: TypeAlias = Annotated[float, msgspec.Meta(ge=0)]


class Switches(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    order: Order = "newest"
    status_filter: Literal["honoured", "ignored"] = "honoured"
    cursor_param: str = "cursor"
    cursor_kind: Literal["keyset", "offset"] = "keyset"
    cursor_ttl: Seconds | None = None
    max_page_size: Annotated[int, msgspec.Meta(ge=1)] = 200
    publish_delay: Seconds = 0
    attempt_means: Literal["last", "next"] = "last"
    request_id_in: Literal["header", "body", "none"] = "header"
    action_fields: dict[str, str] = {}
    request_fields: dict[str, str] = {}
    log_envelope_key: str = "data"

    resendable: Literal["any", "failed"] = "any"
    only_failed_covers: Literal["failed", "undelivered"] = "failed"
    replay_reaches_undelivered: bool = True
    event_lead: Annotated[float, msgspec.Meta(ge=0, le=60)] = 0
    bounds: Literal["exclusive", "inclusive"] = "exclusive"
    over_cap: Literal["truncate", "truncate_oldest", "refuse"] = "truncate"
    old_window: Literal["refuse", "clip"] = "refuse"
    event_types_required: bool = False

    step_up_single_use: bool = False
    step_up_ttl: Seconds = 300
    access_token_ttl: Annotated[int, msgspec.Meta(ge=1)] = 900
    clock_skew: float = 0
    acr: Literal["honoured", "weak"] = "honoured"
    max_age: Literal["honoured", "ignored"] = "honoured"
    step_up_token: Literal["any", "access_token", "id_token", "paste"] = "any"

    disorder: Seconds = 0
    empty_page_every: Annotated[int, msgspec.Meta(ge=2)] | None = None
    repeats_ids: bool = False
    reads_per_minute: Annotated[int, msgspec.Meta(ge=1)] | None = None
    logs_reads: bool = False

    def changed(self, changes: dict[str, Any]) -> "Switches":
        return msgspec.convert(msgspec.structs.asdict(self) | changes, Switches)
