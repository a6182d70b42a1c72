"""A Check's results: the verdict, each check, and the solution as a diff."""

import difflib
from html import escape

from gradclinic.course import Lesson
from gradclinic.reports.grade import CheckResult, Grade
from gradclinic.store.page_work import AttemptSummary
from gradclinic.web.views.findings import banner
from gradclinic.web.views.markup import count, prose, tag


def summary(grade: Grade | AttemptSummary) -> str:
    if grade.status == "failed":
        return f"{grade.stages_passed} of {count(grade.stages, 'stage')} passed"
    words = {"passed": "All checks passed", "timeout": "Out of time", "memory": "Out of memory"}
    return (words | {"internal": "Not graded"}).get(grade.status, "No check ran")


def _details(check: CheckResult) -> str:
    rows = {"Why": check.why, "Tried": check.tried, "Got": check.got, "Expected": check.expected}
    return tag("dl", "", *(f"<dt>{name}</dt><dd>{prose(text)}</dd>" for name, text in rows.items() if text))


def _head(check: CheckResult) -> str:
    line = tag("span", "gc-dim gc-place", f"line {check.line}") if check.line else ""
    return f"{tag('span', 'gc-label', '✓ Passed' if check.passed else '✗ Failed')} {prose(check.name)} {line}"


def verdict_html(grade: Grade, lesson: Lesson) -> str:
    if grade.status == "passed":
        parts = [banner("good", "✓ All checks passed.")]
    elif failed := grade.first_failure:
        parts = [tag("div", "gc-card gc-error", tag("p", "gc-strong", _head(failed)), _details(failed))]
        stage = lesson.stages[min(failed.stage, len(lesson.stages)) - 1]
        style, word = ("good", "Next is") if grade.stages_passed else ("note", "Still on")
        parts.insert(0, banner(style, f"{summary(grade)}.", f"{word} stage {stage.number}: {stage.title}."))
    else:
        parts = [banner("error", f"✗ {summary(grade)}.", grade.message)]
    return tag("div", "gc-stack gc-verdict", *parts)


def checks_html(grade: Grade, lesson: Lesson) -> str:
    parts = []
    for stage in lesson.stages:
        parts.append(tag("p", "gc-strong", f"Stage {stage.number}: {prose(stage.title)}"))
        for check in grade.checks:
            if check.stage == stage.number and check.passed:
                parts.append(tag("div", "gc-check gc-good", _head(check)))
            elif check.stage == stage.number:
                parts.append(
                    tag("details", "gc-check gc-error", tag("summary", "", _head(check)), _details(check))
                )
    parts.append(
        tag("p", "gc-dim", f"A stage counts once those before it pass. Inputs drawn with seed {grade.seed}.")
    )
    return tag("div", "gc-checks", *parts)


def diff_html(old: str, new: str, names: tuple[str, str] = ("your file", "the reference solution")) -> str:
    ours, theirs = ([line.rstrip() for line in text.strip().splitlines()] for text in (old, new))
    if ours == theirs:
        return tag("p", "gc-dim", f"{names[0].capitalize()} is the same as {names[1]}.")
    styles = {"-": "gc-removed", "+": "gc-added"}
    lines = list(difflib.unified_diff(ours, theirs, lineterm="", n=len(ours) + len(theirs)))[3:]
    rows = (tag("span", styles.get(line[0], ""), escape(f"{line[0]} {line[1:]}")) for line in lines)
    return tag("p", "gc-dim", f"− only in {names[0]}, + only in {names[1]}") + tag("pre", "gc-diff", *rows)
