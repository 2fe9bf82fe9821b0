from datetime import datetime
from typing import Any

from django import template
from django.urls import reverse

from accounts.roles import Ability
from auditlog.bundles.manifest import Coverage, Spell
from auditlog.models import Entry
from auditlog.trail.standing import Standing
from dashboard.sentences import audit, proof
from dashboard.ui import times
from deliveries.audit import evidence
from deliveries.models import Replay

register = template.Library()


@register.simple_tag(takes_context=True)
def evidence_of(context: Any, replay: Replay) -> evidence.Evidence | None:
    """None for a reader who may see the replay but not the trail."""
    person = context["request"].user
    return evidence.of_replay(person, replay) if person.can(Ability.READ_AUDIT) else None


@register.filter
def is_at_fault(entry: Entry, standing: Standing) -> bool:
    return standing.is_at_fault(entry)


@register.filter
def coverage_notes(coverage: Coverage) -> list[str]:
    return proof.coverage_notes(coverage, _clock)


@register.filter
def blind_spell(spell: Spell) -> str:
    return proof.blind_spell(spell, _clock)


@register.filter
def entries_about(target: str) -> str:
    return reverse("audit", query={"target": target})


def _clock(time: datetime) -> str:
    return times.moment(time, with_year=True)


register.filter("findings", proof.findings)
register.filter("follow_up", audit.follow_up)
