"""Every route, against every role and against nobody."""

import re

import pytest
from django.http import HttpResponse
from django.urls import URLResolver, get_resolver, path

from tests.support.world import Visitor

ROLES = {"support", "lead", "auditor", "admin", "newcomer"}
READERS, SENDERS = {"support", "lead", "auditor"}, {"support", "lead"}

# Written apart from the views' own marks, so that a wrong mark fails. The first match decides.
WHO_MAY = [
    (r"healthz|readyz|language/|auth/(sign-in|callback|sign-out|signed-out)/", {*ROLES, None}),
    (r"metrics", set()),
    (r"", ROLES),
    (r"people/.*|system/.+", {"admin"}),
    (r"system/", {"admin", "auditor"}),
    (r"audit/verify/", {"auditor"}),
    (r"audit/.*", {"lead", "auditor"}),
    (r".*/(approve|reject|resume|stop|settle)/", {"lead"}),
    (
        r"auth/.*|marks/.*|double-credits/.*|.*/(new|resend|withdraw|note|handled|test|request|attest|confirm|acknowledge)/",
        SENDERS,
    ),
    (r".*", READERS),
]


def routes(patterns, prefix=""):
    for each in patterns:
        if isinstance(each, URLResolver):
            yield from routes(each.url_patterns, prefix + str(each.pattern))
        else:
            yield re.sub(r"<[^>]+>", "999", prefix + str(each.pattern))


def is_let_in(response):
    location = response.get("Location", "")
    return response.status_code not in (401, 403) and not location.startswith("/auth/sign-in/")


@pytest.mark.slow
@pytest.mark.parametrize("key", [*sorted(ROLES), None])
def test_each_route_lets_in_exactly_whom_it_should(world, key):
    visitor, wrong = world.visitor(key), []
    for route in sorted(routes(get_resolver().url_patterns), key=lambda route: "sign-out" in route):
        allowed = key in next(who for pattern, who in WHO_MAY if re.fullmatch(pattern, route))
        for headers in ({}, {"HX-Request": "true"}):
            responses = [visitor.get(f"/{route}", headers=headers)]
            if not allowed:
                responses.append(visitor.post(f"/{route}", headers=headers))
            wrong += [route for response in responses if is_let_in(response) != allowed]
    assert wrong == []


urlpatterns = [path("forgotten/", lambda request: HttpResponse()), *get_resolver().url_patterns]


@pytest.mark.urls(__name__)
def test_a_view_that_names_no_one_is_closed_to_all(world):
    assert {world.visitor(key).get("/forgotten/").status_code for key in ROLES} == {403}


def test_support_can_not_export_the_audit_trail(world):
    assert world.visitor("support").get("/export/actions.csv").status_code == 403


def test_a_post_with_no_csrf_token_is_refused(world):
    strict = Visitor(world)
    strict.handler.enforce_csrf_checks = True
    strict.force_login(world.person("admin"))
    assert strict.post("/system/disconnect/").status_code == 403


def test_pages_are_never_cached_and_run_only_our_own_scripts(world):
    response = world.visitor("support").get("/deliveries/")
    assert response["Cache-Control"] == "no-store"
    assert "HX-Request" in response["Vary"]
    assert "default-src 'none'" in response["Content-Security-Policy"]
    assert "unsafe" not in response["Content-Security-Policy"]


def test_metrics_need_their_token(world, settings):
    def status(token):
        return (
            world.visitor()
            .get("/metrics", headers={"Authorization": f"Bearer {token}"})
            .status_code
        )

    assert status("") == 403
    settings.METRICS_TOKEN = "open-sesame"
    assert [status("guess"), status("open-sesame")] == [403, 200]
