"""The code editor. Its JavaScript is in editor/src."""

import uuid
from contextlib import nullcontext, suppress
from typing import Any

import streamlit as st
from pydantic import ValidationError

from gradclinic.reports.grade import Grade
from gradclinic.reports.run import Run
from gradclinic.web import rerun_limit
from gradclinic.web.session.editor import Action, Workspace
from gradclinic.web.views.style import mount


def _marks(result: Run | Grade | None) -> list[dict[str, object]]:
    marks: list[tuple[int | None, str, str]] = []
    if isinstance(result, Run):
        marks = [(f.line, f.severity, f.title) for f in result.diagnosis.findings if not f.file]
        failure = result.diagnosis.trace.failure
        if result.message and failure and failure.frames:
            marks.append((failure.frames[-1].line, "error", result.message))
    elif result is not None:
        failed = result.first_failure
        marks = [
            (failed.line, "error", failed.why or failed.got)
            if failed
            else (result.line, "error", result.message)
        ]
    return [
        {
            "line": line,
            "severity": "info" if severity == "note" else severity,
            "message": text.replace("`", ""),
        }
        for line, severity, text in marks
        if line
    ]


def load(text: str, message: str, *, to_end: bool = False) -> None:
    """Replace the editor's text in a way that Undo reverses. Call it before `show`."""
    st.session_state["editor load"] = {
        "id": uuid.uuid4().hex,
        "text": text,
        "message": message,
        "toEnd": to_end,
    }


def result_id(workspace: Workspace) -> str:
    """Changes whenever there is a new result to show."""
    return (
        f"{workspace.action_id} {workspace.busy} {len(workspace.stored.attempts)} {workspace.stored.ungraded}"
    )


def show(workspace: Workspace) -> None:
    lesson, storage = workspace.lesson, f"gradclinic/{workspace.learner.id}/{workspace.page}"

    def on_action(action: Any) -> None:
        # An editor that only asks for a rerun sends no action. One may also be another user's by now.
        with suppress(ValidationError):
            if isinstance(action, dict) and action.get("storage", storage) == storage:
                pressed = Action.model_validate(action)
                # A callback runs before its rerun has a slot. A Check can't wait, as it may have a deadline.
                with rerun_limit.slot(is_result=True) if pressed.kind == "run" else nullcontext():
                    workspace.submit(pressed)

    result = {"code": workspace.result_source, "marks": _marks(workspace.result)}
    data = {
        "storage": storage,
        "draft": workspace.draft,
        "starter": workspace.starter,
        "thread": lesson.thread_code if lesson else None,
        "checkable": lesson is not None,
        "filename": f"{workspace.page.replace('-', '_')}.py",
        "limit": workspace.services.settings.source_kb * 1000,
        "received": workspace.action_id,
        "busy": workspace.busy,
        "checks": workspace.checks,
        "load": st.session_state.pop("editor load", None),
        "result": result | {"id": result_id(workspace)},
    }
    mount("editor.js", f"editor-{workspace.page}", data, on_action)
