"""Lecture mode: a lesson's graph and the steps of its backward pass, large enough for a projector."""

import uuid

import streamlit as st

from gradclinic.course import Lesson
from gradclinic.jobs.sandbox import Busy
from gradclinic.reports.run import Run
from gradclinic.store import Instructor
from gradclinic.web.services import services
from gradclinic.web.views import findings, stepper
from gradclinic.web.views.markup import local_time
from gradclinic.web.views.style import STATIC
from gradclinic.web.views.teaching import address
from gradclinic.web.views.teaching.text import lesson_labels, note

SIZES = {"0.8": "Smaller", "1": "Large", "1.3": "Larger"}


def _scripts(lesson: Lesson, *, closed: bool) -> dict[str, tuple[str, str]]:
    """Each with its label. A known mistake is most of the solution, so it is closed with it."""
    found = {"starter": ("The starter", lesson.starter)}
    if lesson.thread:
        found["thread"] = ("The thread’s code", lesson.thread.source)
    if not closed:
        found["solution"] = ("The solution", lesson.solution)
        for each in lesson.mistakes:
            found[f"wrong-{each.name}"] = (f"Mistake: {each.name.replace('_', ' ')}", each.source)
    return found


def _run(instructor: Instructor, lesson: Lesson, source: str) -> tuple[Run, str]:
    """With a stamp for the stepper. The last one is kept, so that changing the view runs nothing."""
    if (last := st.session_state.get("lecture run")) is None or last[0] != source:
        with st.spinner("Running the script…"):
            run = services().clinic.run(source, lesson, owner=instructor.learner.id)
        last = source, run, uuid.uuid4().hex
        if run.status == "finished":
            st.session_state["lecture run"] = last
    return last[1], last[2]


def _stage(instructor: Instructor, lesson: Lesson, source: str, view: str) -> None:
    if view == "Code":
        st.code(source, line_numbers=True, wrap_lines=True)
        return
    try:
        run, stamp = _run(instructor, lesson, source)
    except Busy as busy:
        st.html(findings.banner("warning", "Not run.", f"{busy} Reload the page to try again."))
        return
    if view == "Graph" and run.diagnosis.trace.nodes:
        stepper.show(stepper.build(run.diagnosis.trace), stamp)
        return
    if view == "Graph":
        note("This script records no graph. Choose another script to see one.")
    st.html(findings.run_html(run, services().catalog, in_lesson=True))


def show(instructor: Instructor) -> None:
    lessons = services().catalog.lessons
    with st.container(horizontal=True, vertical_alignment="center"):
        first = next(iter(lessons))
        name = (
            address.select(
                "lecture", lesson_labels(lessons), first, {"script": None}, label="Lesson", width=280
            )
            or first
        )
        until = services().store.closed(instructor.learner).lessons.get(name)
        scripts = _scripts(lessons[name], closed=bool(until))
        labels = {key: label for key, (label, _) in scripts.items()}
        script = address.select("script", labels, "starter", width=230) or "starter"
        view = st.segmented_control(
            "View",
            ("Graph", "Code", "Findings"),
            default="Graph",
            required=True,
            label_visibility="collapsed",
        )
        size = address.select("size", SIZES, "1", width=130)
        st.button("Leave", on_click=address.go, args=(dict.fromkeys(("lecture", "script", "size")),))
    if until:
        note(f"Another class keeps this lesson’s solution closed until {local_time(until)}.")
    sheet = (STATIC / "lecture.css").read_text(encoding="utf-8")
    st.html(f"<style>.st-key-lecture {{ --gc-size: {size} }} {sheet}</style>")
    with st.container(key="lecture"):
        _stage(instructor, lessons[name], scripts[script][1], view)
