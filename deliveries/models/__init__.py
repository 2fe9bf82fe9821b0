from deliveries.models.commands import Command, QuotaUse
from deliveries.models.double_credits import DoubleCredit
from deliveries.models.events import HandledMark, Note, WaitingEvent
from deliveries.models.incidents import Incident, Notice
from deliveries.models.mirror import Delivery, Endpoint, FailedAttempt, Hour, Status, Tally
from deliveries.models.reconcile import Reconciliation, Reference, StagedItem, Workspace
from deliveries.models.replays import DuplicateTest, Replay, ReplayEvent, Slice

__all__ = [
    "Command",
    "Delivery",
    "DoubleCredit",
    "DuplicateTest",
    "Endpoint",
    "FailedAttempt",
    "HandledMark",
    "Hour",
    "Incident",
    "Note",
    "Notice",
    "QuotaUse",
    "Reconciliation",
    "Reference",
    "Replay",
    "ReplayEvent",
    "Slice",
    "StagedItem",
    "Status",
    "Tally",
    "WaitingEvent",
    "Workspace",
]
