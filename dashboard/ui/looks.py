"""The look of each state: a colour and an icon, so that colour is never the only sign."""

LOOKS = {
    "good": ["healthy", "delivered", "accepted", "finished", "done", "closed", "success"],
    "wait": ["pending", "queued", "sending", "running", "sent", "requested"],
    "warn": ["degraded", "parked", "paused", "recovered"],
    "bad": ["down", "gone", "failed", "refused", "rejected", "open", "error"],
    "halt": ["disabled"],
    "off": ["canceled", "stopped", "withdrawn", "expired", "split", "waiting"],
    "unknown": ["unknown"],
}
_LOOK_OF = {state: look for look, states in LOOKS.items() for state in states}


def look(state: str) -> str:
    return _LOOK_OF.get(state, "unknown")
