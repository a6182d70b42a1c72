"""A lesson's task: its stages, their hints, and the rules that every answer must follow."""

import streamlit as st

from gradclinic.course import Lesson, Stage
from gradclinic.store import NotAllowed, StoreError
from gradclinic.web.session.editor import Workspace
from gradclinic.web.views import modules
from gradclinic.web.views.lesson_text import show_text
from gradclinic.web.views.markup import details, heading, local_time, prose, tag

RULES = (
    "Your code works in float32 and float64, and keeps the inputs' dtype throughout.",
    "It leaves its arguments and `grad_output` unchanged, however `grad_output` is laid out in memory.",
    "Calls don't disturb each other, and backward can run twice, as after `backward(retain_graph=True)`.",
    "If the task asks for a Function, the gradients come from its backward.",
)
BY_HAND = (
    "**Derive the gradient by hand.** Check fails an answer that uses autograd for it (`grad`, `backward`, "
    "`jacobian`, `torch.func`, forward mode or a `grad_fn`), torch's own backward kernels or finite "
    "differences. You may use all of these in the demo, to test your work."
)


def _take_hint(workspace: Workspace, stage: int, number: int) -> None:
    try:
        taken = workspace.learner.hints_shown(workspace.page).get(stage, 0)  # perhaps more, in another tab
        workspace.learner.show_hints(workspace.page, stage, max(number, taken))
    except (NotAllowed, StoreError) as error:
        st.toast(str(error))


def _hints(stage: Stage, workspace: Workspace) -> None:
    closed_until = workspace.closed_until()
    available = len(stage.hints) - bool(closed_until)
    shown = min(workspace.stored.hints.get(stage.number, 0), available)
    with st.container(gap="xsmall"):
        for number, hint in enumerate(stage.hints[:shown], 1):
            st.info(f"**Hint {number}.** {hint}")
    label = "No more hints"
    if shown < available:
        label = f"Show hint {shown + 1} of {len(stage.hints)}"
    elif closed_until:
        label = f"A teacher keeps the last hint closed until {local_time(closed_until)}"
    # The button stays, and stays enabled, so that the keyboard focus isn't lost after the last hint.
    st.button(
        label,
        key=f"hint-{workspace.page}-{stage.number}",
        type="tertiary",
        icon=":material/lightbulb:",
        on_click=_take_hint if shown < available else None,
        args=(workspace, stage.number, shown + 1),
    )


def show(lesson: Lesson, workspace: Workspace) -> None:
    title = heading(2, "Your task", "Run shows what your code does. Check grades it.")
    st.html(f'<div id="task">{title}</div>')
    if lesson.about.by_hand:
        st.markdown(BY_HAND)
    passed = workspace.grade.stages_passed if workspace.grade else 0
    labels = [f"{'✓' if s.number <= passed else f'{s.number}.'} {s.title}" for s in lesson.stages]
    tabs = st.tabs(labels, default=labels[min(passed, len(labels) - 1)], key="stage", bind="query-params")
    for stage, tab in zip(lesson.stages, tabs, strict=True):
        with tab:
            show_text(stage.task)
            _hints(stage, workspace)
    rules = tag("ul", "", *(tag("li", "", prose(rule)) for rule in RULES))
    st.html(details("What the checks also expect, unless the task says otherwise", rules))
    if lesson.modules:
        modules.show(lesson, workspace)
