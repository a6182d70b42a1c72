"""The home page: an introduction, a search for errors, and the course with the learner's progress."""

from concurrent.futures import Future
from dataclasses import replace
from functools import cache
from html import escape

import streamlit as st

from gradclinic.course import Lesson
from gradclinic.course.search import search
from gradclinic.quiz.progress import next_in_course
from gradclinic.reports.run import Run
from gradclinic.web import rerun_limit
from gradclinic.web.services import services
from gradclinic.web.session import user
from gradclinic.web.views import stepper
from gradclinic.web.views.markup import heading, prose, tag
from gradclinic.web.views.outline import summary
from gradclinic.web.views.quiz import quizzes

INTRODUCTION = """
Learn to write and debug a custom `torch.autograd.Function`.

A wrong backward often raises no error: the model just learns less, or nothing. Each lesson starts from a
real bug report and explains the idea behind it. You write or fix the code, see the autograd graph of your
own run, and hidden checks test your gradients. You only need to know tensors and `loss.backward()`.
"""
OTHER_STARTS = {
    "primer_page": "Read the primer",
    "quiz": "Test yourself",
    "playground": "Debug your own Function",
}
EXAMPLE = """\
import torch

class Square(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x

    @staticmethod
    def backward(ctx, grad_output):
        (x,) = ctx.saved_tensors
        return 2 * x

x = torch.tensor([1.0, 3.0], requires_grad=True)
y = Square.apply(x)
loss = y.mean()
loss.backward()
"""
EXAMPLE_CAPTION = (
    "This backward returns `2 * x` and forgets `grad_output`. torch raises no error, but the gradient is "
    "twice what it should be. Press Play to follow it."
)
EXAMPLE_WAIT_SECONDS = 10  # on a new server, torch may still be starting


@cache
def _example_run() -> Future[Run]:
    return services().threads.submit(services().clinic.run, EXAMPLE, None, owner="home page")


def _example() -> None:
    """The graph of a real run, which each server makes once."""
    if not rerun_limit.wait_for_job(job := _example_run(), EXAMPLE_WAIT_SECONDS):
        return
    if job.exception() or not (trace := job.result().diagnosis.trace).nodes:
        _example_run.cache_clear()  # the server was busy, so the next visitor tries again
        return
    st.html(tag("p", "gc-dim", prose(EXAMPLE_CAPTION)))
    stepper.show(replace(stepper.build(trace), footer=""), "example")


def _forum_path(lessons: list[Lesson], passed: set[str], links: dict[str, st.Page]) -> None:
    st.html(heading(2, "From the forums", "Real threads whose last code is still wrong or incomplete"))
    with st.container(horizontal=True, gap="xsmall", key="forum"):
        for number, lesson in enumerate(lessons, 1):
            mark = "✓" if lesson.id in passed else f"{number} ·"
            st.page_link(links[lesson.id], label=f"{mark} {lesson.about.title}")


def _search(links: dict[str, st.Page]) -> None:
    query = st.text_input(
        "Search the lessons",
        placeholder="Paste a torch error, or type a topic, and press Enter",
        icon=":material/search:",
        label_visibility="collapsed",
        key="search",  # not in the address: a traceback quotes private code, and proxies log addresses
    )
    if not query.strip():
        return
    matches = search(services().catalog, query)
    with st.container(border=True, gap="xxsmall", key="matches"):
        for match in matches:
            st.page_link(links[match.lesson.id], label=f"**{match.lesson.about.title}**")
            reason = f"For the error “{match.error}”" if match.error else match.lesson.about.summary
            st.html(f'<span class="gc-dim">{escape(reason)}</span>')
        if not matches and "playground" in links:
            st.page_link(links["playground"], label="No lesson matches. Run your code in the playground →")
        elif not matches:
            st.caption("No lesson matches.")


def _card(lesson: Lesson, score: float | None, started: bool, link: st.Page) -> None:
    stages, facts = len(lesson.stages), [f"{lesson.about.minutes} min"]
    if score == 1:
        facts.insert(0, tag("span", "gc-good gc-label", "✓ Passed"))
    elif score is not None or started:
        facts.insert(0, "Started" if score is None else f"{round(score * stages)} of {stages} stages")
    with st.container(border=True, gap="xxsmall", key=f"card-{lesson.id}"):
        st.page_link(link, label=f"**{lesson.about.title}**")
        st.html(tag("p", "", prose(lesson.about.summary)))
        st.html(tag("p", "gc-dim", " · ".join(facts)))


def show(links: dict[str, st.Page]) -> None:
    catalog, learner = services().catalog, user.learner()
    scores, started, passed = learner.best_scores(), learner.started(), learner.passed()
    with st.container(key="home"):
        with st.container(key="hero"):
            welcome, example = st.container(), st.container(gap="xsmall")
        with welcome:
            st.title("Autograd Clinic", anchor=False)
            st.markdown(INTRODUCTION)
            with st.container(horizontal=True, vertical_alignment="center"):
                if step := next_in_course(catalog, quizzes().find(kind="placement"), learner):
                    with st.container(key="next", width="content"):
                        st.page_link(links[step.page], label=f"{step.what} →")
                st.html(
                    tag("span", "gc-dim", summary(list(catalog.lessons.values()), passed)), width="content"
                )
            with st.container(horizontal=True, gap="small", key="other-starts"):
                for page, label in OTHER_STARTS.items():
                    if page in links:
                        st.page_link(links[page], label=f"{label} →")
        _search(links)
        if threads := [lesson for lesson in catalog.lessons.values() if lesson.thread]:
            _forum_path(threads, passed, links)
        for number, (track, members) in enumerate(catalog.tracks.items()):
            st.html(heading(2, track, summary(members, passed)))
            with st.container(horizontal=True, key=f"track-{number}"):
                for lesson in members:
                    _card(lesson, scores.get(lesson.id), lesson.id in started, links[lesson.id])
        if catalog.broken:
            names = ", ".join(error.lesson for error in catalog.broken)
            st.html(tag("p", "gc-dim", prose(f"Left out: {names}. `gradclinic lessons check` says why.")))
    with example:
        _example()  # last, as it may wait for its run
