"""Judges the gradient that a bfloat16 or float16 run really got, against the same call in float64."""

from collections.abc import Iterator
from random import Random
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from gradclinic.diagnosis.lines.divergence import where_precision_is_lost
from gradclinic.diagnosis.registry import Fault
from gradclinic.diagnosis.replay import Replay
from gradclinic.diagnosis.widening import Widening
from gradclinic.tracing.record import Backward, TracedCall
from gradclinic.verify.compare import matches
from gradclinic.verify.differences import flat
from gradclinic.verify.gradient_check import GIVEN, reduced
from gradclinic.verify.subject import Gradients, copied, dtype_name, is_float, random_like, to_array

if TYPE_CHECKING:
    from gradclinic.diagnosis.measurement import Measurement

_FAR, _NOTICEABLE = 0.05, 0.02  # of a gradient's norm
_HALF = (torch.bfloat16, torch.float16)
_FLOAT32_ERROR = 1e-5
_MARGIN = 8  # an error must be this many times what rounding explains


def half_type(call: TracedCall, run: Backward) -> torch.dtype | None:
    """The 16-bit type that the script's call ran in, if it did."""
    values, autocast = (call.snapshot.values, call.snapshot.autocast) if call.snapshot else ((), ())
    types = [t.dtype for t in (*run.upstream, *values) if isinstance(t, Tensor)] + [t for _, t in autocast]
    return next((dtype for dtype in types if dtype in _HALF), None)


def inner_half_type(replay: Replay, usual: torch.dtype) -> torch.dtype | None:
    """A 16-bit type that forward converts to on the way to its result. `replay` must be in float64."""
    replay.widening = widening = Widening(usual)
    exact = replay.run().outputs
    replay.widening = None
    if not (dtype := next((dtype for dtype in _HALF if dtype in widening.asked_for), None)):
        return None
    # A type that is used only to save a tensor leaves the outputs as they are.
    pairs = (
        map(to_array, pair) for pair in zip(replay.run().outputs, exact, strict=False) if is_float(pair[1])
    )
    return None if all(matches(got, wide, _FLOAT32_ERROR) for got, wide in pairs) else dtype


def _with_rounding(found: "Measurement", epsilon: float, random: Random) -> Gradients:
    """The float64 gradients, with an error of one rounding in all that any backward is given."""

    def rounded(tensor: Tensor) -> Tensor:
        if not is_float(tensor):
            return tensor
        return tensor.detach() * (1 + epsilon / 2 * random_like(tensor, random).sgn())

    replay = found.replay
    moved = replay.at({name: rounded(replay.values[name]) for name in found.slots})
    with torch.autograd.graph.saved_tensors_hooks(rounded, lambda tensor: tensor):
        forward = moved.run()
    return copied(forward.backward([g if g is None else rounded(g) for g in found.check.upstreams[GIVEN]]))


def lost_precision(found: "Measurement", names: list[str]) -> Iterator[tuple[str, Fault | None]]:
    """The inputs whose real gradient is far from the float64 one, with a fault unless rounding is why."""
    dtype, returned, exact = (
        found.half_type or half_type(found.call, found.run),
        found.run.returned or (),
        found.check.gradients[GIVEN],
    )
    if dtype is None or not found.call.backwards or found.replay.snapshot.is_sample:
        return
    info, floor = (
        torch.finfo(dtype),
        0.01 * max((float(flat([g]).norm()) for g in exact.values() if g is not None), default=0),
    )
    for name, slot in found.slots.items():
        real, gradient = reduced(returned[slot], found.replay.values[name]), exact[name]
        if name not in names or slot in found.run.served or real is None or gradient is None:
            continue
        got, truth = flat([real]), flat([gradient])
        error, size = float((got - truth).norm()), max(float(truth.norm()), floor)
        if not error > _NOTICEABLE * size or not got.isfinite().all() or any(found.draws):
            continue
        tries = (_with_rounding(found, info.eps, Random(seed))[name] for seed in range(3))
        noise = max(float((found.check.flattened(name, other) - truth).norm()) for other in tries)
        underflows = truth.abs().max() < info.tiny  # which only a scaled loss can prevent
        if not (error > _MARGIN * noise and found.reproduces) or underflows:
            yield from [(name, None)] if error > _FAR * size else []
            continue
        worst, kind = int((got - truth).abs().argmax()), dtype_name(dtype)
        title = f"In {kind}, the gradient for `{name}` is off by {error / size:.0%}"
        wide = found.replay, found.check.upstreams[GIVEN]
        narrow = found.analysis.replay(found.call), found.run.upstream
        place = where_precision_is_lost(wide, narrow, slot, error / size, found.analysis.sources)
        yield (
            name,
            Fault(
                title,
                f"The formula is right in float64, where one entry is {truth[worst]:.4g}, but this run got "
                f"{got[worst]:.4g} there. Rounding the inputs and what forward saved explains only "
                f"{noise / size:.1%}, so backward loses the rest. A running sum in {kind}, for example, "
                f"stops growing at about {2 / info.eps:.0f} times the size of its terms.",
                "Keep sums and other intermediate results in float32, and convert only the result.",
                place or found.backward.origin(found.run.place, slot),
                kind="dtype",
                slots={slot: ("wrong", f"{title}.")},
            ),
        )
