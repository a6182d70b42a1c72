"""One tab's view of a lesson or the playground: the stored work, the running job and the latest Run."""

import logging
import secrets
import threading
import time
from concurrent.futures import Future, wait
from contextlib import suppress
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from gradclinic.course import Lesson
from gradclinic.jobs.outcomes import OUR_FAULT
from gradclinic.jobs.sandbox import Busy
from gradclinic.jobs.sandbox.scheduler import PLACE_SECONDS
from gradclinic.reports.grade import Grade
from gradclinic.reports.memory import Memory
from gradclinic.reports.payoff import Payoff
from gradclinic.reports.run import Run
from gradclinic.source.demo import with_demo
from gradclinic.source.modules import own_module
from gradclinic.source.pasted import tidy
from gradclinic.store import Learner, NotAllowed, Refused, StoreError, Submission
from gradclinic.store.page_work import PageWork, page_work
from gradclinic.web import rerun_limit
from gradclinic.web.services import Services

log = logging.getLogger(__name__)
MOST_JOBS = 2  # one running, and one waiting for it


class Action(BaseModel):
    """A press of Run or Check. The editor repeats it until it is acknowledged."""

    id: str = Field(max_length=64)
    kind: Literal["run", "check"]
    code: str
    checks_before: int | None = None  # only in a repeat: how many Checks were stored when it was pressed


class Workspace:
    """Jobs run in their own threads, because Streamlit abandons a rerun whenever the learner clicks."""

    def __init__(self, services: Services, learner: Learner, lesson: Lesson | None, starter: str) -> None:
        self.services, self.learner, self.lesson, self.starter = services, learner, lesson, starter
        self.page = lesson.id if lesson else "playground"
        self.stored = PageWork()  # `refresh` renews it on every rerun
        # The rest belongs to this tab.
        self.action_id: str | None = None
        self.busy = False
        self.notice = ""  # why the latest action had no result
        self.run: Run | None = None
        self.run_source = ""
        self.surrogates = self.run_surrogates = False  # the playground's checkbox, now and at the latest Run
        self._run_is_latest = False
        self._failing_run: tuple[str, Run | None] = ("", None)  # with the text that was run
        self.shows_lines = False  # while the line-by-line view is open, each Run brings its own
        self._seed = secrets.randbits(62)
        self._lines: tuple[Run | None, Run | None] = (None, None)  # a Run, and its repeat with that view
        self._queued = (0, 0.0)  # how many jobs were ahead of ours, and when
        self._payoff: tuple[object, Payoff | None] = ("", None)
        self._memory = "", Memory()  # with the text that was measured
        self._jobs: list[Future[None]] = []
        # Reruns overlap. A later one must not acknowledge an action that an earlier one is still storing.
        self._lock = threading.RLock()

    def refresh(self, timeout: float = 0) -> None:
        """Wait up to `timeout` for the job, then read the store, which other tabs and regrades change too."""
        self.wait_for_job(timeout)
        with self._lock:
            self.busy, checks, graded = not self.wait_for_job(0), self.checks, len(self.stored.attempts)
            self.stored = page_work(self.learner, self.page)
            if self.checks != checks:
                self._run_is_latest = False
            if len(self.stored.attempts) != graded:
                self.notice = ""

    @property
    def draft(self) -> str:
        return self.starter if (draft := self.stored.draft) is None else draft

    @property
    def checks(self) -> int:
        return len(self.stored.attempts) + self.stored.ungraded

    @property
    def result(self) -> Run | Grade | None:
        """The outcome of the latest action. An older one never stands in for it."""
        if self.notice:
            return None
        if self._run_is_latest:
            return self.run
        return latest.grade if (latest := self.stored.latest) and not self.stored.ungraded else None

    @property
    def result_source(self) -> str:
        latest = self.stored.latest
        return latest.source if latest and not self._run_is_latest else self.run_source

    @property
    def grade(self) -> Grade | None:
        """The latest Check in which the checks ran."""
        return graded.grade if (graded := self.stored.graded) else None

    @property
    def failing_source(self) -> str | None:
        """After a failed Check, its file with the failing call as the demo, if that can be written down."""
        failed = result.first_failure if isinstance(result := self.result, Grade) else None
        if failed and failed.demo:
            with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
                return with_demo(tidy(self.result_source)[0], failed.demo)
        return None

    @property
    def failing_run(self) -> Run | None:
        """The Run of `failing_source`, once it has been asked for."""
        source, run = self._failing_run
        return run if run and source == self.failing_source else None

    @property
    def jobs_ahead(self) -> int | None:
        """None once the job has started, when the runner stops reporting its place."""
        ahead, when = self._queued
        return ahead if time.monotonic() - when < 2 * PLACE_SECONDS else None

    def closed_until(self) -> datetime | None:
        """Until when a teacher hides the lesson's solution, debrief and last hints."""
        return self.services.store.closed(self.learner).lessons.get(self.page)

    def own_modules(self) -> dict[str, str]:
        """The learner's latest passing answers to the lessons that this one uses, by module name."""
        return {
            own_module(name): tidy(attempt.source)[0]
            for name in (self.lesson.about.uses if self.lesson else ())
            for attempt in self.learner.attempts(name)
            if attempt.grade.status == "passed"
        }

    def payoff(self) -> Payoff | None:
        """The payoff of the latest result's file. It waits until it is asked for, as few results need it."""
        key = source, own = self.result_source, self.own_modules()
        if self.lesson and self._payoff[0] != key:
            with suppress(Busy), rerun_limit.waiting():
                found = self.services.clinic.payoff(
                    source, self.lesson, owner=self.learner.id, own_modules=own
                )
                self._payoff = key, found
        return self._payoff[1] if self._payoff[0] == key else None

    def memory(self) -> Memory:
        """The memory that the latest Run's file uses. It is measured only when it is asked for."""
        if self._memory[0] != (source := self.run_source):
            try:
                with rerun_limit.waiting():
                    measured = self.services.clinic.memory(source, self.lesson, owner=self.learner.id)
                self._memory = source, measured
            except Busy as error:
                return Memory(problem=str(error))
        return self._memory[1]

    def with_lines(self, run: Run) -> Run:
        """`run` with its line-by-line view. Most Runs never need one, so the file is run again for it."""
        if run.diagnosis.walkthroughs:
            return run
        if self._lines[0] is not run:
            source = self.run_source if run is self.run else self._failing_run[0]
            try:
                with rerun_limit.waiting():
                    again = self._run(source, self.run_surrogates, lines=True)
            except Busy as error:
                return Run(status="error", message=str(error))
            self._lines = run, again
        return self._lines[1] or run

    def submit(self, action: Action) -> None:
        """Start a job. A Check is in the database before the editor is told that it arrived."""
        with self._lock:
            self._jobs = [job for job in self._jobs if not job.done()]
            if action.id == self.action_id or len(self._jobs) >= MOST_JOBS:
                return
            try:
                self.notice = ""
                self._start(action)
            except (NotAllowed, Refused, StoreError) as error:
                self.notice = str(error)
            self.action_id = action.id

    def _start(self, action: Action) -> None:
        self.refresh()
        if refusal := self.services.clinic.refusal(action.code):
            raise Refused(refusal)
        checking = action.kind == "check" and self.lesson
        stored_since = action.checks_before is not None and self.checks > action.checks_before
        if checking and stored_since and action.code == self.draft:
            return  # a server stored it, and stopped before it could say so
        self._failing_run = "", None
        if action.code != self.draft:
            self.learner.save_draft(self.page, action.code)
        submission = self.learner.submit(self.page, action.code) if checking else None
        self._jobs.append(self.services.threads.submit(self._work, action, submission, self._jobs[:]))

    def run_failing_input(self) -> None:
        """Unlike a Run, this leaves the draft and the Check's result as they are."""
        with self._lock:
            if (source := self.failing_source) and self.wait_for_job(0):
                self._jobs = [self.services.threads.submit(self._run_failing, source)]

    def _run(self, source: str, surrogates: bool, *, lines: bool) -> Run:
        """The random numbers stay the same until the next Run."""
        return self.services.clinic.run(
            source,
            self.lesson,
            owner=self.learner.id,
            on_wait=self._on_wait,
            surrogates=surrogates,
            lines=lines,
            seed=self._seed,
            own_modules=self.own_modules(),
        )

    def _run_failing(self, source: str) -> None:
        try:
            run = self._run(source, self.surrogates, lines=self.shows_lines)
        except Busy as error:
            run = Run(status="error", message=str(error))
        except Exception:
            log.exception("A job on %s failed", self.page)
            run = Run(status="internal", message=OUR_FAULT)
        self._failing_run = source, run

    def wait_for_job(self, timeout: float) -> bool:
        return rerun_limit.wait_for_job(self._jobs[-1] if self._jobs else None, timeout)

    def _work(self, action: Action, submission: Submission | None, earlier: list[Future[None]]) -> None:
        wait(earlier)
        self._run_is_latest &= not submission
        try:
            if submission:
                self.services.grader.grade(submission, self._on_wait)
                return
            surrogates, self._seed = self.surrogates, secrets.randbits(62)
            run = self._run(action.code, surrogates, lines=self.shows_lines)
            self.run, self.run_source, self.run_surrogates = run, action.code, surrogates
            self._run_is_latest = True
            self.learner.note_run(self.page, run.fault)
        except (Busy, NotAllowed) as error:
            self.notice = str(error)
        except StoreError:
            pass  # a Check stays stored and is graded later, and a Run has its result already
        except Exception:
            log.exception("A job on %s failed", self.page)
            self.notice = "" if submission else OUR_FAULT

    def _on_wait(self, ahead: int) -> None:
        self._queued = (ahead, time.monotonic())
