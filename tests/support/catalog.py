"""Brings the Thai catalogue up to date with the code, and compiles it. Needs no gettext.

Run it with `make translations`, fill in what is new, and run it again.
"""

import io
from pathlib import Path

from babel.messages import Catalog, mofile, pofile
from babel.messages.extract import DEFAULT_KEYWORDS, extract_from_file

ROOT = Path(__file__).parents[2]
PO = ROOT / "dashboard/locale/th/LC_MESSAGES/django.po"
MO = PO.with_suffix(".mo")
PACKAGES = ["accounts", "auditlog", "config", "dashboard", "deliveries", "gateway"]
KEYWORDS = DEFAULT_KEYWORDS | {"gettext_noop": None, "gettext_lazy": None}
JINJA2_OPTIONS = {"newstyle_gettext": "true", "silent": "false"}


def sources():
    """Each file that may hold messages, with Babel's extractor for it."""
    for package in PACKAGES:
        for path in sorted((ROOT / package).rglob("*.py")):
            yield path, "python"
    for path in sorted((ROOT / "templates").rglob("*.html")):
        yield path, "jinja2"


def in_the_code():
    found = Catalog(locale="th")
    for path, method in sources():
        messages = extract_from_file(method, path, KEYWORDS, options=JINJA2_OPTIONS)
        for _line, message, _comments, context in messages:
            found.add(message, context=context, locations=[(str(path.relative_to(ROOT)), None)])
    return found


def translated():
    with PO.open("rb") as file:
        return pofile.read_po(file)


def compiled(catalog):
    output = io.BytesIO()
    mofile.write_mo(output, catalog)
    return output.getvalue()


if __name__ == "__main__":
    thai = translated()
    thai.update(in_the_code(), no_fuzzy_matching=True, update_creation_date=False)
    with PO.open("wb") as file:
        pofile.write_po(file, thai, width=0, ignore_obsolete=True)
    MO.write_bytes(compiled(translated()))
