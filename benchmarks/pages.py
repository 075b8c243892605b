"""Every page in Chromium, light and dark, wide and narrow: accessibility, overflow, and how labs load.

python -m benchmarks.pages [FOLDER FOR SCREENSHOTS]
"""

import itertools
import statistics
import sys
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, Page, Route, sync_playwright

from benchmarks import furnishing, running
from tests.browser import chromium
from tests.browser.auditing import SHIFTS, faults, scroll_through


def open_page(browser: Browser, site: Any, scheme: Any, width: int) -> Page:
    page = browser.new_page(base_url=site.url, color_scheme=scheme, viewport={"width": width, "height": 900})
    page.context.add_cookies(
        [{"name": each.name, "value": each.value, "url": site.url} for each in site.owner.cookies]
    )
    return page


def audit(browser: Browser, site: Any, paths: list[str], shots: Path | None) -> None:
    found = 0
    for scheme, width in itertools.product(("light", "dark"), (1440, 390)):
        page = open_page(browser, site, scheme, width)
        for path in paths:
            response = page.goto(path)
            assert response and response.status == (400 if path in furnishing.REFUSALS else 200), path
            scroll_through(page)
            for fault in faults(page):
                found += 1
                print(f"{path}, {scheme}, {width} px: {fault}", flush=True)
            if shots:
                page.screenshot(path=shots / f"{scheme}-{width}{path.replace('/', '-')}.png", full_page=True)
        page.close()
    print(f"{len(paths)} pages, each in four ways: {found} serious faults.", flush=True)


def loading(browser: Browser, site: Any, labs: list[str], width: int) -> None:
    """plotly.js is held back until the first charts are in view and waiting for it."""
    painted_ms, shifts = [], []
    held: list[Route] = []
    for path in labs:
        page = open_page(browser, site, "light", width)
        page.route("**/plotly-*", lambda route: held.append(route))
        page.add_init_script(SHIFTS)
        page.goto(path, wait_until="domcontentloaded")
        if page.locator(".chart").count():
            page.locator(".chart").first.scroll_into_view_if_needed()
            page.wait_for_timeout(500)
            painted_ms.append(
                page.evaluate("performance.getEntriesByName('first-contentful-paint')[0].startTime")
            )
            page.evaluate("shifted = 0")
            held.pop().continue_()
            page.locator(".chart .main-svg").first.wait_for()
            page.wait_for_timeout(1000)
            shifts.append(page.evaluate("shifted"))
        page.close()
    print(
        f"{len(shifts)} labs at {width} px: text after {statistics.median(painted_ms):.0f} ms. "
        f"Layout shift as the charts arrive: median {statistics.median(shifts):.4f}, most {max(shifts):.4f}.",
        flush=True,
    )


def main() -> None:
    shots = Path(sys.argv[1]) if sys.argv[1:] else None
    with running.site(worker=True, **furnishing.SINGLE_SIGN_ON) as site:
        paths = furnishing.furnish(site)
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=chromium.find())
            for width in (1440, 390):
                loading(browser, site, [path for path in paths if path.startswith("/labs/")], width)
            audit(browser, site, paths, shots)


if __name__ == "__main__":
    main()
