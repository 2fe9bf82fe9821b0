"""The two files, read as a page or the command would."""

from dashboard.forms.reconcile import read_inbox
from deliveries.receipts import fetched
from deliveries.receipts.held import HeldFile
from deliveries.receipts.inbox import Inbox


def held(content):
    file = HeldFile()
    file.write(content.encode() if isinstance(content, str) else content)
    return file


def inbox_of(content):
    return read_inbox(held(content))


def events_of(content, inbox=None):
    return fetched.read(held(content), inbox or Inbox())
