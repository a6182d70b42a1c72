"""Verifies the values of one recorded call, and sorts its inputs by what was found."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor

from gradclinic.diagnosis import end_to_end, surrogates
from gradclinic.diagnosis.analysis import Analysis, needing_grad
from gradclinic.diagnosis.code import Method
from gradclinic.diagnosis.declarations import is_declared
from gradclinic.diagnosis.half_precision import half_type, inner_half_type, lost_precision
from gradclinic.diagnosis.mismatch import Mismatch
from gradclinic.diagnosis.registry import Fault
from gradclinic.diagnosis.replay import CallReplay
from gradclinic.tracing.record import Backward, TracedCall
from gradclinic.tracing.snapshot import RandomState
from gradclinic.tracing.values import is_finite
from gradclinic.verify.compare import CONFIRMED
from gradclinic.verify.differences import Comparison
from gradclinic.verify.gradient_check import GIVEN, RANDOM, GradientCheck, reduced
from gradclinic.verify.subject import Unchecked, close, differing

_SAME_PATH = 2e-2  # float32 and float64 differ by less than this if they run the same code


@dataclass(eq=False)
class Measurement:
    analysis: Analysis
    call: TracedCall
    run: Backward
    replay: CallReplay
    check: GradientCheck
    idle: list[int] = field(default_factory=list)  # outputs that no gradient came for, and backward ignores
    right: list[str] = field(default_factory=list)
    wrong: list[Mismatch] = field(default_factory=list)
    at_kinks: list[Mismatch] = field(default_factory=list)  # within the error of an estimate that is poor
    inexact: list[Mismatch] = field(default_factory=list)
    right_as_used: dict[Mismatch, str] = field(default_factory=dict)  # wrong alone; with where it is right
    lost: list[int] = field(default_factory=list)  # slots that affect the output, and got None
    stale: list[int] = field(default_factory=list)  # slots that were wrong in the script, but not in a replay
    bypassing: dict[int, str] = field(default_factory=dict)  # slots whose gradient goes to this attribute
    imprecise: list[Fault] = field(default_factory=list)  # right in float64, but not as the script ran it
    half_type: torch.dtype | None = None  # that the script computed in, if this replay is widened
    surrogate: str = ""  # why the mismatches are taken as deliberate

    @property
    def backward(self) -> Method:
        return self.analysis.backward_of(self.call)

    @property
    def slots(self) -> dict[str, int]:
        """The position of each argument that needs a gradient and isn't empty."""
        names, needing = self.replay.names, needing_grad(self.call)
        return {names[slot]: slot for slot in needing if self.replay.values[names[slot]].numel()}

    @cached_property
    def reproduces(self) -> bool:
        return self.replay.reproduces(self.replay.run())

    @cached_property
    def draws(self) -> tuple[bool, bool]:
        """Whether forward, and whether backward, uses the global random generators."""
        forward = self.replay.run()
        between = RandomState.now()
        first = self.replay.returned(forward, self.check.upstreams[RANDOM])
        in_forward, in_backward = (
            not between.same_as(self.replay.random),
            not RandomState.now().same_as(between),
        )
        if in_forward and not in_backward:  # inside `fork_rng`, drawing shows only in the result
            forward = self.replay.run()
            torch.manual_seed(2**40)
            in_backward = bool(differing(self.replay.returned(forward, self.check.upstreams[RANDOM]), first))
        return in_forward, in_backward


def _start(analysis: Analysis, call: TracedCall, run: Backward, precise: bool) -> Measurement:
    replay = analysis.replay(call, precise=precise)
    return Measurement(analysis, call, run, replay, GradientCheck(replay, run.upstream))


def unmeasured(analysis: Analysis, call: TracedCall, run: Backward) -> Measurement:
    """For questions about forward alone. In float64 if the Function allows it."""
    with suppress(Unchecked):
        return _start(analysis, call, run, precise=True)
    return _start(analysis, call, run, precise=False)


def prepared(analysis: Analysis, call: TracedCall, run: Backward) -> Measurement:
    """With backward's gradients. float64 counts only if it runs the same code as the script did."""
    # Code may take another path for a half-precision argument. Pretending costs time, so a lesson waits.
    if (
        analysis.explores
        and not (call.snapshot and call.snapshot.autocast)
        and (widened := _widened(analysis, call, run))
    ):
        return widened
    try:
        found = _prepared(analysis, call, run, precise=True)
        if _repeats(found, _SAME_PATH) or any(found.draws) or not found.check.weights[GIVEN].any():
            return found
    except Unchecked:
        return _widened(analysis, call, run) or _prepared(analysis, call, run, precise=False)
    try:
        own = _prepared(analysis, call, run, precise=False)
    except Unchecked:
        return found
    ours, theirs = own.check.gradients[RANDOM], found.check.gradients[RANDOM]
    return own if differing([*ours.values()], [*theirs.values()], _SAME_PATH) else found


def _widened(analysis: Analysis, call: TracedCall, run: Backward) -> Measurement | None:
    """A call in half precision, made in float64 without letting its code notice."""
    call.apparent_type = None
    with suppress(Unchecked):
        dtype = apparent = half_type(call, run)
        if not dtype and analysis.explores:
            apparent = next((grad.real.dtype for grad in run.upstream if grad is not None), torch.float32)
            dtype = inner_half_type(analysis.replay(call, precise=True), apparent)
        call.apparent_type = dtype and apparent
        if dtype and (found := _prepared(analysis, call, run, precise=True)).reproduces:
            found.half_type = dtype
            return found
    call.apparent_type = None
    return None


def _prepared(analysis: Analysis, call: TracedCall, run: Backward, precise: bool) -> Measurement:
    """Leaves out the outputs that no gradient came for, if backward ignores them."""
    found = _start(analysis, call, run, precise)
    check, gradients = found.check, found.check.gradients[RANDOM].values()
    arrived = (pair for one in call.backwards for pair in enumerate(one.upstream))
    used = {index for index, grad in arrived if grad is not None and grad.any()}
    unused = [index for index in check.tracked if index not in used and len(check.tracked) > 1]
    idle = [i for i in unused if all(map(close, check.gradients_for(check.scaled(0, i)).values(), gradients))]
    if 0 < len(idle) < len(check.tracked):
        found.check, found.idle = GradientCheck(found.replay, run.upstream, idle), idle
    return found


def _repeats(found: Measurement, fraction: float) -> bool:
    """Whether the replay's gradients are those that the script got."""
    returned, again = found.run.returned or (), found.check.gradients[GIVEN]
    slots = {n: s for n, s in found.slots.items() if s not in found.run.served and is_finite(returned[s])}
    got = [reduced(returned[slot], found.replay.values[name]) for name, slot in slots.items()]
    return not differing(got, [again[name] for name in slots], fraction)


def _depends_on_timing(found: Measurement) -> bool:
    """Whether backward did something else in the script than it does right after its own forward."""
    if not found.call.backwards or _repeats(found, CONFIRMED) or found.draws[1]:
        return False
    replay = found.analysis.replay(found.call)
    forward = replay.run()
    if not replay.reproduces(forward):  # the script has moved on, but the replay is consistent
        return False
    again, real = replay.returned(forward, found.run.upstream), found.run.returned or ()
    return not set(differing(real, again, CONFIRMED)).isdisjoint(found.slots.values())


def _written_attribute(found: Measurement, name: str) -> str:
    """Large-model code adds a weight's gradient to a buffer that is an attribute of the weight."""
    forward = found.replay.run()
    tensor = forward.arguments[name]
    before = {key: value.clone() for key, value in vars(tensor).items() if isinstance(value, Tensor)}
    if before:
        found.replay.returned(forward, found.check.upstreams[RANDOM])
    changed = (key for key, old in before.items() if not close(vars(tensor)[key], old))
    return next((key for key in changed if before[key].shape == tensor.shape), "")


def _comparable(found: Measurement, unverified: dict[str, str]) -> list[str]:
    """The inputs that backward claims a gradient for, with the parameters whose `.grad` it fills in."""
    check, returned, slots = found.check, found.run.returned or (), found.slots
    names = []
    for name in found.replay.wrt:
        slot, is_absent = slots.get(name), check.gradients[RANDOM][name] is None
        if slot is None and is_absent:
            continue
        if slot is not None and returned[slot] is None:
            if is_absent and (key := _written_attribute(found, name)):
                found.bypassing[slot] = key
                unverified[name] = f"backward writes it to `{name}.{key}`, which autograd never sees"
                continue
            if is_absent and slot in found.run.served:
                unverified[name] = f"backward updates `{name}` itself, and returns no gradient"
                continue
            if slot not in found.run.served and check.derivatives(name).is_affected(check.weights[GIVEN]):
                found.lost.append(slot)
                unverified[name] = "backward returns `None`"
                continue
        if not check.claims(name).isfinite().all():
            unverified[name] = "backward gives NaN or infinity at these inputs"
        elif found.replay.values[name].numel():
            names.append(name)
    return names


def sort_mismatches(found: Measurement, results: dict[str, Comparison], unverified: dict[str, str]) -> None:
    for name, result in results.items():
        one = Mismatch(found, name, result)
        if result.verdict in ("right", "unclear"):
            found.at_kinks.append(one)
        if result.verdict == "right":
            continue
        if result.verdict == "unclear":
            unverified[name] = "forward has a kink, a jump or too much rounding error at these inputs"
        elif result.verdict == "wrong" and (where := end_to_end.right_as_used(one)):
            found.right_as_used[one] = where
        elif result.verdict == "inexact":
            found.inexact.append(one)
            unverified[name] = f"it differs from finite differences by about {one.gap:.2%}"
        elif surrogates.is_an_estimate(one):
            unverified[name] = "it is a random estimate, which agrees with finite differences only on average"
        else:
            found.wrong.append(one)
            unverified[name] = "it differs from finite differences"
    if found.wrong or found.lost or found.stale or found.inexact:
        surrogates.set_aside(found, is_declared(found.analysis, found.call.function))


def measure(analysis: Analysis, call: TracedCall) -> Measurement:
    run, coverage = analysis.runs(call)[0], analysis.coverage(call.function)
    if any(one.rejection for one in call.backwards) or len(run.returned or ()) < len(call.arguments):
        raise Unchecked("torch doesn't accept what backward returns")
    found, unverified = prepared(analysis, call, run), dict[str, str]()
    check, slots = found.check, found.slots
    names = _comparable(found, unverified)
    results = check.compare(names)
    if _depends_on_timing(found):  # then only the script's own gradient shows what the script got
        for name in slots.keys() & names:
            if check.is_gradient_of(name, (run.returned or ())[slots[name]]):
                results.pop(name, None)
            elif name not in results or results[name].verdict == "right":
                found.stale.append(slots[name])
                unverified[name] = "it was wrong in this run, and right when the call was made again"
    sort_mismatches(found, results, unverified)
    for name, fault in lost_precision(found, [name for name in names if name not in unverified]):
        unverified[name] = "in half precision it differs a lot from the one in float64"
        found.imprecise += filter(None, [fault])
    found.right = [
        name for name in names if name not in (*unverified, *(m.name for m in found.right_as_used))
    ]
    how = f"in {'float64' if check.epsilon < 1e-10 else 'float32'}, at the script's inputs"
    how = f"{how}, cut to the start of their batch" if found.replay.snapshot.is_sample else how
    coverage.right |= dict.fromkeys(found.right, how) | {m.name: at for m, at in found.right_as_used.items()}
    analysis.measured[call] = bool(set(names) - slots.keys())
    coverage.unverified |= unverified
    near = (f"The gradient for `{one.name}` is close to finite differences." for one in found.inexact)
    analysis.checked += [f"`{call.name}`: {text}" for text in near]
    coverage.surrogate |= bool(found.surrogate)
    if names and not unverified:
        analysis.verified[call] = found.replay.precise
    return found
