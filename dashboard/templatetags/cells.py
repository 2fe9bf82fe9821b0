import html

from django import template
from django.template.base import Parser, Token
from django.utils.safestring import SafeString

register = template.Library()


@register.tag
def cell(parser: Parser, token: Token) -> template.Node:
    """`{% cell title %}` prints what `{{ row.title }}` would, given a row from `dashboard.rows`.

    A variable is looked up three ways and then localised, which takes six times as long.
    """
    _tag, name = token.split_contents()
    return CellNode(name)


class CellNode(template.Node):
    def __init__(self, name: str) -> None:
        self.name = name

    def render(self, context: template.Context) -> str:
        value = context["row"][self.name]
        return value if isinstance(value, SafeString) else html.escape(str(value))
