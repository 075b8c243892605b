"""A sample of what `python -m benchmarks.pages` does for every page."""

import pytest

from tests.browser.auditing import faults, scroll_through

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("scheme", "width"), [("light", 1440), ("dark", 390)])
def test_a_visitors_pages_have_no_serious_fault(visitor, scheme, width):
    visitor.emulate_media(color_scheme=scheme)
    visitor.set_viewport_size({"width": width, "height": 900})
    for path in ("/", "/devices/", "/labs/intensity/"):
        visitor.goto(path)
        scroll_through(visitor)
        assert faults(visitor) == [], path
