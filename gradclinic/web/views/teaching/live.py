"""The Live tab: the class's progress on one assignment."""

from html import escape

import plotly.graph_objects as go
import streamlit as st

from gradclinic.classroom.assignment import Assignment
from gradclinic.classroom.live import STUCK_CHECKS, STUCK_TIME
from gradclinic.reports.questions import title
from gradclinic.store import Classroom, assignments, records, students
from gradclinic.store.live import Live, Stuck, snapshot
from gradclinic.web.views import grades
from gradclinic.web.views.markup import count, details
from gradclinic.web.views.teaching import address
from gradclinic.web.views.teaching.actions import every
from gradclinic.web.views.teaching.invitation import invitation_html
from gradclinic.web.views.teaching.student_work import select_student
from gradclinic.web.views.teaching.text import note, part_title, table_html

REFRESH_SECONDS = 5
MOST_NAMED = 32  # more columns have no room for names and numbers
COMMONEST = 5
# The colours differ in lightness too. A value below 0 is a student who has sent no Check.
SCALE = [
    [0, "rgba(128,140,153,0.13)"],
    [0.49, "rgba(128,140,153,0.13)"],
    [0.5, "#fbd9a5"],
    [0.6, "#d9e8cf"],
    [0.999, "#86cdc6"],
    [1, "#0b7285"],
]

LEGEND = "Grey has no Check yet, and a number is the share of the points."


def _cell(share: float | None) -> str:
    return "" if share is None else "✓" if share == 1 else f"{share:.0%}"


def _plain(text: str) -> str:
    return escape(text, quote=False)  # Plotly doesn't know &quot;


def heatmap(parts: list[str], columns: list[list[float | None]], names: list[str] | None) -> go.Figure:
    """A column for each student, so that a large class fits on a projector."""
    rows = list(zip(*columns, strict=True))
    labels = [f"{_plain(name)}  <b>{row.count(1)} ✓</b> " for name, row in zip(parts, rows, strict=True)]
    roomy, shown = len(columns) <= MOST_NAMED, names or [""] * len(columns)
    trace = {
        "type": "heatmap",
        "z": [[-1 if share is None else share for share in row] for row in rows],
        "text": [[_cell(share) for share in row] for row in rows],
        "customdata": [list(map(_plain, shown))] * len(rows),
        "texttemplate": "%{text}" if roomy else "",
        "hovertemplate": "%{customdata} %{text}<extra></extra>",
        "colorscale": SCALE,
        "zmin": -1,
        "zmax": 1,
        "showscale": False,
        "xgap": 2 if roomy else 0,
        "ygap": 2,
    }
    named = roomy and names is not None
    plain = {"fixedrange": True, "showgrid": False, "zeroline": False, "automargin": True}
    across = {
        "tickvals": list(range(len(shown))),
        "ticktext": [_plain(name[:24]) for name in shown],
        "tickangle": -45,
    }
    layout = {
        "height": 10 + 34 * len(parts) + 100 * named,
        "margin": {"l": 0, "r": 0, "t": 0, "b": 0},
        "xaxis": plain | (across if named else {"showticklabels": False}),
        "yaxis": plain | {"tickvals": list(range(len(parts))), "ticktext": labels, "autorange": "reversed"},
    }
    return go.Figure([trace], layout)


def _trouble(stuck: Stuck) -> str:
    check = grades.summary(stuck.grade) if stuck.grade else ""
    if stuck.grade and (failed := stuck.grade.first_failure):
        check = f"Check: {failed.name.replace('`', '')}"
    return ". ".join(filter(None, (check, stuck.finding and f"Run: {title(stuck.finding)}")))


def _stuck(live: Live, names: dict[str, str] | None) -> None:
    minutes = STUCK_TIME.seconds // 60
    rule = f"Stuck means {STUCK_CHECKS} Checks or {minutes} minutes on a lesson without gaining a stage."
    if not live.stuck:
        return note(f"Nobody is stuck. {rule}")
    rows = [
        (
            *([names.get(each.student, "")] if names else []),
            part_title(each.lesson),
            f"{each.since.time.seconds // 60} min, {count(each.since.checks, 'Check')}",
            _trouble(each),
        )
        for each in live.stuck
    ]
    st.html(table_html(f"Stuck: {len(rows)}", [*["Student"] * bool(names), "Lesson", "For", "On what"], rows))
    note(rule)


def _commonest(live: Live) -> None:
    found = [(title(kind), part_title(at), str(n)) for (at, kind), n in live.findings.most_common(COMMONEST)]
    if found:
        st.html(table_html("Commonest findings", ("Finding", "Lesson", "Students"), found))
    wrong = [
        (title(question), title(option) or "Another answer", str(n))
        for (question, option), n in live.wrong.most_common(COMMONEST)
    ]
    if wrong:
        st.html(table_html("Commonest wrong answers", ("Question", "Misconception", "Students"), wrong))
    if unsure := [(title(question), str(n)) for question, n in live.unsure.most_common(COMMONEST)]:
        st.html(table_html("Answered “I don’t know”", ("Question", "Students"), unsure))
    if not (found or wrong or unsure):
        note("The commonest findings and wrong quiz answers will appear here.")


@every(REFRESH_SECONDS)
def _board(room: Classroom, assignment: Assignment, projector: bool) -> None:
    if assignment not in assignments.listed(room):  # it was edited or deleted in another tab
        st.rerun()
    members, live = students.members(room), snapshot(room, assignment)
    shares = {student: [part.share for part in mark.parts.values()] for student, mark in live.marks.items()}
    order = [student for student in members if student in shares]
    joined = sum(member.joined_at is not None for member in members.values())
    waiting = f" {count(n, 'Check')} being graded." if (n := records.ungraded(room)) else ""
    note(f"{joined} of {count(len(members), 'student')} joined.{waiting} {LEGEND}")
    if not order:
        return
    parts = [part_title(name) for name in live.marks[order[0]].parts]
    names, columns = {student: members[student].label for student in order}, [shares[each] for each in order]
    if projector:  # in the order of their names, a student could be found by counting
        columns.sort(key=lambda column: [-1 if share is None else share for share in column], reverse=True)
    figure = heatmap(parts, columns, None if projector else list(names.values()))
    alt = "Each student's progress on each lesson. The same is in a table below."
    st.plotly_chart(figure, config={"displayModeBar": False}, alt=alt, key="heatmap")
    left, right = st.columns([3, 2], gap="medium")
    with left:
        _stuck(live, None if projector else names)
    with right:
        _commonest(live)
    labels = map(str, range(1, len(order) + 1)) if projector else names.values()
    rows = ((label, *map(_cell, column)) for label, column in zip(labels, columns, strict=True))
    st.html(details("The heatmap as a table", table_html("Progress", ("Student", *parts), rows)))


def show(room: Classroom) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        assignment = address.select_assignment(assignments.listed(room))
        projector = st.toggle("Projector mode", key="projector", bind="query-params")
        if assignment and not projector:
            address.go({"student": None})  # so that choosing anyone opens their work
            select_student(students.members(room))
    if projector or not assignment:
        st.html(invitation_html(room))
    if assignment:
        _board(room, assignment, projector)
    else:
        note("When the class has an assignment, its progress is shown here.")
