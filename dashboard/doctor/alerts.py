"""The check of the alert channels. It reads how their last tries went, and sends nothing."""

from datetime import datetime

from dashboard.alerts import channels
from dashboard.doctor.findings import Finding, failed, passed, unsure

SEND_A_TEST = "Have an admin send a test alert from the System page."


def alert_channels(now: datetime) -> Finding:
    standings = channels.standings()
    not_sent = channels.not_sent(now).count()
    note = f" Alerts not sent, which the System page lists: {not_sent:,}." if not_sent else ""
    if not standings:
        return unsure(f"None is set, so no one is told of an outage.{note}", "Set ALERT_URLS.")
    if causes := [f"{each.label}: {each.failure}" for each in standings if each.failure]:
        return failed(" ".join(causes) + note, "Mend the service, or its URL in ALERT_URLS.")
    if untried := [each.label for each in standings if not each.is_working]:
        return unsure(f"Not tried yet: {', '.join(untried)}.{note}", SEND_A_TEST)
    if note:
        return unsure(f"Each is working.{note}")
    return passed(f"Each took its last alert: {', '.join(each.label for each in standings)}.")
