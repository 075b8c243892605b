"""Single sign-on and the LMS, between a browser, the whole product, and servers that are not ours."""

import json
import os
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlencode

import psutil
import pytest
from playwright.sync_api import expect

from tests.browser.auditing import faults
from tests.client import wait_for
from tests.site import ONE_WEB_PROCESS, Site
from tests.stand_ins.lms import DEEP_LINK, Lms

pytestmark = pytest.mark.slow
PROVIDER = Path(__file__).parent / "provider"
NO_WORKER = ["--no-worker", *ONE_WEB_PROCESS]
ROSTER = {
    "name": "list.csv",
    "mimeType": "text/csv",
    "buffer": b"Last name,Student ID\nByron,00412\nOther,7\n",
}


@pytest.fixture
def provider():
    """The first run downloads the packages that deno.lock names."""
    deno = Path(sys.executable).with_name("deno")
    flags = ["--quiet", "--no-config", "--lock=deno.lock", "--frozen"]
    flags += ["--allow-net=127.0.0.1", "--allow-env", "--allow-read", "--allow-sys"]
    environment = os.environ | {"DENO_TLS_CA_STORE": "system,mozilla", "DENO_NO_UPDATE_CHECK": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [deno, "run", *flags, "provider.js"]
    with subprocess.Popen(command, cwd=PROVIDER, env=environment, **pipes) as process:
        try:
            process.url = process.stdout.readline().strip()
            assert process.url, "The provider did not start."
            yield process
        finally:
            process.kill()


@pytest.fixture
def new_page(browser):
    """Each is another person's browser."""
    yield lambda: browser.new_context().new_page()
    for context in browser.contexts:
        context.close()


def press(page, name):
    page.get_by_role("button", name=name).or_(page.get_by_role("link", name=name)).first.click()


def test_people_sign_in_through_a_real_provider(new_page, provider, tmp_path):
    oidc = {"URL": provider.url, "CLIENT_ID": "brrrlab", "CLIENT_SECRET": "s3cret+/=", "LABEL": "Campus"}
    oidc |= {"ROSTER_CLAIM": "student_number", "ROSTER_FIELD": "student_id"}
    settings = {f"BRRRLAB_OIDC_{name}": value for name, value in oidc.items()}
    settings |= {"BRRRLAB_LOCAL_SIGN_UP": "0", "BRRRLAB_REQUIRE_SIGN_IN": "1"}

    def at_the_provider(page, button, login):
        press(page, button)
        page.get_by_label("Login").fill(login)
        press(page, "Continue")
        page.wait_for_url(f"{site.url}/**")

    def signed_in_as(login):
        page = new_page()
        page.goto(f"{site.url}/sign-in/")
        at_the_provider(page, "Sign in with Campus", login)
        return page

    with Site(tmp_path, flags=NO_WORKER, **settings) as site:
        provider.stdin.write(site.url)
        provider.stdin.close()
        assert "ready\n" in provider.stdout

        owner = new_page()
        owner.goto(site.owner_link)
        owner.goto(f"{site.url}/classes/")
        owner.get_by_label("Title").fill("Systems")
        for name in ("Make the class", "People", "Import a roster"):
            press(owner, name)
        owner.get_by_label("Roster").set_input_files(ROSTER)
        for name in ("Preview", "Apply"):
            press(owner, name)

        student = signed_in_as("412")
        expect(student.get_by_role("link", name="Systems")).to_be_visible()
        press(owner, "Byron")
        expect(owner.locator("main")).to_contain_text("u412")

        owner.goto(f"{site.url}/account/")
        at_the_provider(owner, "Link to Campus", "1")
        expect(owner.locator("main")).to_contain_text("This account is linked")
        assert signed_in_as("1").goto(f"{site.url}/accounts/").ok

        provider.kill()
        provider.wait()
        late = new_page()
        late.goto(f"{site.url}/labs/intensity/")
        press(late, "Sign in with Campus")
        expect(late.get_by_role("alert")).to_contain_text("The provider cannot be reached")
        assert faults(late) == []
        assert student.reload().ok and "Systems" in site.owner.get("/classes/")


def in_the_lms(page, lms, user, link):
    """The frame in which the LMS shows us."""
    page.goto(f"{lms.url}/course?{urlencode({'user': user, 'link': json.dumps(link)})}")
    return page.frame_locator("iframe")


def open_link(page, lms, user):
    with page.context.expect_page() as tab:
        press(in_the_lms(page, lms, user, 0), "Open in a new tab")
    return tab.value


def kill_all(site):
    processes = [psutil.Process(site.process.pid), *site.processes()]
    for process in processes:
        process.suspend()  # Or one would see another die, and tidy up.
    for process in processes:
        process.kill()


def test_from_a_deep_link_to_a_returned_mark_that_survives_kill_9(new_page, tmp_path):
    with Lms("") as lms:
        lms.add("grace", "Instructor")
        lms.add("ada")
        lms.add("bob")
        with Site(tmp_path, flags=NO_WORKER) as site:
            lms.tool_url = site.url
            site.owner.post_form("/lti/platforms/new/", lms.registration_form)

            picker = in_the_lms(grace := new_page(), lms, "grace", DEEP_LINK)
            picker.get_by_label("Lab").select_option("intensity")
            picker.get_by_label("Points").fill("20")
            press(picker, "Add it to the course")
            expect(picker.locator("body")).to_contain_text("The link was added.")
            assert lms.links[0]["lineItem"]["scoreMaximum"] == 20

            ada = open_link(new_page(), lms, "ada")
            step = ada.locator("#step-gain")
            step.get_by_role("textbox").fill("8x")
            before = datetime.now(UTC).replace(microsecond=0)
            step.get_by_role("button").click()
            expect(step).to_contain_text("Locked in")
            after = datetime.now(UTC)
            earned = wait_for(lambda: lms.mark("ada"))
            assert before <= datetime.fromisoformat(lms.received[0]["submission"]["submittedAt"]) <= after

            grace = open_link(grace, lms, "grace")
            press(grace, "Gradebook")
            expect(grace.get_by_role("row", name="Of bob")).to_be_visible()  # From the roster alone.
            row = grace.get_by_role("row", name="Of ada")
            wait_for(lambda: grace.reload() and "sent" in row.inner_text())
            row.get_by_role("link", name=f"{earned:g}").click()
            mark_page = grace.url

            def give(points):
                grace.goto(mark_page)
                grace.locator("[name=override]").fill(str(points))
                with grace.expect_navigation():
                    press(grace, "Save")

            # The LMS stores 11 and never answers. While the outbox waits for it, the mark changes twice.
            lms.faults["columns after storing"] = "hang"
            give(11)
            wait_for(lambda: lms.mark("ada") == 11)
            lms.faults["columns"] = "hang"
            give(12)
            give(13)
            kill_all(site)

        assert lms.mark("ada") == 11
        lms.faults.clear()
        with Site(tmp_path, flags=NO_WORKER) as site:
            lms.tool_url = site.url
            wait_for(lambda: lms.mark("ada") == 13)
        assert [score["scoreGiven"] for score in lms.received] == [earned, 11, 13]
        assert len({score["submission"]["submittedAt"] for score in lms.received}) == 1
