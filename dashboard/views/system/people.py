from typing import Any

from django.conf import settings
from django.contrib import messages
from django.db import transaction
from django.http import QueryDict
from django.urls import reverse
from django.utils.translation import gettext as _

from accounts import people
from accounts.models import Person
from accounts.roles import Ability, Role
from dashboard.forms.people import DEACTIVATED, Change, PeopleForm
from dashboard.views.actions import ActionView


class People(ActionView):
    allowed = Ability.ADMINISTER
    form_class = PeopleForm
    template_name = "system/people.html"

    def get_form(self, data: QueryDict | None) -> PeopleForm:
        everyone = Person.objects.prefetch_related("groups").order_by("-is_active", "name")
        return PeopleForm(data, everyone=list(everyone))

    def get_context_data(self, form: PeopleForm) -> dict[str, Any]:
        return {"roles": list(Role), "claim": settings.OIDC_ROLES_CLAIM}

    def perform(self, form: PeopleForm) -> str:
        # The admin's own row goes last, so that one save can hand their role to someone else.
        changes = sorted(form.changes, key=lambda change: change.person == self.request.user)
        try:
            with transaction.atomic():
                people.lock_access(change.person for change in changes)
                for change in changes:
                    self.save(change)
        except people.GrantNotRevokedError as error:  # raised once everything is saved
            messages.warning(self.request, str(error))
        if changes:
            names = ", ".join(str(change.person) for change in changes)
            messages.success(self.request, _("Saved the changes for %s.") % names)
        else:
            messages.info(self.request, _("Nothing was changed."))
        # An admin who has given up their own role can't open this page any more.
        is_admin = self.request.user in people.with_role(Role.ADMIN)
        return reverse("people" if is_admin else "overview")

    def save(self, change: Change) -> None:
        admin, person = self.request.user, change.person
        granted, revoked = change.ticked - {DEACTIVATED}, change.unticked - {DEACTIVATED}
        if granted or revoked:
            people.set_roles(admin, person, granted, shown=revoked)
        if DEACTIVATED in change.ticked | change.unticked:
            people.set_active(admin, person, is_active=DEACTIVATED in change.unticked)
