import re

from django.utils import translation

from dashboard.ui import times
from tests.support import catalog
from tests.support.world import ENDPOINT, START

PLACEHOLDER = re.compile(r"%(?:\(\w+\))?[sd]|</?\w+>")
# Names that the gateway's Thai page also leaves in English, and units.
NOT_WORDS = {
    "Waybill",
    "CSV",
    "JSON Lines",
    "Idempotency-Key",
    "request_id",
    "English",
    "ไทย",
    "ms",
    "UTC",
}


def forms(text):
    return [text] if isinstance(text, str) else list(text)


def test_every_string_is_translated_with_its_placeholders():
    thai, wrong = catalog.translated(), []
    for message in list(catalog.in_the_code())[1:]:
        entry = thai.get(message.id, message.context)
        text = forms(entry.string)[0] if entry else ""
        expected = sorted(PLACEHOLDER.findall(forms(message.id)[-1]))
        if not text or entry.fuzzy or sorted(PLACEHOLDER.findall(text)) != expected:
            wrong.append(message.id)
    assert wrong == [], "Run `make translations`, and fill these in."


def test_the_compiled_catalogue_is_up_to_date():
    assert catalog.MO.read_bytes() == catalog.compiled(catalog.translated())


def test_no_template_has_words_outside_a_translation():
    marked = r"{% trans\b.*?{% endtrans %}|{%.*?%}|{{.*?}}|{#.*?#}"
    markup = r"<(pre|code)\b.*?</\1>|<[^>]*>"
    stray = set()
    for path in (catalog.ROOT / "templates").rglob("*.html"):
        text = re.sub(marked, "\n", path.read_text(), flags=re.DOTALL)
        stray |= set(
            re.findall(r'(?:aria-label|placeholder|title|data-label)="([A-Za-z][^"]*)"', text)
        )
        text = re.sub(markup, "\n", text, flags=re.DOTALL)
        stray |= set(re.findall(r"[A-Za-z][\w-]+(?: \w+)*", text))
    assert stray <= NOT_WORDS | {"HTTP", "only_failed"}


def test_the_choice_is_remembered_for_the_person_on_any_device(world):
    world.visitor("support").post("/language/", {"language": "th"})
    page = world.visitor("support").get(f"/endpoints/{ENDPOINT}/")
    assert '<html lang="th">' in page.text
    assert "ยังบอกไม่ได้" in page.text
    assert '<html lang="en">' in world.visitor("lead").get("/").text


def test_thai_dates_are_in_the_buddhist_era():
    with translation.override("th"):
        assert times.moment(START, with_year=True) == "21 ส.ค. 2569 10:00"
