"""A lesson: its story and task, the editor, and the results."""

from html import escape

import streamlit as st

from gradclinic.course import Lesson
from gradclinic.reports.grade import Grade
from gradclinic.reports.run import Run
from gradclinic.store import Student
from gradclinic.web.session import user
from gradclinic.web.session.editor import Workspace
from gradclinic.web.views import (
    attempts,
    drills,
    editor,
    findings,
    grades,
    marks,
    outline,
    quiz,
    results,
    task,
    workbench,
)
from gradclinic.web.views.introduction import show_introduction
from gradclinic.web.views.lesson_text import show_text
from gradclinic.web.views.markup import heading, local_time, tag


def _debrief(lesson: Lesson, workspace: Workspace, passing_source: str) -> None:
    if until := workspace.closed_until():
        st.caption(
            f"A teacher keeps the debrief and the reference solution closed until {local_time(until)}."
        )
    else:
        show_text(f"{lesson.debrief}\n\n#### Your file and the reference solution")
        st.html(grades.diff_html(passing_source, lesson.solution))


def _tabs(lesson: Lesson, workspace: Workspace) -> None:
    run_tabs, result = results.run_tabs(workspace), workspace.result
    tabs = {**run_tabs, **results.payoff_tab(workspace)}
    if grade := workspace.grade:
        tabs["Checks"] = lambda: st.html(grades.checks_html(grade, lesson))
    if workspace.stored.attempts:
        tabs["Attempts"] = lambda: attempts.show(workspace)
    if passed := workspace.stored.passed:
        tabs["Debrief"] = lambda: _debrief(lesson, workspace, passed.source)
    # A new result opens its tab, but a new Run keeps the view of a Run that the learner chose.
    key, stamp = f"workspace result {lesson.id}", (editor.result_id(workspace), id(workspace.failing_run))
    if st.session_state.get(key, stamp) != stamp:
        choice = results.tab_choice(workspace)
        if workspace.failing_run:
            choice.open(next(iter(run_tabs)))
        elif isinstance(result, Grade) and result.checks:
            choice.open("Debrief" if result.status == "passed" else "Checks")
        elif isinstance(result, Run) and run_tabs and choice.name not in run_tabs:
            choice.open(next(iter(run_tabs)))
    st.session_state[key] = stamp
    results.show_tabs(workspace, tabs)


def _failing_input(workspace: Workspace, source: str) -> None:
    """The style sheet hides these buttons once the editor's text differs from the Check's."""
    with st.container(horizontal=True, gap="xsmall", key="failing-input"):
        st.button("Show this input in the graph", on_click=workspace.run_failing_input)
        message = "The demo now makes the failing call."
        st.button("Copy it into the demo", on_click=lambda: editor.load(source, message, to_end=True))


def _verdict(lesson: Lesson, workspace: Workspace, links: dict[str, st.Page]) -> None:
    if isinstance(student := user.visitor(), Student):
        for line in marks.for_lesson(student.standing(lesson.id), lesson.id):
            st.html(tag("span", "gc-dim", escape(line)))
    if isinstance(result := workspace.result, Run):
        st.html(findings.run_html(result, workspace.services.catalog, in_lesson=True))
    elif result:
        st.html(grades.verdict_html(result, lesson))
        if source := workspace.failing_source:
            _failing_input(workspace, source)
        if result.status == "passed" and lesson.id not in workspace.services.catalog.lessons:
            drills.show_next()
        elif result.status == "passed":
            following = workspace.services.catalog.after(lesson)
            label = f"Next lesson: {following.about.title}" if following else "Back to the course"
            with st.container(key="next"):
                st.page_link(links[following.id if following else "home"], label=f"{label} →")


def _details(lesson: Lesson, workspace: Workspace) -> None:
    _tabs(lesson, workspace)
    if not (workspace.action_id or workspace.checks):
        quiz.show_prediction(lesson)  # last, as it may wait for its question


def _text(lesson: Lesson, workspace: Workspace, links: dict[str, st.Page]) -> None:
    about = lesson.about
    with st.container(horizontal=True, vertical_alignment="center"):
        st.html(heading(1, about.title, f"{about.track} · {about.minutes} min"))
        st.html('<a href="#task">Skip to the task</a>', width="content")
        outline.show(lesson, links)
    with st.container(key="story", gap="xsmall"):
        show_introduction(lesson, workspace.services.catalog)
    with st.container(key="task", gap="xsmall"):
        task.show(lesson, workspace)


def show(lesson: Lesson, links: dict[str, st.Page]) -> None:
    workspace = user.workspace(lesson, lesson.starter)
    if lesson.about.compiles:
        workspace.services.clinic.runner.start_second()
    workbench.show(
        workspace,
        text=lambda: _text(lesson, workspace, links),
        verdict=lambda: _verdict(lesson, workspace, links),
        details=lambda: _details(lesson, workspace),
    )
