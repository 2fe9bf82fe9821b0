"""How often dateparser reads the labelled sentences rightly. It is not a dependency.

In an environment that has it: `python tests/benchmarks/peers/date_parsers.py`.
"""

import runpy
from collections import Counter
from pathlib import Path

import dateparser
from dateparser.search import search_dates

sentences = runpy.run_path(str(Path(__file__).parents[2] / "support" / "sentences.py"))
SETTINGS = {
    "RELATIVE_BASE": sentences["NOW"].replace(tzinfo=None),
    "TIMEZONE": "Asia/Bangkok",
    "RETURN_AS_TIMEZONE_AWARE": True,
    "PREFER_DATES_FROM": "past",
}


def answer(text):
    """The whole text, or else the dates within it. Finding none, or several, counts as asking."""
    # With the day first, it would read 2027-01-03 as 1 March.
    settings = SETTINGS | {"DATE_ORDER": "YMD" if text[:4].isdigit() else "DMY"}
    options = {"languages": ["th", "en"], "settings": settings}
    whole = dateparser.parse(text, **options)
    found = [whole] if whole else [time for _words, time in search_dates(text, **options) or []]
    if len(found) != 1:
        return "ask"
    [time] = found
    return sentences["label_of"](time.replace(year=time.year - 543) if time.year > 2400 else time)


if __name__ == "__main__":
    for name in ("tuned", "fresh"):
        results = Counter()
        for label, text in sentences["corpus"](name):
            found = answer(text)
            is_right = found == label or (found, label) == ("ask", "none")
            results["right" if is_right else "asked" if found == "ask" else "wrong"] += 1
        print(name, dateparser.__version__, dict(results))  # noqa: T201
