"""Mistakes that Jinja2 would report only when a page reaches their branch."""

import pytest
from django.template import engines
from django.urls import reverse
from django.utils import translation
from hypothesis import given
from hypothesis import strategies as st
from jinja2 import UndefinedError, meta, nodes

ENV = engines["jinja2"].env
ON_EVERY_PAGE = {"request", "frame", "clock", "csrf_input"}


@pytest.fixture(scope="module")
def trees():
    return {name: ENV.parse(ENV.loader.get_source(ENV, name)[0]) for name in ENV.list_templates()}


def defined_in(tree):
    macros = {macro.name for macro in tree.find_all(nodes.Macro)}
    return macros | {name for each in tree.find_all(nodes.FromImport) for name in each.names}


def assigned_in(tree):
    return {name.name for name in tree.find_all(nodes.Name) if name.ctx == "store"}


def test_every_filter_and_macro_that_is_used_exists(trees):
    for name, tree in trees.items():
        assert {each.name for each in tree.find_all(nodes.Filter)} <= ENV.filters.keys(), name
        for each in tree.find_all(nodes.FromImport):
            assert set(each.names) <= defined_in(trees[each.template.value]), name
        calls = [call.node for call in tree.find_all(nodes.Call)]
        called = {each.name for each in calls if isinstance(each, nodes.Name)}
        known = defined_in(tree) | assigned_in(tree) | ENV.globals.keys() | {"caller", "super"}
        assert called <= known, name


@pytest.mark.slow
def test_shared_macros_take_their_data_as_arguments(trees):
    for name, tree in trees.items():
        if "macros" in name:
            assert meta.find_undeclared_variables(tree) - assigned_in(tree) <= ON_EVERY_PAGE, name


@pytest.mark.parametrize("source", ["{{ missing }}", "{% if nothing.state %}{% endif %}"])
def test_a_missing_value_fails_instead_of_showing_nothing(source):
    with pytest.raises(UndefinedError):
        ENV.from_string(source).render(nothing=None)


def test_a_value_in_a_translated_sentence_stays_text():
    template = ENV.from_string("{% trans %}Recover {{ endpoint }}{% endtrans %}")
    with translation.override("th"):
        text = template.render(endpoint="<b>100%</b>")
    assert "&lt;b&gt;100%&lt;/b&gt;" in text
    assert "Recover" not in text


@given(st.text(min_size=1).filter(str.isprintable), st.integers(min_value=0))
def test_url_gives_what_reverse_gives(text, number):
    for route, args in [
        ("overview", []),
        ("event", [text]),
        ("resend", [text]),
        ("entry", [number]),
        ("export", ["actions", "csv"]),
    ]:
        assert ENV.globals["url"](route, *args) == reverse(route, args=args)
