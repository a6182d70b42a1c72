import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import inspect

from gradclinic.reports.grade import CheckResult, Grade
from gradclinic.store import Store, mark_changes, regrades
from gradclinic.store.drills import open_drill
from gradclinic.store.lti import courses
from gradclinic.store.models import Base
from gradclinic.store.page_work import PageWork, page_work
from gradclinic.store.quizzes import Quizzes

NOON = datetime(2026, 1, 2, 12, tzinfo=UTC)


def grade(status="failed", stages_passed=1):
    checks = [CheckResult(id="c", name="a check", stage=2, passed=False, got="None", line=3)]
    return Grade(
        status=status, stages=2, stages_passed=stages_passed, checks=checks, seed=7, lesson_version="abc"
    )


def record(store, learner, source, result):
    return store.submissions.finish(learner.submit("a", source, NOON), result)


def test_a_page_reads_only_the_three_attempts_that_it_shows_in_full(store):
    learner = store.learner(None)
    assert page_work(learner, "a") == PageWork()
    grades = [("passed", 2), ("passed", 2), ("failed", 1), ("failed", 0), ("timeout", 0), ("error", 0)]
    made = [record(store, learner, f"x = {n}", grade(*each)) for n, each in enumerate(grades)]
    record(store, store.learner("someone else"), "x = 9", grade("passed", 2))
    work = page_work(learner, "a")
    assert (work.latest, work.graded, work.passed) == (made[5], made[3], made[1])
    assert work.attempts == [(a.id, NOON, a.grade.status, a.grade.stages_passed, 2) for a in made]


def test_the_migrations_build_the_models(store):
    with store.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


@pytest.mark.parametrize(
    "dump", sorted(Path(__file__).parent.glob("database-*.sql")), ids=lambda path: path.stem
)
def test_a_database_of_each_released_format_opens_whole(tmp_path, dump):
    with closing(sqlite3.connect(tmp_path / "gradclinic.db")) as connection:
        connection.executescript(dump.read_text())
    learner = Store(tmp_path).learner(None)
    (attempt,) = learner.attempts("gradient-count")
    assert (attempt.source, attempt.grade, attempt.received_at) == ("x = 'é'\n", grade(), NOON)
    assert (learner.draft("gradient-count"), learner.hints_shown("gradient-count")) == ("x = 2\n", {1: 2})


def test_a_class_stored_in_format_2_opens_whole(tmp_path):
    with closing(sqlite3.connect(tmp_path / "gradclinic.db")) as connection:
        connection.executescript(Path(__file__).with_name("database-2.sql").read_text(encoding="utf-8"))
    store = Store(tmp_path, secret="s" * 32)
    accounts, code = store.accounts, "7MQS-49R6-HKEQ"
    (room,) = (
        accounts.visitor(accounts.sign_in(accounts.instructor_link("Example Teacher"))).classes().values()
    )
    student = accounts.visitor(accounts.sign_in(code))
    (mark,) = (standing := student.standing()).marks
    assert (student.name, standing.code, room.zone.key) == ("Exämple Student", code, "Europe/Berlin")
    assert (mark.points, mark.terms.attempt_limit, mark.allowance.comment) == (9, 3, "c")
    assert (room.layout.grade_columns[0].points, regrades.progress(room)["a"].total) == (20, 1)
    assert (student.learner.ungraded("a"), student.learner.findings()[0].kind) == (1, "dtype")
    assert Quizzes(store, student.learner).find()[0].answers[0].asked.key.text == "1"


def test_staff_drills_and_lti_stored_in_format_5_open_whole(tmp_path):
    with closing(sqlite3.connect(tmp_path / "gradclinic.db")) as connection:
        connection.executescript(Path(__file__).with_name("database-5.sql").read_text(encoding="utf-8"))
    store = Store(tmp_path, secret="s" * 32)
    link = store.accounts.instructor_link("Example Assistant")
    (room,) = store.accounts.visitor(store.accounts.sign_in(link)).classes().values()
    (change,), ((score, _),) = mark_changes.listed(room), courses.overview(room).scores
    assert (room.role, change.before, change.after, score.points) == ("assistant", 9, 7, 7)
    assert "b = 1.83 * a - 0.67" in open_drill(store.learner(None), "drill-3-1").starter


def test_work_survives_a_restart_and_belongs_to_one_learner(tmp_path):
    store = Store(tmp_path / "100% ?#é")
    first = store.learner("a-cookie")
    first.save_draft("a", "old")
    first.save_draft("a", "'); DROP TABLE drafts; --")
    record(store, first, "best", grade("passed", 2))
    record(store, first, "later", grade())
    store = Store(tmp_path / "100% ?#é")
    again, other = store.learner("a-cookie"), store.learner("other")
    assert (again.draft("a"), again.best_scores(), again.latest_page()) == (
        "'); DROP TABLE drafts; --",
        {"a": 1},
        "a",
    )
    assert [attempt.source for attempt in again.attempts("a")] == ["best", "later"]
    assert (other.draft("a"), other.best_scores(), other.attempts("a")) == (None, {}, [])
    assert all(b"a-cookie" not in path.read_bytes() for path in (tmp_path / "100% ?#é").iterdir())


def test_a_submission_is_taken_over_by_one_server_and_graded_once(store):
    learner = store.learner(None)
    submission = learner.submit("a", "x", NOON)
    assert store.submissions.claim(5) == []
    store.submissions.lease([submission.id], timedelta(seconds=-1))
    assert store.submissions.claim(5, besides={submission.id}) == []
    with ThreadPoolExecutor(6) as pool:
        assert [each for taken in pool.map(store.submissions.claim, [5] * 6) for each in taken] == [
            submission
        ]
        graded = list(pool.map(lambda _: store.submissions.finish(submission, grade()), range(6)))
    assert [attempt for attempt in graded if attempt] == learner.attempts("a")
    assert (len(learner.attempts("a")), learner.attempts("a")[0].received_at) == (1, NOON)


def test_tabs_that_race_share_one_learner(store):
    def visit(number):
        learner = store.learner("a-cookie")
        learner.save_draft("a", str(number))
        store.submissions.finish(learner.submit(f"lesson-{number}", "x"), grade())

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(visit, range(24)))
    assert len(store.learner("a-cookie").history()) == 24


def test_a_new_database_has_the_same_schema_as_a_migrated_one(tmp_path):
    def schema(home):
        found = inspect(Store(home).engine)
        parts = (found.get_multi_columns, found.get_multi_pk_constraint, found.get_multi_indexes)
        unordered = (found.get_multi_foreign_keys, found.get_multi_unique_constraints)
        return [repr(part()) for part in parts], [
            sorted(repr(each) for table in part().values() for each in table) for part in unordered
        ]

    with closing(sqlite3.connect(tmp_path / "gradclinic.db")) as connection:
        connection.executescript(Path(__file__).with_name("database-2.sql").read_text(encoding="utf-8"))
    assert schema(tmp_path / "new") == schema(tmp_path)
