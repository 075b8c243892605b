"""Works through a lab in the browser, as a learner who has the lab's files open beside it.

What takes long is awaited with `wait_for`. Whenever `expect` looks in vain, it describes the whole page.
"""

import html
import json
import re

from playwright.sync_api import expect

from brrrlab.core import quantities
from labs.format import params, prose
from labs.format.expressions import ExpressionError
from labs.format.expressions.scope import Scope
from labs.format.steps import challenge as challenges
from labs.format.steps import question as questions

MOST_ACCOUNTS = 1000


def write(scope, source):
    scope.locator(".ace_editor").click()
    scope.page.keyboard.press("Control+A")
    scope.page.keyboard.insert_text(source)


def submit(section, name):
    """Press a button, and wait until the page has swapped in the step's new state."""
    old = section.element_handle()
    section.get_by_role("button", name=name).click()
    section.page.wait_for_function("element => !element.isConnected", arg=old)


def predict(lab, step, section):
    if step.curve:
        section.get_by_text("Type the values instead").click()
        for field in section.locator(".values input").all():
            field.fill("2")
    elif step.choices:
        section.get_by_role("radio").first.check()
    else:
        section.get_by_role("textbox").fill("2")
    submit(section, "Lock it in")


def run(lab, step, section, small=True):
    experiment = lab.experiments[step.id]
    if "cpu" in experiment.devices:
        for name, value in params.resolve(experiment, {}, "cpu", small).items():
            field = section.locator(f"[name=set-{name}]")
            is_list = experiment.params[name].choices and name != experiment.sweep
            (field.select_option if is_list else field.fill)(params.write(value))
        section.get_by_role("button", name="Run", exact=True).click()
    else:
        section.get_by_role("button", name="Use the recording").first.click()
    section.locator(".status.done, .status.failed").wait_for()
    assert "failed" not in section.locator(".status").inner_text()
    section.locator(".chart").last.locator(".point").first.wait_for(state="attached")
    assert "no verdict" not in section.locator(".notes").first.inner_text()
    if "cpu" in experiment.devices:
        address = section.locator("[data-csv]").get_attribute("href").replace(".csv", ".json")
        assert_measured_and_diagnosed(experiment, section.page.request.get(address).json()["messages"])


def assert_measured_and_diagnosed(experiment, messages):
    """What tests/worker/test_every_experiment.py asks of the experiments that no step runs."""
    points = [message for message in messages if message["kind"] == "point"]
    gaps = [message["gap"] for message in messages if message["kind"] == "gap"]
    verdicts = {message["index"]: message["verdict"] for message in messages if message["kind"] == "verdict"}
    assert messages[-1]["state"] == "done"
    assert points
    if not experiment.ranks:  # Those count what is sent, and have no diagnosis.
        assert all(verdicts.get(index) or "pipeline" in point for index, point in enumerate(points))
    # A gap for a point that was timed says that its diagnosis failed.
    measured = [(point["variant"], point["params"]) for point in points]
    assert [gap for gap in gaps if gap["failed"] or (gap["variant"], gap["params"]) in measured] == []
    assert {each["variant"] for each in points + gaps} == set(experiment.variants)


def question(lab, step, section):
    expect(section).not_to_contain_text("This uses your measurements")  # It opens a moment after its run.
    for guess in range(len(step.choices)) if step.choices else numbers_on_the_page(lab, step, section):
        if step.choices:
            section.locator(f"[type=radio][value='{guess}']").check()
        else:
            key = quantities.from_base(
                with_measured_figures(lab, step, section, guess).number(step.answer), step.unit
            )
            section.get_by_role("textbox").fill(f"{key:.7e}")
        submit(section, "Check")
        if section.locator(".notice.good").count():
            return
    raise AssertionError(f"no answer to {step.id} was accepted")


def with_measured_figures(lab, step, section, drawn):
    """A scope in which `figure(experiment.variant)` is read from the newest run, as its download has it."""
    scope, page = Scope(lab, {}, drawn), section.page
    if scope.can_evaluate([step.answer]):
        return scope
    panel = page.request.get(page.url).text().partition(f'id="step-{step.of}"')[2]
    config = json.loads(re.search(r'<script type="application/json">(.*?)</script>', panel)[1])
    messages = page.request.get(config["runs"][0]["json"]).json()["messages"]
    points = [message for message in messages if message["kind"] == "point"]
    for message in messages:
        if message["kind"] == "verdict":
            points[message["index"]]["figures"] |= message["figures"]
    for point in points:
        scope.names[f"{step.of}.{point['variant']}"] = point["figures"]
        for name in point["figures"]:
            scope.functions[name] = lambda figures, name=name: figures[name]["value"]
    return scope


def numbers_on_the_page(lab, step, section):
    """The draws that would word the question as the page does. They depend on the account's number."""
    shown, tried = "".join(section.text_content().split()), []
    for account in range(1, MOST_ACCOUNTS):
        drawn = questions.draw(step, f"{account}/{lab.slug}")
        if drawn not in tried:
            tried.append(drawn)
            if all(piece in shown for piece in wording(lab, step, drawn)):
                yield drawn


def wording(lab, step, drawn):
    """The question's text without spaces, in pieces around any figures that come from a run."""

    def fill(source, unit):
        try:
            return Scope(lab, {}, drawn).text(source, unit)
        except ExpressionError:
            return "☐"

    text = html.unescape(re.sub("<[^>]*>", "", prose.render(step.body, fill)))
    return "".join(text.split()).split("☐")


def challenge(lab, step, section):
    if section.get_by_text("Unavailable.").count():
        assert step.language != "pytorch" or "cpu" not in step.devices
        return
    write(section, challenges.files(lab, step).solution)
    if step.log:
        section.get_by_label("What I changed").fill("All of it.")
    if step.diagnosis:
        section.get_by_role("button", name="Diagnose").click()
        section.locator(".diagnosed .headline").wait_for()
    submit_until_passed(section)
    if step.log:
        expect(section.locator(".attempt-log")).to_contain_text("Changed: All of it.")
        expect(section.get_by_label("What I changed")).to_have_value("")


def submit_until_passed(section, earlier=0):
    """A busy machine can make an honest solution too slow. Any other failure is a fault."""
    for attempt in range(earlier + 1, earlier + 5):
        section.get_by_role("button", name="Submit").click()
        graded = re.compile(rf"{attempt}\s+attempts?\s+so\s+far|does\s+not\s+count\s+as\s+an\s+attempt")
        section.filter(has_text=graded).wait_for()
        if "Too slow." not in (said := section.locator("[id^=outcome-] .notice").inner_text()):
            break
    assert "Passed." in said


def mystery(lab, step, section):
    is_recorded = section.get_by_role("button", name="Open the recording").count()
    submit(section, "Open the recording" if is_recorded else "Measure it on")
    section.get_by_text("Timeline", exact=True).click()
    section.locator(".barlayer .point").first.wait_for(state="attached")
    for stage in range(3):
        for index in range(section.get_by_role("radio").count()):
            section.get_by_role("radio").nth(index).check()
            submit(section, "Try it" if stage == 1 else "Check")
            if section.locator(".notice.good").count() > stage:
                break
    expect(section).to_contain_text("Case closed")


def calculator(lab, step, section):
    section.locator("[data-preset]").last.click()
    section.get_by_role("textbox").first.fill("nonsense")
    expect(section.locator(".error")).not_to_be_empty()
    section.get_by_role("textbox").first.fill("3")
    expect(section.locator(".error")).to_be_empty()


def written(lab, step, section):
    section.get_by_role("textbox").fill("It waits for something other than what I expected.")
    submit(section, "Hand it in")
    expect(section).to_contain_text("A model answer")
    if section.get_by_role("checkbox").count():  # In a class, staff mark it.
        section.get_by_role("checkbox").first.check()
        submit(section, "Save my assessment")
        expect(section).to_contain_text(f"Self-assessed: 1 of {len(step.rubric)}.")


ACTIONS = {each.__name__: each for each in (predict, run, question, challenge, mystery, calculator, written)}


def finish(page, lab, actions=ACTIONS):
    page.goto(f"/labs/{lab.slug}/")
    for step in lab.steps:
        if step.kind in actions:
            actions[step.kind](lab, step, page.locator(f"#step-{step.id}"))
