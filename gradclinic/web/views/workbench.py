"""The layout that lessons and the playground share: text, editor and results."""

from collections.abc import Callable
from contextlib import suppress

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from gradclinic.store import NotAllowed, StoreError
from gradclinic.web import rerun_limit
from gradclinic.web.session import user
from gradclinic.web.session.editor import Workspace
from gradclinic.web.views import editor
from gradclinic.web.views.findings import banner
from gradclinic.web.views.style import component

# Long enough for most jobs, so that their result is drawn in one rerun.
QUICK_JOB_SECONDS = 1.5
LONGEST_PAUSE_SECONDS = 5
SAVED = "Your Check counts from when it arrived. It will be graded as soon as possible, even if you leave."
# The style sheet shows this while the editor's text differs from the result's.
OUTDATED = banner(
    "warning gc-outdated", "The code has changed.", "This result is for an earlier version of the file."
)


Draw = Callable[[], None]


def show(workspace: Workspace, text: Draw, verdict: Draw, details: Draw) -> None:
    """A wide screen has the editor beside the text and the results.

    The editor and the results are a fragment, so that a Run doesn't redraw the rest of the page.
    """

    def shown_outside() -> object:
        stages = workspace.grade.stages_passed if workspace.grade else 0
        return stages, workspace.stored.hints, workspace.services.catalog, user.signed_in_elsewhere()

    @st.fragment
    def fragment() -> None:
        try:
            if with_page:
                return _work(workspace, verdict, details)
            with rerun_limit.slot(is_result=True):
                workspace.refresh(QUICK_JOB_SECONDS)
                _work(workspace, verdict, details, alone=True)
            if shown_outside() == shown:
                return None
        except (NotAllowed, StoreError) as error:  # Streamlit lets no error out of a fragment
            errors.append(error)
        if not with_page:
            st.rerun()

    workspace.refresh(QUICK_JOB_SECONDS)
    shown, with_page, errors = shown_outside(), True, list[Exception]()
    with st.container(key="workbench"):
        with st.container(key="text", gap="xsmall"):
            text()
            component("reconnect.js")(key="reconnect-script", on_reconnected_change=lambda: None)
        try:
            fragment()
        finally:
            with_page = False
    if errors:
        raise errors[0]


def _work(workspace: Workspace, verdict: Draw, details: Draw, *, alone: bool = False) -> None:
    code, results = (st.container(key=key, gap="xsmall") for key in ("code", "results"))
    with results, st.container(gap="xsmall"):  # one block, so that the tabs below it keep their place
        status = _show_status(workspace)
        verdict()
    with code:
        editor.show(workspace)
    # A busy server has no time to draw the old tabs again. They stay on the page until this run ends.
    if not (alone and workspace.busy and workspace.jobs_ahead is not None):
        with results:
            details()
            _show_confinement(workspace)
    if workspace.busy:
        with rerun_limit.waiting():
            _await_job(workspace, status)
        st.rerun("fragment" if alone else "app")


@st.fragment(run_every=2)
def _poll(workspace: Workspace) -> None:
    """Rerun when the job or a late grade is ready. Unlike `_await_job`, this survives Streamlit's Stop."""
    with suppress(NotAllowed, StoreError):
        if workspace.busy:
            if not workspace.wait_for_job(0):
                return
        elif workspace.learner.ungraded(workspace.page) == workspace.stored.ungraded:
            return
    st.rerun()


def _show_status(workspace: Workspace) -> DeltaGenerator:
    """Draw the one line that belongs above the result, and return its place for `_await_job`."""
    status = st.empty()
    if workspace.notice:
        status.html(banner("warning", "Not run.", workspace.notice))
    elif workspace.stored.ungraded and not workspace.busy:
        status.html(banner("note", "Saved.", SAVED))
    elif workspace.result:
        status.html(OUTDATED)
    if workspace.busy or workspace.stored.ungraded:
        _poll(workspace)
    return status


def _await_job(workspace: Workspace, status: DeltaGenerator) -> None:
    """Show a slow job's place in the queue until it ends."""
    shown, pause = "", 0.0
    while not workspace.wait_for_job(pause):
        # A full queue has hundreds of these loops, so those far from its front update rarely.
        pause = min(1 + (workspace.jobs_ahead or 0) / 20, LONGEST_PAUSE_SECONDS)
        if not workspace.services.clinic.runner.ready:
            text = (
                "Waiting for a worker to run your code."
                if workspace.services.settings.redis_url
                else "Starting torch. This takes a few seconds, once."
            )
        elif (ahead := workspace.jobs_ahead) is not None:
            text = f"The server is busy. You are number {ahead + 1} in the queue."
        else:
            text = "Your code is running…"
        if text != shown:
            status.html(banner("note", "", shown := text))


def _show_confinement(workspace: Workspace) -> None:
    runner = workspace.services.clinic.runner
    if runner.ready and not (confinement := runner.confinement()).active:
        st.caption(
            f"Code runs here with your own rights, as {confinement.missing}. "
            "Time and memory limits still apply. Run only code that you trust."
        )
