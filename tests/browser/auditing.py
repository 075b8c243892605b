"""What no page may have: a serious fault of accessibility, or a width beyond the window's."""

from axe_playwright_python.sync_playwright import Axe

SHIFTS = """
window.shifted = 0;
new PerformanceObserver((list) => list.getEntries().forEach((entry) => (shifted += entry.value)))
  .observe({ type: "layout-shift" });
"""


def scroll_through(page):
    """Charts load as they come near."""
    for panel in page.locator(".panel").all():
        panel.scroll_into_view_if_needed()
        if panel.locator(".chart:visible").count() and panel.locator("[data-source] option").count():
            panel.locator(".main-svg").first.wait_for()
    page.wait_for_load_state("networkidle")
    page.evaluate("scrollTo(0, 0)")


def faults(page):
    violations = Axe().run(page).response["violations"]
    found = [
        f"{each['id']} ×{len(each['nodes'])}: {each['nodes'][0]['html'][:140]}"
        for each in violations
        if each["impact"] in ("serious", "critical")
    ]
    if (excess := page.evaluate("document.documentElement.scrollWidth - innerWidth")) > 0:
        found.append(f"{excess} px too wide")
    return found
