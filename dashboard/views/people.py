from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from accounts import people
from accounts.models import Person
from accounts.roles import Ability, Role
from dashboard.access import PersonRequest, allow
from dashboard.forms.people import RolesForm
from dashboard.views.refusals import cleaned, reporting


@allow(Ability.ADMINISTER)
def index(request: PersonRequest) -> HttpResponse:
    context = {
        "people": Person.objects.prefetch_related("groups").order_by("-is_active", "name"),
        "roles": list(Role),
        "claim": settings.OIDC_ROLES_CLAIM,
    }
    return render(request, "system/people.html", context)


@allow(Ability.ADMINISTER)
@require_POST
def set_roles(request: PersonRequest, pk: int) -> HttpResponse:
    person = get_object_or_404(Person, pk=pk)
    with reporting(request, _("Saved the roles of %s.") % person):
        people.set_roles(request.user, person, cleaned(RolesForm(request.POST))["roles"])
    return redirect("people")


@allow(Ability.ADMINISTER)
@require_POST
def set_active(request: PersonRequest, pk: int) -> HttpResponse:
    person = get_object_or_404(Person, pk=pk)
    with reporting(request):
        people.set_active(request.user, person, is_active=request.POST.get("active") == "yes")
    return redirect("people")
