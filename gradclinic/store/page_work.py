"""Reads a learner's work on one page. Every Run and Check does, so the statements are built once."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Text, bindparam, cast, func, select

from gradclinic.reports.grade import Grade, Status
from gradclinic.store.models.work import AttemptRow, DraftRow, HintsRow, SubmissionRow
from gradclinic.store.submissions import Attempt
from gradclinic.store.work import Learner

_LESSON: dict[str, object] = {"learner_id": bindparam("learner"), "lesson": bindparam("page")}
_PENDING = select(
    select(DraftRow.source)
    .filter_by(learner_id=bindparam("learner"), page=bindparam("page"))
    .scalar_subquery(),
    select(func.count()).select_from(SubmissionRow).filter_by(**_LESSON).scalar_subquery(),
)
_SUMMARIES = (
    select(
        AttemptRow.id,
        AttemptRow.received_at,
        AttemptRow.status,
        func.coalesce(AttemptRow.grade["stages_passed"].as_integer(), 0),
        AttemptRow.grade["stages"].as_integer(),
    )
    .filter_by(**_LESSON)
    .order_by(AttemptRow.received_at, AttemptRow.id)
)
_ATTEMPTS = (
    select(AttemptRow.id, AttemptRow.source, cast(AttemptRow.grade, Text), AttemptRow.received_at)
    .filter_by(**_LESSON)
    .where(AttemptRow.id.in_([bindparam("latest"), bindparam("graded"), bindparam("passed")]))
)
_HINTS = select(HintsRow.stage, HintsRow.shown).filter_by(**_LESSON)


class AttemptSummary(NamedTuple):
    id: int
    received_at: datetime
    status: Status
    stages_passed: int
    stages: int


@dataclass(frozen=True)
class PageWork:
    """Each open tab keeps one of these, so it holds only three attempts in full."""

    draft: str | None = None
    ungraded: int = 0
    hints: dict[int, int] = field(default_factory=dict)  # how many were taken, by stage
    attempts: list[AttemptSummary] = field(default_factory=list)  # oldest first
    latest: Attempt | None = None
    graded: Attempt | None = None  # the latest in which the checks ran
    passed: Attempt | None = None  # the latest that passed them


def page_work(learner: Learner, page: str) -> PageWork:
    values = {"learner": learner.id, "page": page}
    with learner.access.read() as session:
        execute = session.connection().execute
        # In this order, a Check that is graded between the two reads isn't missed.
        draft, ungraded = execute(_PENDING, values).one()
        attempts = list(map(AttemptSummary._make, execute(_SUMMARIES, values)))
        hints = dict(execute(_HINTS, values).all())
        if not attempts:
            return PageWork(draft, ungraded, hints)
        ids = {
            "latest": attempts[-1].id,
            "graded": next((a.id for a in reversed(attempts) if a.status in ("passed", "failed")), -1),
            "passed": next((a.id for a in reversed(attempts) if a.status == "passed"), -1),
        }
        whole = {
            id: Attempt(id, page, source, Grade.model_validate_json(grade), received_at)
            for id, source, grade, received_at in execute(_ATTEMPTS, values | ids)
        }
        return PageWork(draft, ungraded, hints, attempts, *map(whole.get, ids.values()))
