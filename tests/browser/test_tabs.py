"""Two tabs, reloads and interruptions on the lesson page."""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from benchmarks.learners import Tally, arrive, leave
from gradclinic.jobs.sandbox import Runner

SLOW = "import time\ntime.sleep(4)\nprint('woke', 'up')"


def test_two_tabs_stay_in_step_and_undo_reaches_both_texts(visit, shared_server, lesson):
    first = visit(shared_server, lesson.id)
    first.write("first = 1")
    second = first.new_tab(lesson.id)
    expect(second.code).to_have_text("first = 1")
    first.write("first = 2")
    expect(second.code).to_have_text("first = 2")
    second.write("second = 1")
    first.page.reload()
    expect(first.code).to_have_text("second = 1")
    first.click("Undo")
    expect(second.code).to_have_text("first = 2")

    first.write(lesson.solution)
    first.page.get_by_role("button", name="Check", exact=True).dblclick()
    second.sees("All checks passed")
    second.click("Attempts", "tab")
    expect(second.page).to_have_url(re.compile("tab=Attempts"))
    second.click(lesson.stages[1].title, "tab")
    expect(second.page).to_have_url(re.compile("stage="))
    second.page.reload()
    expect(second.page.get_by_role("tab", name=lesson.stages[1].title)).to_have_attribute(
        "aria-selected", "true"
    )
    expect(second.page.get_by_role("combobox", name="Attempt")).to_have_value(re.compile("^Attempt 1 "))


def test_each_result_opens_its_tab_without_a_step_in_the_history(visit, shared_server):
    learner = visit(shared_server, "upstream-gradient")
    opened, show = learner.results.get_by_role("tab", selected=True), "Show this input in the graph"
    for act in (learner.run, learner.run, lambda: learner.click(show)):
        act()
        expect(opened).to_have_text("Graph")
        learner.check()
        expect(opened).to_have_text("Checks")
    assert "?" not in learner.page.url
    learner.click("Attempts", "tab")
    expect(learner.page).to_have_url(re.compile("tab=Attempts"))
    learner.page.go_back()
    expect(opened).to_have_text("Graph")


def test_text_from_another_browser_replaces_nothing_for_good(visit, shared_server, lesson):
    here, there = visit(shared_server, lesson.id), visit(shared_server, "healthz")
    here.write("here = 1")
    here.run()
    there.page.context.add_cookies(here.page.context.cookies())
    there.open(lesson.id).write("there = 1")
    there.run()
    here.page.reload()
    expect(here.code).to_have_text("there = 1")
    here.click("Undo")
    expect(here.code).to_have_text("here = 1")


def test_a_result_says_when_the_text_has_changed(visit, shared_server, lesson):
    learner = visit(shared_server, lesson.id)
    outdated = learner.page.get_by_text("The code has changed")
    learner.write(lesson.solution)
    learner.check()
    learner.sees("All checks passed")
    expect(outdated).to_be_hidden()
    learner.click("Reset")
    learner.page.reload()
    expect(outdated).to_be_visible()
    learner.click("Undo")
    expect(outdated).to_be_hidden()

    learner.open("playground").run()
    upload = {"name": "a.py", "mimeType": "text/plain", "buffer": b"x = 1"}
    learner.page.locator("input[type=file]").set_input_files(upload)
    expect(outdated).to_be_visible()


def test_deleting_everything_starts_another_tab_afresh(visit, shared_server, lesson):
    learner = visit(shared_server, lesson.id)
    learner.write("mine = 1")
    learner.check()
    other = learner.new_tab("progress")
    other.click("Delete everything")
    other.click("Yes, delete everything")
    expect(learner.code).to_contain_text("import torch")
    learner.run()
    learner.sees("incorrect number of gradients")


def test_stop_during_a_slow_run_leaves_the_buttons_working(visit, shared_server, lesson):
    learner = visit(shared_server, lesson.id)
    learner.write(SLOW)
    learner.click("Run")
    learner.sees("Your code is running")
    learner.click("Stop")
    learner.sees("woke up")
    expect(learner.page.locator(".gc-editor")).to_have_attribute("data-busy", "false")


def test_a_check_waits_for_a_run_that_was_left(visit, shared_server, lesson):
    learner = visit(shared_server, lesson.id)
    learner.write(SLOW.replace("4", "8"))
    learner.click("Run")
    learner.sees("Your code is running")
    learner.click("Home", "link")
    learner.page.locator(f".st-key-card-{lesson.id} a").click()
    learner.write(lesson.solution)
    learner.check()
    learner.sees("All checks passed")


def test_a_queued_run_shows_its_place_and_keeps_the_open_tab(visit, shared_server, lesson):
    async def fill_every_slot():
        sleepers = await arrive(shared_server, [lesson], Runner("unused").capacity)
        for sleeper in sleepers:
            sleeper.files = ["import time; time.sleep(9)"]
        await asyncio.gather(*(sleeper.act("run", Tally()) for sleeper in sleepers))
        await leave(sleepers)

    learner = visit(shared_server, lesson.id)
    learner.run()
    learner.click("Slots", "tab")
    learner.write(lesson.solution)
    with ThreadPoolExecutor() as threads:
        crowd = threads.submit(asyncio.run, fill_every_slot())
        place = learner.page.get_by_text("You are number 1 in the queue")
        while not place.is_visible():  # until the sleepers have all started
            assert not crowd.done()
            learner.page.keyboard.press("Control+Enter")
            place.or_(learner.page.locator(".gc-editor[data-busy=false]")).first.wait_for()
        expect(learner.page.locator(".gc-slots")).to_be_visible()
        crowd.result()
    expect(learner.page.locator(".gc-editor")).to_have_attribute("data-busy", "false")
    expect(place).to_be_hidden()
    expect(learner.page.locator(".gc-slots .gc-label").filter(visible=True)).to_have_text(["✓ fits"] * 3)
