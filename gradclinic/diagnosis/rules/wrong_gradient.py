"""The values that backward returns aren't the derivative of forward."""

from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.overrides import TorchFunctionMode

from gradclinic.diagnosis import surrogates
from gradclinic.diagnosis.declarations import is_declared
from gradclinic.diagnosis.measurement import sort_mismatches, unmeasured
from gradclinic.diagnosis.registry import Fault, Faults, Slots, call_rule, measurement_rule, mismatch_rule
from gradclinic.diagnosis.replay import similar
from gradclinic.diagnosis.rules import Analysis, Measurement, Mismatch, TracedCall, words
from gradclinic.tracing.record import Backward
from gradclinic.verify import explain, probes
from gradclinic.verify.compare import CONFIRMED, INEXACT, WRONG
from gradclinic.verify.differences import flat, unflat
from gradclinic.verify.gradient_check import ONES, RANDOM, GradientCheck, reduced
from gradclinic.verify.subject import Unchecked, close, to_array

_DECLARE = " If the difference is deliberate, write `# gradclinic: surrogate` on the class."


@measurement_rule
def wrong_values(found: Measurement) -> Faults:
    backward, slots = found.backward, [one.slot for one in found.wrong]
    # When every gradient is off, a step that they share is likelier at fault than each of their own.
    is_shared = len(slots) > 1 and slots == list(found.slots.values())
    shared = backward.shared_origin(found.run.place, list(found.slots.values())) if is_shared else None
    for one in found.wrong[:8]:
        fault = one.explained(shared)
        may_be_deliberate = fault.kind in ("wrong-gradient", "upstream-gradient") and not found.analysis.exact
        yield replace(fault, fix=fault.fix + _DECLARE) if may_be_deliberate else fault
    for one in found.inexact[:8]:
        why = f"It is off by about {one.gap:.2%} of its largest entry. {one.numbers()}"
        fix = "Nothing, if forward or backward is an approximation. Otherwise compare their small constants."
        place = backward.origin(found.run.place, one.slot)
        note = one.fault("is slightly off", why, fix, place=place, severity="note", measured=True)
        exact = _factor(one) and one.result.truth.shape[1] > 1 and next(simple_repair(one), None)
        yield replace(note, title=exact.title, fix=exact.fix, severity="warning") if exact else note
    for one, where in list(found.right_as_used.items())[:1] if not found.wrong else ():
        if where.startswith("as it"):
            why = f"It is right {where}, so no harm is done there. Alone, it differs from finite differences."
            summary = "is right only as it is used here"
            yield one.fault(summary, f"{why} {one.numbers()}", "", place=backward.place, severity="note")


def _factor(one: Mismatch) -> complex | None:
    clear = one.result.noise[RANDOM] < 0.01 * one.result.truth[RANDOM].abs()
    claim, truth = (to_array(rows[RANDOM][clear]) for rows in (one.result.claim, one.result.truth))
    return explain.common_factor(claim, truth)


@mismatch_rule(4)
def simple_repair(one: Mismatch) -> Faults:
    tolerance = INEXACT / 10 if one.result.verdict == "inexact" else CONFIRMED

    rows = one.check.claims(one.name)
    rows = torch.view_as_complex(rows.view(-1, 2)) if one.point.is_complex() else rows
    claims = to_array(rows).reshape(-1, *one.point.shape)

    def mends(repair: explain.Repair) -> bool:
        return one.would_fit(lambda row: flat([torch.tensor(repair(claims[row]).copy())]), tolerance)

    found = not one.is_flat.all() and explain.explain(claims[RANDOM], _factor(one), mends)
    if found and similar(one.claim_for(-2), -2 * one.claim):
        yield one.fault(*found)


@mismatch_rule(6)
def conjugate(one: Mismatch) -> Faults:
    if not any(output.is_complex() for output in one.check.outputs):
        return

    @cache
    def mirrored(row: int) -> Tensor:
        return one.check.claim_for(one.name, [g if g is None else g.conj() for g in one.check.upstreams[row]])

    grad = one.grad
    fix = f"Conjugate the derivative, and only that: `{grad} * derivative.conj()`."
    if one.would_fit(mirrored):
        why = f"Only the derivative is conjugated. A real `{grad}` hides the difference."
        yield one.fault(f"conjugates `{grad}` too", why, fix)
    if one.would_fit(lambda row: flat([unflat(mirrored(row), one.point).conj()])):
        why = "For complex numbers, autograd expects the upstream gradient times the conjugated derivative."
        yield one.fault("lacks a complex conjugate", why, fix)
    if one.claim.any() and close(mirrored(RANDOM), one.claim):
        why = f"forward's output is complex, so both parts of `{grad}` count."
        fix = "Multiply the complex numbers first. For a real argument, take `.real` of the product."
        yield one.fault(f"drops the imaginary part of `{grad}`", why, fix, kind="upstream-gradient")


@mismatch_rule(3)
def against_the_steps(one: Mismatch) -> Faults:
    if one.result.verdict == "flat" and surrogates.opposes_steps(one):
        why = f"As `{one.name}` grows, forward only moves one way, and the gradient points the other way."
        fix = "Flip its sign, or gradient descent will go uphill."
        yield one.fault("points against forward's steps", why, fix)


@mismatch_rule(7)
def stray_entries(one: Mismatch) -> Faults:
    result = one.result
    wrong = result.misses(result.claim[RANDOM], RANDOM) | result.misses(result.claim[ONES], ONES)
    wrong |= result.misses(result.claim[one.shown], one.shown)
    if result.entries is None or (wrong & ~one.is_flat).any() or not wrong.any():
        return
    yield one.fault(
        "isn't zero where forward is flat",
        f"Some entries of `{one.name}` have no effect on the output here, and get a gradient all the same.",
        "Give zero to the entries that forward clamps, masks or leaves out.",
    )


@mismatch_rule(9)
def lacks_transpose(one: Mismatch) -> Faults:
    """Confirmed if backward returns the Jacobian, not its transpose, times the upstream gradient."""
    upstream, derivatives = one.check.weights[RANDOM], one.derivatives
    if len(one.claim) != len(upstream) or len(upstream) == 1 or one.is_right_at_random:
        return
    step = derivatives.scale.min() * (1e-6 if one.check.epsilon < 1e-10 else 1e-3)
    product = (derivatives.at(step * upstream) - derivatives.at(-step * upstream)) / (2 * step)
    if similar(product, one.claim):
        yield one.fault(
            "lacks a transpose",
            "backward applies forward's linear map to the upstream gradient, instead of the transposed map.",
            "Transpose the matrix, or invert the shift or permutation, that backward applies.",
        )


class _Accumulating(TorchFunctionMode):
    """Turns each indexed write into one that adds up."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "")
        if name in ("__setitem__", "index_put", "index_put_") and args[0].is_contiguous():
            target = args[0].clone() if name == "index_put" else args[0]
            places = torch.arange(target.numel()).view(target.shape)[args[1]]
            if len(places.unique()) == places.numel():
                return func(*args, **(kwargs or {}))
            values = torch.as_tensor(args[2], dtype=target.dtype).expand(places.shape)
            return target.view(-1).index_add_(0, places.flatten(), values.flatten()).view(target.shape)
        adding = name.replace("scatter", "scatter_add").replace("index_copy", "index_add")
        return (getattr(Tensor, adding, func) if adding != name else func)(*args, **(kwargs or {}))


@mismatch_rule(9)
def repeated_indices(one: Mismatch) -> Faults:
    def accumulated(row: int) -> Tensor:
        forward = one.found.replay.run()
        with _Accumulating():
            returned = one.found.replay.returned(forward, one.check.upstreams[row])
        repaired = None if one.slot is None else reduced(returned[one.slot], one.point)
        if repaired is None:
            raise Unchecked("backward returns no gradient to repair")
        return flat([repaired])

    if not one.would_fit(accumulated):
        return
    yield one.fault(
        "loses a term where an index repeats",
        "Indexed assignment, `+=` included, keeps only one of the contributions to an entry.",
        "Add them up with `index_add_`, `scatter_add_` or `index_put_(..., accumulate=True)`.",
    )


@mismatch_rule(10)
def all_zeros(one: Mismatch) -> Faults:
    if not one.check.claims(one.name).any():
        yield one.fault(
            "is all zeros",
            f"Changing `{one.name}` changes the output, but none of `{one.grad}` reaches it.",
            "Look for a tensor of zeros to which nothing is added, or a factor or mask that is always zero.",
            vague=True,
        )


@mismatch_rule(11)
def diagonal_only(one: Mismatch) -> Faults:
    local, weights, derivatives = one.check.claims(one.name)[ONES], one.check.weights[RANDOM], one.derivatives
    if len(local) != len(weights) or len(local) == 1 or not similar(local * weights, one.claim):
        return
    if one.is_right_at_random:
        return
    offset = torch.zeros_like(derivatives.point)
    offset[len(offset) // 2] = 1e-3 * derivatives.scale[len(offset) // 2]
    change = (derivatives.at(offset) - derivatives.value).abs()
    if (change > 1e-4 * change.max()).sum() < 2:
        return
    yield one.fault(
        "lacks the terms that link its entries",
        f"backward works entry by entry, but in forward one entry of `{one.name}` affects several outputs.",
        f"Differentiate through the sum, mean, norm or product as well: it depends on `{one.name}` too.",
    )


@measurement_rule
def wrong_at_a_tie(found: Measurement) -> Faults:
    """At a tie any split of the gradient is right, but moving the tied entries together has a derivative."""
    for one in found.at_kinks:
        derivatives, entries = one.derivatives, one.result.entries
        if entries is None or one.slot is None:
            continue
        noisiest = derivatives.point == derivatives.point[entries[one.result.noise[RANDOM].argmax()]]
        for tied in (tied for tied in (noisiest, derivatives.tied) if tied.sum() > 1):
            direction, count = derivatives.scale * tied, int(tied.sum())
            truth, noise = derivatives.along(direction, found.check.weights[RANDOM:])
            terms = one.claim * direction
            if noise >= CONFIRMED * truth.abs() or (terms.sum() - truth).abs() <= 2 * WRONG * terms.norm():
                continue
            summary = "is wrong at a tie"
            why = (
                f"{count} entries of `{one.name}` are tied with others. Moving them together, with a random "
                f"upstream gradient, the derivative is {terms.sum():.4g}, but finite differences give "
                f"{truth.item():.4g}. Tied entries must share the gradient."
            )
            if abs(terms.sum() / truth - count) < 1e-2:
                summary = f"is counted {count} times at a tie"
                why = (
                    f"{count} entries of `{one.name}` are equal, and each gets the whole gradient. Their "
                    "shares must add up to it."
                )
            fix = (
                "Divide by the number of tied entries, or save forward's index and give the gradient to that "
                "entry alone."
            )
            fault = one.fault(summary, why, fix, place=one.backward.origin(found.run.place, one.slot))
            yield replace(fault, slots={one.slot: ("wrong", f"{fault.title}.")}, measured=True)
            break


def _describe_constant(value: Tensor) -> str:
    return "all zeros" if not value.any() else "all ones" if value.all() else "the identity"


@measurement_rule
def wrong_nearby(found: Measurement) -> Faults:
    """Many wrong formulas are right at 0, at 1 and at the identity, so such arguments are moved a little."""
    replay, call, verified = found.replay, found.call, found.analysis.verified
    is_first = all(other.function is not call.function for other in verified.keys() - {call})
    if not (is_first and call in verified) or replay.snapshot.size > 2**20:
        return
    if not (points := {name: point for name, point in probes.nearby(replay).items() if name in found.slots}):
        return
    with suppress(Unchecked):
        moved, alone = replay.at(points), replace(call, backwards=[], enclosing=[])
        there = Measurement(found.analysis, alone, found.run, moved, GradientCheck(moved))
        sort_mismatches(there, there.check.compare(found.right), {})
        plain = [f"`{name}` is {_describe_constant(replay.values[name])}" for name in points]
        for fault in (one.explained() for one in there.wrong[:1]):
            message = (
                f"In this run {words.joined(plain[:3])}, and there the gradient happens to be right. It was "
                f"checked again with those entries moved a little. {fault.message}"
            )
            note = "Right at these inputs, but wrong at others nearby."
            slots: Slots = dict.fromkeys(fault.slots, ("wrong", note))
            yield replace(fault, severity="warning", message=message, slots=slots)


@call_rule
def tangents(analysis: Analysis, call: TracedCall) -> Faults:
    jvp = analysis.method(call.function, "jvp")
    slots = [i for i, given in enumerate(call.arguments) if given.has_tangent and "float" in given.value.type]
    if not jvp or call.error is not None or not slots:
        return
    found = unmeasured(analysis, call, Backward(None, False))
    check, replay = found.check, found.replay
    for slot in slots:
        name = replay.names[slot]
        derivatives = check.derivatives(name)
        direction = derivatives.direction()
        with replay.running("jvp"), forward_ad.dual_level():
            inputs = list(replay.prepare(replay.wrt).arguments.values())
            tangents = {other: torch.zeros_like(inputs[other]) for other in slots}  # jvp may not expect None
            for other, tangent in (tangents | {slot: unflat(direction, inputs[slot])}).items():
                inputs[other] = forward_ad.make_dual(inputs[other], tangent)
            outputs = replay.function(*inputs)
            duals = [forward_ad.unpack_dual(outputs[index]) for index in check.tracked]
        claim = flat(torch.zeros_like(primal) if tangent is None else tangent for primal, tangent in duals)
        weights = check.weights[RANDOM]
        truth, noise = derivatives.along(direction, weights[None])
        claimed = weights @ claim
        allowed = 10 * noise + 1e-2 * (weights * claim).norm()
        is_wrong = truth.abs() > noise and (truth - claimed).abs() > allowed
        if is_wrong and not (surrogates.passed_through(found) or is_declared(analysis, call.function)):
            yield Fault(
                f"`jvp` gives a wrong tangent for `{name}`",
                f"Along a random direction it gives {claimed:.4g}, where finite differences give "
                f"{truth.item():.4g}.",
                "Return the sum, over the inputs, of each tangent times the derivative by that input.",
                jvp.last_return,
            )
            return
    analysis.checked.append(f"`{call.name}`: its `jvp` matches finite differences.")
