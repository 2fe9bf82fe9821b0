from django.conf import settings
from django.db import models
from django.utils.translation import gettext_lazy as _

from deliveries.models.events import HandledMark
from deliveries.models.mirror import Endpoint
from deliveries.models.replays import DuplicateTest


class DoubleCreditQuerySet(models.QuerySet["DoubleCredit"]):
    def unsettled(self) -> "DoubleCreditQuerySet":
        return self.filter(settled_at=None)


class DoubleCredit(models.Model):
    """An event that was probably credited twice, and how that was settled."""

    class Source(models.TextChoices):
        ACCEPTED = "accepted", _("It was credited by hand, and our server accepted it too.")
        UNANSWERED = (
            "unanswered",
            _("It was credited by hand, and our server may have processed it without answering."),
        )
        TWO_PEOPLE = "two_people", _("More than one person has marked it as credited by hand.")
        RESENT = (
            "resent",
            _("Our server accepted it twice, and has failed the test of skipping duplicates."),
        )
        TEST = "test", _("It was resent as a duplicate test, and our server credited it again.")

    endpoint = models.ForeignKey(Endpoint, models.PROTECT, related_name="double_credits")
    event_id = models.CharField(db_index=True)
    source = models.CharField(choices=Source)
    mark = models.ForeignKey(HandledMark, models.SET_NULL, related_name="double_credits", null=True)
    test = models.OneToOneField(DuplicateTest, models.PROTECT, related_name="+", null=True)
    found_at = models.DateTimeField()
    settled_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, related_name="+", null=True
    )
    settled_at = models.DateTimeField(null=True)
    settlement = models.TextField(blank=True)

    objects = DoubleCreditQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["mark", "source"], name="double_credit_once")
        ]

    def __str__(self) -> str:
        return f"double credit of {self.event_id}"
