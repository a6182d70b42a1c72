import json
import re
from xml.etree import ElementTree

from playwright.sync_api import expect


def test_the_whole_course_can_be_solved_from_the_home_page(visit, shared_server, catalog):
    learner = visit(shared_server, "")
    learner.click("Start here", "link")
    for lesson in catalog.lessons.values():
        expect(learner.page).to_have_url(f"{shared_server.url}/{lesson.id}")
        expect(learner.page.locator("h1")).to_have_text(lesson.about.title)
        expect(learner.page.locator("h1")).to_be_in_viewport()
        expect(learner.code).to_contain_text(
            re.findall(r"^(?:class|def) \w+", lesson.starter, re.MULTILINE)[0]
        )
        learner.write(lesson.solution)
        learner.check()
        learner.sees("All checks passed")
        learner.sees("Your file is the same as the reference solution")
        expect(learner.page.locator(".katex-error")).to_have_count(0)
        learner.click("Next lesson" if catalog.after(lesson) else "Back to the course", "link")
    learner.sees(f"{len(catalog.lessons)} of {len(catalog.lessons)} passed")
    visit(shared_server, "").sees(f"0 of {len(catalog.lessons)} passed")


def test_a_run_shows_the_fault_and_typing_repairs_it(visit, shared_server, lesson):
    learner = visit(shared_server, "gradient-count")
    learner.sees("Retold from")
    learner.run()
    learner.sees("incorrect number of gradients (expected 3, got 1)")
    expect(learner.page.locator(".cm-lintRange-error").first).to_contain_text("return")
    expect(learner.page.locator(".gc-graph svg").first).to_contain_text("y = Quantize")
    expect(learner.page.locator(".gc-fix p")).to_be_hidden()
    learner.click("Slots", "tab")
    expect(learner.page.locator(".gc-slots .gc-label")).to_have_text(["✓ fits", "✗ missing", "✗ missing"])

    learner.page.locator(".cm-line", has_text="return grad_x").click()
    learner.page.keyboard.press("End")
    learner.page.keyboard.type(", None, None")
    learner.run()
    learner.sees("x.grad = tensor([0.2500, 0.2500, 0.2500])")
    expect(learner.page.locator(".gc-slots .gc-label")).to_have_text(["✓ fits"] * 3)
    expect(learner.page.locator(".cm-lintRange-error")).to_have_count(0)
    learner.click("Check")
    learner.sees("1 of 3 stages passed")
    expect(learner.page.get_by_role("tab", name=lesson.stages[1].title)).to_have_attribute(
        "aria-selected", "true"
    )


def test_hints_the_threads_code_reset_and_restore(visit, shared_server, lesson):
    learner = visit(shared_server, lesson.id)
    learner.click("Show hint 1 of 3")
    learner.sees("Hint 1.")
    assert "Hint 2." not in learner.page.content()
    expect(learner.results.get_by_role("tab")).to_have_count(0)

    learner.click("Thread’s code")
    learner.check()
    learner.sees("None for the gradient of max_value")
    learner.write("mine = 1")
    learner.click("Reset")
    assert learner.text() == lesson.starter
    learner.page.reload()
    learner.click("Undo")
    assert learner.text() == "mine = 1"

    learner.click("Attempts", "tab")
    learner.click("Restore")
    learner.sees("Restored attempt 1")
    assert learner.text() == lesson.thread.source
    learner.write("mine = 2")
    learner.check()
    learner.click("Attempts", "tab")
    chooser = learner.page.get_by_role("combobox", name="Attempt")
    expect(chooser).to_have_value(re.compile("^Attempt 2 "))
    chooser.fill("Attempt 1 ")
    learner.page.get_by_role("option", name="Attempt 1 ").click()
    expect(learner.page.locator("pre.gc-diff")).to_contain_text("class Quantizer")
    learner.click(lesson.stages[0].title, "tab")
    learner.sees("Show hint 2 of 3")


def test_the_editor_indents_and_never_traps_the_keyboard(visit, shared_server):
    learner = visit(shared_server, "first-function")
    learner.write("if x:")
    learner.page.keyboard.press("Enter")
    learner.page.keyboard.press("Tab")
    learner.page.keyboard.type("rc")  # both are Streamlit's own shortcuts
    learner.page.keyboard.press("Shift+Home")  # Escape then also drops a selection
    learner.page.keyboard.press("Escape")
    learner.page.keyboard.press("Tab")
    expect(learner.code).not_to_be_focused()
    assert learner.text() == "if x:\n        rc"


def test_the_editor_completes_names_and_can_fill_the_window(visit, shared_server):
    learner = visit(shared_server, "playground")
    learner.write("ctx.save_for")
    learner.page.keyboard.type("_b")
    learner.click("save_for_backward", "option")
    learner.page.keyboard.type("(torch.exp")
    expect(learner.page.get_by_role("option")).to_have_count(0)
    assert learner.text() == "ctx.save_for_backward(torch.exp)"
    learner.click("Expand")
    assert learner.page.locator(".gc-editor").bounding_box()["width"] > 1340
    learner.run()
    expect(learner.page.locator(".gc-expanded")).to_have_count(0)


def test_the_outline_shows_progress_and_leads_to_any_lesson(visit, shared_server, lesson, catalog):
    learner = visit(shared_server, lesson.id)
    learner.write(lesson.solution)
    learner.check()
    learner.click("Course outline")
    learner.sees(f"{lesson.about.title} ✓")
    learner.page.locator(".st-key-outline").get_by_role(
        "link", name=catalog.lessons["vmap"].about.title
    ).click()
    expect(learner.page).to_have_url(f"{shared_server.url}/vmap")
    expect(learner.page.locator(".st-key-outline")).to_be_hidden()
    learner.run()
    learner.click("Home", "link")
    expect(learner.page.locator(".st-key-card-vmap")).to_contain_text("Started")


def test_a_click_during_an_endless_loop_loses_nothing(visit, shared_server, lesson):
    learner = visit(shared_server, lesson.id)
    learner.write("print('![a](/fetched) <img src=/fetched> a*b*c')\nwhile True:\n    n = 1\n")
    learner.click("Run")
    learner.sees("Your code is running")
    learner.click("Show hint 1 of 3")
    learner.sees("Is there an endless loop?")
    learner.sees("![a](/fetched) <img src=/fetched> a*b*c")
    learner.write(lesson.solution)
    learner.run()
    learner.sees("No fault found")
    assert not any("fetched" in url for url in learner.requests)


def test_the_playground_takes_a_notebook_and_gives_a_report(visit, shared_server, lesson):
    learner = visit(shared_server, "playground")
    upload = learner.page.locator("input[type=file]")
    upload.set_input_files({"name": "a.py", "mimeType": "text/plain", "buffer": b"\x89PNG\0\0\0\rIHDR"})
    learner.sees("not a text file")
    cells = [{"cell_type": "code", "source": source} for source in ("%matplotlib inline", lesson.starter)]
    upload.set_input_files(
        {"name": "a.ipynb", "mimeType": "text/plain", "buffer": json.dumps({"cells": cells}).encode()}
    )
    learner.sees("Loaded a.ipynb")
    learner.run()
    learner.sees("Fix:")
    expect(learner.results.get_by_role("link", name=lesson.about.title)).to_have_attribute("href", lesson.id)
    learner.click("Report", "tab")
    with learner.page.expect_download() as download:
        learner.click("Download the report")
    report = download.value.path().read_text()
    assert "error: gradient-count" in report and "class Quantize" in report


def test_the_playground_can_declare_a_surrogate(visit, shared_server):
    learner = visit(shared_server, "playground")
    expect(learner.code).to_contain_text("class Sigmoid")
    learner.write(learner.text().replace("return y * (1 - y)", "return grad_output * y"))
    learner.run()
    faults = learner.page.locator(".gc-finding:is(.gc-error, .gc-warning)")
    expect(faults.first).to_be_visible()
    learner.page.get_by_text("surrogate gradient on purpose").first.click()
    learner.sees("The surrogate setting has changed")
    learner.run()
    expect(faults).to_have_count(0)
    expect(learner.page.get_by_text("The surrogate setting has changed")).to_have_count(0)


def test_the_playground_has_examples(visit, shared_server, catalog):
    learner = visit(shared_server, "playground")
    learner.click("Example", "combobox")
    learner.click(catalog.lessons["helper-methods"].about.title, "option")
    learner.sees("Loaded the example")
    learner.run()
    expect(learner.page.locator(".gc-finding").first).to_contain_text("grad_output")


def test_the_home_page_shows_a_real_graph_and_the_forum_lessons(visit, shared_server):
    learner = visit(shared_server, "")
    expect(learner.page.locator(".gc-graph svg").first).to_contain_text("wrong gradient")
    expect(learner.page.locator(".st-key-forum a")).to_have_count(5)
    learner.click("Play")
    expect(learner.page.locator(".gc-panel section:visible")).to_contain_text(re.compile(r"3 of 3.*\[2, 6\]"))


def test_search_and_the_cheat_sheet(visit, shared_server):
    learner = visit(shared_server, "cheat-sheet")
    learner.sees("save_for_backward")
    learner.click("Home", "link")
    learner.page.get_by_label("Search the lessons").fill(
        "FBackward returned an incorrect number of gradients (expected 2)"
    )
    learner.page.keyboard.press("Enter")
    learner.page.locator(".st-key-matches a").first.click()
    expect(learner.page).to_have_url(f"{shared_server.url}/gradient-count")


def test_stepping_and_clicking_need_no_server(visit, shared_server):
    learner = visit(shared_server, "")
    sent = []
    learner.page.on("websocket", lambda socket: socket.on("framesent", lambda frame: sent.append(frame)))
    learner.open("helper-methods").click("Thread’s code")
    learner.run()
    panel = learner.page.locator(".gc-panel section:visible")
    expect(panel).to_contain_text("Step 2 of 3: y = Affine")
    expect(learner.page.locator(".gc-graph svg").first).to_contain_text("wrong gradient")
    frames = len(sent)

    learner.page.get_by_role("slider").press("ArrowLeft")
    expect(panel).to_contain_text("Step 1 of 3: loss = Sum")
    expect(learner.page.locator(".gc-current")).to_have_attribute("aria-label", re.compile("^loss"))
    learner.click("Play")
    expect(panel).to_contain_text(re.compile(r"Step 3 of 3: x.*\[8, 12\]"))
    learner.click("y = Affine")
    expect(panel).to_contain_text(re.compile(r"16 bytes, unchanged.*\(True, False, False\)"))
    learner.click("y = Affine")
    expect(panel).to_contain_text("Step 3 of 3")
    with learner.page.expect_download() as download:
        learner.click("Save as SVG")
    assert "y = Affine" in "".join(ElementTree.parse(download.value.path()).getroot().itertext())
    learner.page.get_by_text("The graph and its steps as tables").press("Enter")
    expect(learner.page.get_by_role("table", name="Pass 1").get_by_role("row")).to_have_count(4)
    assert len(sent) == frames > 0

    learner.results.get_by_role("tab", name="Jacobian").click()
    learner.sees("backward gives 8, and finite differences give 2")
    expect(learner.page.locator(".st-key-jacobian .hm")).to_have_count(3)


def test_training_shows_what_a_silent_fault_costs(visit, shared_server):
    learner = visit(shared_server, "memory-bank")
    learner.click("Thread’s code")
    learner.run()
    learner.click("Training", "tab")
    learner.sees("encoder.weight, encoder.bias never changed")
    expect(learner.results.locator(".legendtext")).to_have_text(["yours", "reference"])


def test_a_failed_check_opens_its_input_and_copies_it_into_the_demo(visit, shared_server, catalog):
    lesson = catalog.lessons["first-function"]
    faulty = re.sub(r"return .*grad_output.*", "return 3 * grad_output.abs()", lesson.solution, count=1)
    learner = visit(shared_server, lesson.id)
    learner.write(faulty)
    learner.check()
    learner.click("Show this input in the graph")
    expect(learner.page.locator(".gc-graph svg").first).to_contain_text("out = Triple")
    learner.sees("On the input of the failed check")
    expect(learner.page.locator(".gc-verdict")).to_contain_text("Failed")
    learner.is_accessible()
    assert learner.text() == faulty

    learner.click("Copy it into the demo")
    learner.sees("The demo now makes the failing call")
    expect(learner.page.get_by_role("button", name="Copy it into the demo")).to_be_hidden()
    expect(learner.page.locator(".cm-line", has_text="out.backward(grad_output)")).to_be_in_viewport()
    learner.run()
    expect(learner.page.locator(".gc-finding").first).to_contain_text("grad_output")

    learner.write(re.sub(r"return .*grad_output.*", "return 2 * grad_output", lesson.solution, count=1))
    learner.check()
    learner.click("Show this input in the graph")
    learner.click("Jacobian", "tab")
    learner.sees("backward gives 2, and finite differences give 3")

    learner.open("module-inside-function").check()  # a module has no literal
    expect(learner.page.locator(".gc-verdict")).to_contain_text("Failed")
    expect(learner.page.locator(".st-key-failing-input")).to_have_count(0)


def test_the_editor_scrolls_to_the_line_of_the_first_finding(visit, shared_server):
    learner = visit(shared_server, "backward-never-called")
    learner.click("Thread’s code")
    learner.run()
    expect(learner.page.locator(".cm-lintRange-error").first).to_be_in_viewport()
