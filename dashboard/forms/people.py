from django import forms
from django.utils.translation import gettext_lazy as _

from accounts.roles import Role
from accounts.step_up import MAX_TOKEN_LENGTH
from dashboard.forms.base import PlainForm


class PasteForm(PlainForm):
    token = forms.RegexField(
        r"^[!-~]+\Z",
        label=_("Step-up token"),
        max_length=MAX_TOKEN_LENGTH,
        strip=True,
        widget=forms.PasswordInput({"autocomplete": "off"}),
        error_messages={"invalid": _("Paste the token alone, with no spaces in it.")},
    )


class RolesForm(PlainForm):
    roles = forms.MultipleChoiceField(choices=Role.choices, required=False)
