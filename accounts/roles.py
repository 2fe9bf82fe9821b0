"""Who may do what. Services ask for an ability; only this table knows the roles."""

from collections.abc import Container
from enum import StrEnum, auto

from django.db import models
from django.utils.translation import gettext_lazy as _


class Role(models.TextChoices):
    SUPPORT = "support", _("Support")
    LEAD = "lead", _("Lead")
    AUDITOR = "auditor", _("Auditor")
    ADMIN = "admin", _("Admin")


def roles_among(names: Container[str]) -> list[Role]:
    return [role for role in Role if role in names]


class Ability(StrEnum):
    SEE_HEALTH = auto()
    READ = auto()  # deliveries, events, replays and request history
    SEND = auto()  # resend, ask for a replay, mark, note and attest
    APPROVE = auto()
    READ_AUDIT = auto()
    VERIFY = auto()
    SEE_SYSTEM = auto()
    ADMINISTER = auto()


_SUPPORT = {Ability.SEE_HEALTH, Ability.READ, Ability.SEND}
_AUDITOR = {
    Ability.SEE_HEALTH,
    Ability.READ,
    Ability.READ_AUDIT,
    Ability.VERIFY,
    Ability.SEE_SYSTEM,
}
_ADMIN = {Ability.SEE_HEALTH, Ability.SEE_SYSTEM, Ability.ADMINISTER}

ABILITIES: dict[str, set[Ability]] = {
    Role.SUPPORT: _SUPPORT,
    Role.LEAD: _SUPPORT | {Ability.APPROVE, Ability.READ_AUDIT},
    Role.AUDITOR: _AUDITOR,
    Role.ADMIN: _ADMIN,
}
SHELL_ABILITIES = _AUDITOR | _ADMIN
