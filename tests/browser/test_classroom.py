"""A teacher and their students, in browsers."""

import csv
import io
import re
import zipfile
from urllib.parse import urlsplit

from playwright.sync_api import expect

ODD = "=![x](http://127.0.0.1:9/x) <b>Sample*2*</b>"
ROSTER = f"""\
Student,ID,SIS User ID,SIS Login ID,Section,Lab 1 (77)
    Points Possible,,,,,100
"Exämple, One",11,007,one,A,3
{ODD},12,008,two,A,
"Absent, Example",13,009,three,A,
"""


def choose(visitor, label, option):
    visitor.page.get_by_role("combobox", name=label).fill(option)
    visitor.page.get_by_role("option", name=option).first.click()


def download(visitor, button):
    with visitor.page.expect_download() as started:
        visitor.click(button)
    return started.value.path().read_bytes()


def sign_in(visit, server, code):
    student = visit(server, "join")
    student.page.get_by_label("Your own code").fill(code)
    student.is_accessible()
    student.click("Continue")
    student.click("Sign in")
    return student


def test_from_a_roster_to_a_gradebook(shared_server, visit, gradclinic, catalog):
    printed = gradclinic(
        "instructor", "add", "Example Teacher", GRADCLINIC_HOME=str(shared_server.home)
    ).stdout
    link = urlsplit(printed.split()[-1])
    assert link.port == shared_server.port
    teacher = visit(shared_server, f"join?{link.query}")
    teacher.click("Sign in")
    teacher.page.get_by_label("The class’s name").fill("Example class")
    teacher.click("Create the class")
    file = {"name": "canvas.csv", "mimeType": "text/csv", "buffer": ROSTER.encode("utf-8-sig")}
    teacher.page.locator("input[type=file]").set_input_files(file)
    teacher.sees("3 new. It is a Canvas export.")
    teacher.is_accessible()
    teacher.click("Import 3 students")
    teacher.sees("The roster is imported")
    slips = download(teacher, "Codes to print").decode()
    odd, _, first = re.findall(r"<code>(.*?)</code>", slips)
    assert "<b>Sample*2*" not in slips
    teacher.click("Assignments", "tab")
    teacher.click("Assign the ready 75-minute lab")
    teacher.sees("These solutions are public")

    lesson = catalog.lessons["gradient-count"]
    one = sign_in(visit, shared_server, first.lower().replace("-", " "))
    one.sees("– of 50 points")
    one.is_accessible()
    one.click("The quiz", "link")
    one.click("Start the quiz")
    for number in range(1, 6):
        one.sees(f"Question {number} of 5")
        one.page.get_by_role("button", name="know").click()
        expect(one.page.locator(".gc-verdict")).to_contain_text("closed")
        one.page.locator(".gc-quiz").get_by_role("button").last.click()
    one.sees("Your answers are saved")
    one.click("Your scores", "link")
    one.sees("0 of 10 points · 1 attempt")
    one.click(lesson.about.title, "link")
    one.write(lesson.solution)
    one.check()
    one.sees("10 of 10 points · 1 attempt")
    one.sees("keeps the debrief and the reference solution closed")
    two = sign_in(visit, shared_server, odd)
    two.sees(ODD)
    two.open(lesson.id).click("Thread’s code")
    two.run()
    for attempt in ("1 attempt", "2 attempts", "3 attempts", "4 attempts"):
        two.check()
        two.sees(f"6.67 of 10 points · {attempt}")
    two.open("teach").sees("This page is for instructors")

    stranger = visit(shared_server, lesson.id)
    stranger.write(lesson.solution)
    stranger.check()
    stranger.sees("keeps the debrief and the reference solution closed")
    stranger.click(lesson.stages[0].title, "tab")
    for number in range(1, len(lesson.stages[0].hints)):
        stranger.click(f"Show hint {number}")
    stranger.sees("keeps the last hint closed")
    stranger.page.request.post(f"{shared_server.url}/join", form={"code": first})  # as in another tab
    stranger.page.keyboard.press("Control+Enter")
    stranger.sees("Work in this tab doesn’t count")

    teacher.click("Live", "tab")
    expect(teacher.page.get_by_role("region", name="Stuck: 1")).to_contain_text(ODD)
    expect(teacher.page.get_by_role("region", name="Commonest findings")).to_contain_text("Missing gradient")
    expect(teacher.page.get_by_role("region", name="I don’t know")).to_contain_text("Slots")
    teacher.is_accessible()
    teacher.page.get_by_text("Projector mode").click()
    teacher.sees("To join, open")
    expect(teacher.page.locator("body")).not_to_contain_text(re.compile("Sample|Exämple"))
    teacher.page.get_by_text("Projector mode").click()
    choose(teacher, "Student", "Sample*2*")
    teacher.sees("Attempt 3 is the same as attempt 4")
    teacher.is_accessible()
    teacher.page.get_by_label("Override the score").fill("20")
    teacher.click("Save for this student")
    teacher.sees("An override needs a comment")
    teacher.page.get_by_label("Comment for the student").fill("Shown *in person*")
    teacher.click("Save for this student")
    teacher.sees("20 of 50 points (overridden)")
    two.open("class").sees("Shown *in person*")

    teacher.click("Gradebook", "tab")
    plain = list(csv.reader(io.StringIO(download(teacher, "Download as CSV").decode("utf-8-sig"))))
    assert [(row[3], row[4]) for row in plain[1:]] == [("008", "20"), ("009", ""), ("007", "10")]
    assert plain[1][0].startswith("'=")
    assert len(zipfile.ZipFile(io.BytesIO(download(teacher, "All submissions as a zip"))).namelist()) == 5
    choose(teacher, "Into the column", "Lab 1 (77)")
    teacher.sees("scaled from 50 to 100 points")
    canvas = download(teacher, "Download for Canvas").decode("utf-8-sig").splitlines()
    assert canvas[0] == ROSTER.splitlines()[0]
    assert canvas[3:] == ['"Absent, Example",13,009,three,A,', '"Exämple, One",11,007,one,A,20']

    teacher.is_accessible()

    teacher.click("Regrade", "tab")
    choose(teacher, "Lesson", lesson.about.title)
    teacher.click("Read the lesson again and regrade")
    teacher.sees("5 attempts graded again: 0 up, 0 down")
    teacher.click("Apply")
    teacher.sees("The new grades count now")
    teacher.click("Assignments", "tab")
    choose(teacher, "Edit an assignment", "Lab")
    teacher.page.get_by_label("Attempt limit").fill("1")
    teacher.click("Save the assignment")
    teacher.sees("The assignment is saved")
    one.open(lesson.id).sees("Further Checks are practice")

    teacher.click("Class", "tab")
    teacher.click("Delete the class")
    teacher.click("Yes, delete the class")
    teacher.sees("The class is deleted")
    one.page.keyboard.press("Control+Enter")
    one.sees("Your sign-in has ended")
