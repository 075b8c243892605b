from django import template
from django.templatetags.static import static
from django.utils.safestring import SafeString, mark_safe

from labs import prose, quantities
from webapp import plotly_js

register = template.Library()


@register.simple_tag
def plotly_url() -> str:
    return static(plotly_js.static_name())


@register.filter
def inline_markdown(text: str) -> SafeString:
    return mark_safe(prose.render_inline(text))


@register.filter
def highlight(code: str, language: str = "python") -> SafeString:
    return mark_safe(prose.highlight(code, language))


@register.filter
def quantity(value: float, unit: str = "") -> str:
    return quantities.show(value, unit)
