"""Diagnoses any script, with the same graph and findings as a lesson."""

from contextlib import suppress
from functools import partial

import streamlit as st

from gradclinic.reports.example import Example
from gradclinic.reports.run import Run
from gradclinic.source.demo import demo_of, has_demo
from gradclinic.source.files import UnreadableFile, script_from
from gradclinic.source.pasted import tidy
from gradclinic.web.session import user
from gradclinic.web.session.editor import Workspace
from gradclinic.web.views import editor, findings, quiz, results, workbench
from gradclinic.web.views.forum_report import forum_report
from gradclinic.web.views.markup import heading

INTRODUCTION = """
**Run** records your script's autograd graph, then compares each call of your Function with finite
differences. It names what is wrong and on which line, and says what it couldn't check. If you paste
only the class, it looks for example inputs and calls the Function for you.

The script runs by itself, on the CPU, and draws no plots. If it needs your own files, use
`gradclinic diagnose train.py` in a terminal.
"""
SURROGATE_HELP = (
    "A backward that differs from the derivative then gets a note, not an error. "
    "To declare only one Function, write `# gradclinic: surrogate` on its class."
)
NEVER_CALLED = "Your script never calls its Function, so we ran the example that is shown below."
EXAMPLE_INPUTS = (
    "**The example inputs** are a guess, based on what forward accepts. A tensor requires grad only if "
    "backward returns a gradient for it. If your real inputs differ, copy the example and change them."
)
STARTER = """\
# Paste your script here. It can also be just the class.
import torch


class Sigmoid(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        y = 1 / (1 + torch.exp(-x))
        ctx.save_for_backward(y)
        return y

    @staticmethod
    def backward(ctx, grad_output):
        (y,) = ctx.saved_tensors
        return y * (1 - y)


x = torch.tensor([-1.0, 0.0, 2.0], requires_grad=True)
y = Sigmoid.apply(x)
loss = y.mean()
loss.backward()
print(x.grad)
"""


def _upload(workspace: Workspace) -> None:
    if (file := st.session_state["upload"]) is None:
        return
    try:
        source = script_from(file.getvalue(), file.name, workspace.services.settings)
    except UnreadableFile as error:
        workspace.notice = str(error)
        return
    workspace.notice = workspace.services.clinic.refusal(source)
    if not workspace.notice:
        editor.load(source, f"Loaded {file.name}.")


def _example(workspace: Workspace) -> None:
    if lesson := workspace.services.catalog.lessons.get(st.session_state["example"]):
        source = lesson.thread_code or lesson.starter
        if not has_demo(source):
            source += f"\n\n{demo_of(lesson.starter)}\n"
        editor.load(source, "Loaded the example.")


def _with_example(source: str, example: Example) -> str:
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        return example.added_to(tidy(source)[0])
    return source


def _example_inputs(source: str, example: Example) -> None:
    st.markdown(
        EXAMPLE_INPUTS + " The usual imports were missing, so we supplied them too." * bool(example.imports)
    )
    st.code("\n\n\n".join(filter(None, (example.imports, example.calls))), wrap_lines=True)
    # The style sheet hides this once the editor's text has changed, so that no edit is overwritten.
    with st.container(key="failing-input"):
        message = "The example is now at the end of your file."
        st.button(
            "Copy the example into the file",
            on_click=lambda: editor.load(_with_example(source, example), message, to_end=True),
        )


def _report(source: str, run: Run) -> None:
    st.caption("The findings, your code and its output as Markdown, for a forum post or a bug report.")
    if run.example:  # at the end, so that the findings' lines stay right
        source = f"{source.rstrip()}\n\n\n# Example inputs, guessed by Autograd Clinic.\n{run.example.calls}"
    text = forum_report(source, run)
    st.download_button("Download the report", text, "autograd-report.md", "text/markdown", on_click="ignore")


def _text(workspace: Workspace) -> None:
    catalog = workspace.services.catalog
    st.html(heading(1, "Playground", "Debug your own Function"))
    with st.container(horizontal=True, vertical_alignment="center", key="sources"):
        st.file_uploader(
            "A script or notebook",
            type=["py", "ipynb"],
            key="upload",
            on_change=_upload,
            args=(workspace,),
            label_visibility="collapsed",
        )
        st.selectbox(
            "Example",
            [lesson.id for lesson in catalog.lessons.values() if lesson.thread],
            format_func=lambda name: catalog.lessons[name].about.title,
            index=None,
            placeholder="Or pick an example",
            key="example",
            on_change=_example,
            args=(workspace,),
            label_visibility="collapsed",
        )
    workspace.surrogates = st.checkbox(
        "My backward is a surrogate gradient on purpose",
        workspace.surrogates,
        "surrogates",
        SURROGATE_HELP,
    )


def _verdict(workspace: Workspace) -> None:
    if not isinstance(run := workspace.result, Run):
        st.markdown(INTRODUCTION)
        return
    if workspace.surrogates != workspace.run_surrogates:
        st.html(findings.banner("warning", "The surrogate setting has changed.", "Run again to apply it."))
    if run.example:
        st.html(findings.banner("note", "Checked with example inputs.", NEVER_CALLED))
    st.html(findings.run_html(run, workspace.services.catalog))
    if run.example:
        _example_inputs(workspace.run_source, run.example)


def _details(workspace: Workspace) -> None:
    if isinstance(run := workspace.result, Run):
        report = partial(_report, workspace.run_source, run)
        results.show_tabs(workspace, {**results.run_tabs(workspace), "Report": report})


def show() -> None:
    workspace = user.workspace(None, STARTER)
    if script := quiz.linked_script():
        editor.load(script, "Loaded the question's script.")
    workbench.show(workspace, *(partial(draw, workspace) for draw in (_text, _verdict, _details)))
