"""The tabs under a result. Each appears only when it has something to show."""

import uuid
from collections.abc import Callable, Mapping
from functools import partial

import streamlit as st

from gradclinic.reports.run import Run
from gradclinic.web.session.editor import Workspace
from gradclinic.web.views import findings, memory, payoff, stepper
from gradclinic.web.views.jacobian import show_jacobian
from gradclinic.web.views.lines import lines_html
from gradclinic.web.views.slots import slots_html
from gradclinic.web.views.tabs import TabChoice

Tabs = Mapping[str, Callable[[], object]]
LINES = "Line by line"
# Each of these needs a job of its own. The rest are drawn while hidden, so they open without the server.
ON_DEMAND = {LINES, "Training", "In action", "Memory"}
RAN = {"finished", "passed", "failed"}


def _graph(run: Run) -> None:
    built = st.session_state.get("stepper built")
    if built is None or built[0] is not run:
        built = st.session_state["stepper built"] = run, stepper.build(run.diagnosis.trace), uuid.uuid4().hex
    stepper.show(*built[1:])


def _payoff(workspace: Workspace) -> None:
    if found := workspace.payoff():
        payoff.show(found)
    else:
        st.caption("The server is too busy to run this experiment. Open this tab again in a moment.")


def _memory(workspace: Workspace) -> None:
    with st.spinner("Measuring memory…"):
        measured = workspace.memory()
    memory.show(measured)


def payoff_tab(workspace: Workspace) -> Tabs:
    """After a Run that finished, or a Check that got as far as its checks."""
    lesson, result = workspace.lesson, workspace.result
    if lesson and (lesson.payoff or lesson.training) and result and result.status in RAN:
        return {"In action" if lesson.payoff else "Training": partial(_payoff, workspace)}
    return {}


def _captioned(caption: str, tabs: Tabs) -> Tabs:
    def show(draw: Callable[[], object]) -> None:
        st.caption(caption)
        draw()

    return {name: partial(show, draw) for name, draw in tabs.items()}


def _views(run: Run, workspace: Workspace) -> dict[str, Callable[[], object]]:
    trace, jacobian = run.diagnosis.trace, run.diagnosis.jacobian
    tabs: dict[str, Callable[[], object]] = {}
    if trace.nodes:
        tabs["Graph"] = partial(_graph, run)
    if trace.calls:
        tabs["Slots"] = lambda: st.html(slots_html(trace))
    if any(call.outcome not in ("forward-raised", "no-node") for call in trace.calls):
        tabs[LINES] = lambda: st.html(lines_html(workspace.with_lines(run)))
    if jacobian:
        tabs["Jacobian"] = partial(show_jacobian, jacobian)
    return tabs


def _failing_input_tabs(run: Run, workspace: Workspace) -> Tabs:
    tabs, caption = _views(run, workspace), "On the input of the failed check."
    if run.diagnosis.has_faults or run.status != "finished" or not tabs:
        tabs["Findings"] = lambda: st.html(findings.run_html(run, workspace.services.catalog, in_lesson=True))
    else:
        caption += " Nothing is marked: a Run only compares backward with your own forward."
    return _captioned(caption, tabs)


def tab_choice(workspace: Workspace) -> TabChoice:
    choice: TabChoice = st.session_state.setdefault(f"results tab {workspace.page}", TabChoice())
    return choice


def run_tabs(workspace: Workspace) -> Tabs:
    workspace.shows_lines = tab_choice(workspace).name == LINES
    if run := workspace.failing_run:
        return _failing_input_tabs(run, workspace)
    if not (run := workspace.run):
        return {}
    tabs, lesson = _views(run, workspace), workspace.lesson
    if run.status == "finished" and (lesson.memory if lesson else LINES in tabs):
        measured = {"Memory": partial(_memory, workspace)}
        tabs = {**measured, **tabs} if lesson else {**tabs, **measured}  # the first tab opens by itself
    if workspace.run_source == workspace.result_source:
        return tabs
    return _captioned("From your last Run, on an earlier version of the file.", tabs)


def show_tabs(workspace: Workspace, tabs: Tabs) -> None:
    if not tabs:
        return
    for (name, draw), tab in zip(tabs.items(), tab_choice(workspace).show(list(tabs)), strict=True):
        if tab.open or name not in ON_DEMAND:
            with tab:
                draw()
