"""The ways in which a trail can fail its check."""

from enum import StrEnum, auto

import msgspec
from django.utils.translation import gettext_lazy as _


class Kind(StrEnum):
    EDITED = auto()
    REMOVED = auto()
    INSERTED = auto()
    REORDERED = auto()
    CUT_OFF = auto()
    REWRITTEN = auto()
    FORGED = auto()


SENTENCES = {
    Kind.EDITED: _("Entry %(entry)d was edited."),
    Kind.REMOVED: _("Entry %(entry)d was removed."),
    Kind.INSERTED: _("Entry %(entry)d was inserted."),
    Kind.REORDERED: _("The entries were reordered, first at entry %(entry)d."),
    Kind.CUT_OFF: _("The trail was cut off from entry %(entry)d. It had reached %(through)d."),
    Kind.REWRITTEN: _(
        "The chain was recomputed, and no longer matches a signed checkpoint. "
        "The first change is from entry %(entry)d to entry %(through)d."
    ),
    Kind.FORGED: _(
        "The checkpoint at entry %(entry)d is not signed by a known key. "
        "It was forged, or its key has been taken out of AUDIT_SIGNING_KEY."
    ),
}


class Fault(msgspec.Struct, frozen=True):
    kind: Kind
    entry: int
    through: int | None = None

    def __str__(self) -> str:
        return SENTENCES[self.kind] % {"entry": self.entry, "through": self.through}


class BrokenTrailError(Exception):
    def __init__(self, fault: Fault) -> None:
        super().__init__(fault)
        self.fault = fault
