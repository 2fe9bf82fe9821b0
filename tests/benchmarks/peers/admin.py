"""Django's admin over Waybill's own tables and indexes: as it comes, and as an expert tunes it."""

from django.contrib import admin
from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpResponse
from django.urls import include, path

from accounts.roles import Ability
from auditlog.models import Entry, Request
from dashboard.access import allow
from deliveries.models import Delivery, Tally


class Site(admin.AdminSite):
    def has_permission(self, request):
        return True

    def get_urls(self):
        patterns = super().get_urls()
        for each in patterns:
            for pattern in getattr(each, "url_patterns", []):
                allow(Ability.READ)(pattern.callback)
        return patterns


class ReadOnly(admin.ModelAdmin):
    list_per_page = 50

    def has_module_permission(self, request):
        return True

    def has_view_permission(self, request, obj=None):
        return True

    def has_add_permission(self, request, obj=None):
        return False

    has_change_permission = has_delete_permission = has_add_permission

    def lookup_allowed(self, lookup, value, request=None):
        return True


class Deliveries(ReadOnly):
    list_display = [
        "event_id",
        "status",
        "event_type",
        "endpoint",
        "attempt",
        "response_status",
        "created_at",
    ]
    list_filter = ["status", "endpoint", "event_type"]
    search_fields = ["id", "event_id", "event_type", "error", "response_body_excerpt"]
    ordering = ["-created_at", "-id"]


class Entries(ReadOnly):
    list_display = ["number", "occurred_at", "source", "actor_name", "action", "target"]
    list_filter = ["source"]
    search_fields = ["body"]
    ordering = ["-occurred_at", "-number"]


class Requests(ReadOnly):
    list_display = ["request_id", "status", "method", "path", "source", "created_at"]
    list_filter = ["source"]
    ordering = ["-created_at", "-id"]


class Uncounted(Paginator):
    count = 10**9


class Tuned:
    paginator = Uncounted
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    list_select_related = ()


class EventType(admin.SimpleListFilter):
    title = parameter_name = "event_type"

    def lookups(self, request, model_admin):
        return [(name, name) for name in set(Tally.objects.values_list("event_type", flat=True))]

    def queryset(self, request, queryset):
        return queryset.filter(event_type=self.value()) if self.value() else queryset


class TunedDeliveries(Tuned, Deliveries):
    list_display = [name.replace("endpoint", "endpoint_id") for name in Deliveries.list_display]
    list_filter = ["status", "endpoint", EventType]

    def get_queryset(self, request):
        return super().get_queryset(request).defer("response_body_excerpt")

    def get_search_results(self, request, queryset, term):
        if term.startswith(("evt_", "whd_")):
            return queryset.filter(Q(pk=term) | Q(event_id=term)), False
        text = Q(error__icontains=term) | Q(response_body_excerpt__icontains=term)
        return queryset.filter(text) if term else queryset, False


class TunedEntries(Tuned, Entries):
    def get_queryset(self, request):
        return super().get_queryset(request).defer("body")


class TunedRequests(Tuned, Requests):
    def get_queryset(self, request):
        return super().get_queryset(request).defer("body")


default, tuned = Site("default"), Site("tuned")
for model, as_it_comes, as_tuned in [
    (Delivery, Deliveries, TunedDeliveries),
    (Entry, Entries, TunedEntries),
    (Request, Requests, TunedRequests),
]:
    default.register(model, as_it_comes)
    tuned.register(model, as_tuned)

urlpatterns = [
    path("default/", default.urls),
    path("tuned/", tuned.urls),
    path("empty/", allow(Ability.READ)(lambda request: HttpResponse())),
    path("", include("config.urls")),
]
