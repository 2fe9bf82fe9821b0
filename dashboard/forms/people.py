"""The forms for pasting a step-up token, and for editing people's roles."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django import forms
from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from accounts import people
from accounts.models import Person
from accounts.roles import Role
from accounts.step_up import MAX_TOKEN_LENGTH
from dashboard.forms.base import PlainForm

DEACTIVATED = "deactivated"


class PasteForm(PlainForm):
    token = forms.RegexField(
        r"^[!-~]+\Z",
        label=_("Step-up token"),
        max_length=MAX_TOKEN_LENGTH,
        strip=True,
        widget=forms.PasswordInput({"autocomplete": "off"}),
        error_messages={"invalid": _("Paste the token alone, with no spaces in it.")},
    )


@dataclass(frozen=True)
class Change:
    """What an admin ticked and unticked in one person's row: roles, and DEACTIVATED."""

    person: Person
    ticked: set[str]
    unticked: set[str]


class PeopleForm(PlainForm):
    """Everyone's roles and access, as checkboxes with values such as `7:lead`.

    `shown` holds the ticks that the page was rendered with, so only this admin's changes are saved.
    """

    ticks = forms.MultipleChoiceField(required=False)
    shown = forms.CharField(required=False)
    effect_seen = forms.CharField(widget=forms.HiddenInput, required=False)

    def __init__(self, data: Any, *, everyone: Sequence[Person]) -> None:
        super().__init__(data)
        self.everyone = everyone
        ticks = [f"{person.pk}:{name}" for person in everyone for name in [*Role, DEACTIVATED]]
        self.fields["ticks"].choices = [(tick, tick) for tick in ticks]  # type: ignore[attr-defined]

    @property
    def saved_ticks(self) -> str:
        """The value for `shown`, without the provider's roles, whose checkboxes are disabled."""
        return " ".join(
            f"{person.pk}:{name}"
            for person in self.everyone
            for name in sorted(_saved_ticks_of(person))
            if name == DEACTIVATED or not settings.OIDC_ROLES_CLAIM
        )

    @property
    def changes(self) -> list[Change]:
        ticks = set(self["ticks"].data or [])
        shown = set((self["shown"].data or "").split())
        changes = []
        for person in self.everyone:
            names = {f"{person.pk}:{name}": str(name) for name in [*Role, DEACTIVATED]}
            ticked = {names[tick] for tick in names.keys() & (ticks - shown)}
            unticked = {names[tick] for tick in names.keys() & (shown - ticks)}
            if ticked or unticked:
                changes.append(Change(person, ticked, unticked))
        return changes

    @property
    def rows(self) -> list[tuple[Person, set[str]]]:
        """Each person and their ticks: what is saved now, with this admin's changes applied."""
        ticks = {person: _saved_ticks_of(person) for person in self.everyone}
        for change in self.changes:
            ticks[change.person] = (ticks[change.person] | change.ticked) - change.unticked
        return list(ticks.items())

    def clean(self) -> dict[str, Any]:
        for change in self.changes:
            if DEACTIVATED in change.ticked and people.is_mirror_operator(change.person):
                effect = gettext(
                    "The mirror reads as %s. Deactivating them disconnects it: Waybill then sees "
                    "no delivery and warns of no outage, until an admin connects it again."
                ) % str(change.person)
                if not self.has_confirmed("effect_seen", effect):
                    raise ValidationError([effect, gettext("Press Save again to go ahead.")])
        return self.cleaned_data


def _saved_ticks_of(person: Person) -> set[str]:
    return {*map(str, person.roles), *([] if person.is_active else [DEACTIVATED])}
