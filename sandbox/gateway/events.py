import json
from binascii import crc_hqx
from dataclasses import dataclass
from typing import Any

from sandbox.clock import DAY, Instant, iso

SETTLED = "deposit.settled"
REVERSED = "deposit.reversed"
ENDPOINT_DISABLED = "webhook.endpoint.disabled"
# Types that can't be unsubscribed from. The gateway's docs name none, but hint at reversals.
MANDATORY_TYPES = (REVERSED,)
RETENTION = 30 * DAY


@dataclass(slots=True)
class Event:
    id: str
    type: str
    sequence: int
    created_at: Instant
    object_id: str
    version: int
    amount: int  # in satang

    @property
    def reference(self) -> str:
        return f"ORD-{self.object_id[-8:]}"

    def is_kept(self, now: Instant) -> bool:
        return now - self.created_at <= RETENTION

    def record(self) -> dict[str, Any]:
        subject: dict[str, Any] = {"id": self.object_id, "version": self.version}
        if self.type != ENDPOINT_DISABLED:
            subject |= {
                "amount": self.amount,
                "currency": "THB",
                "reference": self.reference,
                "qr_payload": qr_payload(self.amount),
            }
        return {
            "id": self.id,
            "type": self.type,
            "sequence": self.sequence,
            "created_at": iso(self.created_at),
            "data": {"object": subject},
        }

    def body(self) -> bytes:
        """Returns the webhook's body, which is the same for every attempt and resend."""
        return json.dumps(self.record(), separators=(",", ":")).encode()


def qr_payload(satang: int) -> str:
    """Returns a well-formed PromptPay payload for a telephone number that can't exist."""
    baht = f"{satang / 100:.2f}"
    account = "0016A000000677010111" + "01130066000000000"
    payload = f"00020101021229{len(account)}{account}530376454{len(baht):02}{baht}5802TH6304"
    return f"{payload}{crc_hqx(payload.encode(), 0xFFFF):04X}"
