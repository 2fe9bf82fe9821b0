"""The view behind each form that changes something."""

from functools import partial
from http import HTTPStatus
from typing import TYPE_CHECKING, Any, ClassVar

from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django.views import View

from accounts.roles import Ability
from accounts.sign_in import flows
from accounts.sign_in.provider import SignInError
from accounts.step_up import StepUpRequiredError
from dashboard.access import PersonRequest
from dashboard.forms import held_forms
from dashboard.forms.base import PlainForm

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise


class ActionView(View):
    """Handles a form that may be shown on any page.

    If the action fails, the view's own page shows the form again, filled in and with the reason.
    """

    request: PersonRequest
    allowed: ClassVar[Ability]
    form_class: ClassVar[type[PlainForm]] = PlainForm
    template_name = "action.html"
    title: "StrOrPromise"
    button: "StrOrPromise"
    nothing_done: "StrOrPromise" = _("Nothing was saved.")
    subject: str  # names the object that is acted on, in a few words
    back_url: str

    def setup(self, request: HttpRequest, *args: Any, **kwargs: Any) -> None:
        super().setup(request, *args, **kwargs)
        self.load()

    def load(self) -> None:
        """Finds the object that is acted on, and sets `subject` and `back_url`."""

    def perform(self, form: Any) -> str | None:
        """Acts on a valid form, and returns the next URL, or None for `back_url`.

        Calling this twice must be harmless. May raise ValidationError or StepUpRequiredError.
        """
        raise NotImplementedError

    def get_form(self, data: QueryDict | None) -> PlainForm:
        return self.form_class(data)

    def get_context_data(self, form: Any) -> dict[str, Any]:
        return {}

    def get(self, request: PersonRequest, **kwargs: Any) -> HttpResponse:
        held = held_forms.find(request)
        if held is None:
            return self.show(self.get_form(None))
        if held.result_url:
            return redirect(held.result_url)
        if not held.interruption:
            return self.submit(held_forms.data_of(held))
        form = self.get_form(held_forms.data_of(held))
        return self.show(form, gettext(held.interruption), was_redacted=held.was_redacted)

    def post(self, request: PersonRequest, **kwargs: Any) -> HttpResponse:
        return self.submit(request.POST)

    def submit(self, data: QueryDict) -> HttpResponse:
        form = self.get_form(data)
        if not form.is_valid():
            return self.show(form, status=HTTPStatus.BAD_REQUEST)
        try:
            url = self.perform(form) or self.back_url
        except ValidationError as error:
            form.add_error(None, error)
            # Otherwise, reloading this page would submit the held form again.
            held_forms.interrupt(self.request, self.request.get_full_path(), error.messages[0])
            return self.show(form, status=HTTPStatus.CONFLICT)
        except StepUpRequiredError:
            return self._step_up(form, data)
        held_forms.finish(self.request, url)
        return redirect(url)

    def show(
        self, form: PlainForm, interruption: str = "", *, status: int = 200, **context: Any
    ) -> HttpResponse:
        context |= {"view": self, "form": form, "interruption": interruption}
        context |= self.get_context_data(form)
        return render(self.request, self.template_name, context, status=status)

    def _step_up(self, form: PlainForm, data: QueryDict) -> HttpResponse:
        to_provider = partial(flows.begin, self.request, flows.Purpose.STEP_UP)
        try:
            return held_forms.hold(self.request, self.form_class, data, to_provider)
        except SignInError as error:
            return self.show(form, str(error), status=HTTPStatus.SERVICE_UNAVAILABLE)
