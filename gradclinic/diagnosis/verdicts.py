"""Gives every Function that ran exactly one verdict."""

from collections import Counter
from collections.abc import Iterator, Sequence

from gradclinic.diagnosis import words
from gradclinic.diagnosis.analysis import Analysis, Coverage, identity
from gradclinic.diagnosis.code import class_place
from gradclinic.diagnosis.declarations import is_declared
from gradclinic.diagnosis.registry import Fault
from gradclinic.reports.run import FunctionVerdict, Verdict
from gradclinic.tracing.record import TracedCall


def _grouped(texts: dict[str, str]) -> Iterator[tuple[str, str]]:
    for text in dict.fromkeys(texts.values()):
        yield words.listed(name for name in texts if texts[name] == text), text


def what_matches(coverage: Coverage) -> list[str]:
    one, several = "The gradient for {} matches", "The gradients for {} match"
    counts = Counter(coverage.right.values())
    some = " That holds for only some calls." * bool(coverage.right.keys() & coverage.unverified.keys())
    return [
        f"{(several if counts[how] > 1 else one).format(names)} finite differences {how}.{some}"
        for names, how in _grouped(coverage.right)
    ]


def _why_not_run(analysis: Analysis, calls: Sequence[TracedCall]) -> str:
    if not calls:
        return "none of its calls was among those recorded"
    if not analysis.backward_of(calls[0]):
        return "it has no backward"
    if any(call.error or any(run.error for run in call.backwards) for call in calls):
        return "it raised an exception"
    return "the checks were stopped" if analysis.budget is None else "none of its calls needed a gradient"


def _verdict(analysis: Analysis, function: type, faults: Sequence[Fault]) -> tuple[Verdict, str]:
    key, coverage = identity(function), analysis.coverage(function)
    calls = [call for call in analysis.record.calls if identity(call.function) == key]
    shown, found = (
        [f for f in some if f.call in calls and f.severity != "note" and not f.callers]
        for some in (faults, analysis.faults)
    )
    if shown:
        return "faulty", f"{shown[0].title}."
    if any(fault.measured or fault.slots for fault in found):
        why = "the finding is silenced or lies in a Function that it calls"
        return "not checked", f"Its gradient isn't the derivative, but {why}."
    if coverage.surrogate:
        return "surrogate", "Its backward isn't meant to be the derivative, so its values are unverified."
    if unverified := {name: why for name, why in coverage.unverified.items() if name not in coverage.right}:
        groups = _grouped(unverified)
        return "not checked", " ".join(f"The gradient for {names}: {why}." for names, why in groups)
    if coverage.right:
        return "verified", " ".join(what_matches(coverage))
    reason = coverage.reason or _why_not_run(analysis, calls)
    starts_with_a_name = reason.startswith(("forward", "backward", "torch"))
    return "not checked", f"{reason if starts_with_a_name else reason[0].upper() + reason[1:]}."


def functions_that_ran(analysis: Analysis) -> list[type]:
    return list({identity(function): function for function in analysis.record.call_counts}.values())


def verdicts(analysis: Analysis, faults: Sequence[Fault]) -> Iterator[FunctionVerdict]:
    sources = analysis.sources
    for function in functions_that_ran(analysis):
        verdict, reason = _verdict(analysis, function, faults)
        place = class_place(sources, function)
        yield FunctionVerdict(
            name=function.__name__,
            verdict=verdict,
            reason=reason,
            declared=is_declared(analysis, function),
            file=place.file if place and place.file != sources.filename else "",
            line=place.line if place else None,
        )
