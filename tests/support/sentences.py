"""Model-labelled sentences about when a deposit was made, as read on Monday 4 January at 15:30.

Each line of a corpus is `label | sentence`. The label is the minute that was meant, `ask` if a
careful reader could not be sure of one, or `none` if the sentence says nothing about time.
"""

from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

BANGKOK = ZoneInfo("Asia/Bangkok")
NOW = datetime(2027, 1, 4, 15, 30, 20, tzinfo=BANGKOK)
FOLDER = Path(__file__).parents[1] / "dashboard" / "search" / "sentences"


def corpus(name):
    lines = (FOLDER / f"{name}.txt").read_text().splitlines()
    return [tuple(line.split(" | ", 1)) for line in lines if line and not line.startswith("#")]


def label_of(minute):
    return f"{minute.astimezone(BANGKOK):%Y-%m-%d %H:%M}"
