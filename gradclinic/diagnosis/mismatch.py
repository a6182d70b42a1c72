"""One input's gradient beside the true one, and the numbers to show for it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from torch import Tensor

from gradclinic.diagnosis.code import Method
from gradclinic.diagnosis.registry import MISMATCH_RULES, Fault
from gradclinic.tracing.source import Place
from gradclinic.tracing.values import preview
from gradclinic.verify import compare
from gradclinic.verify.differences import Comparison, Derivatives, unflat
from gradclinic.verify.gradient_check import GIVEN, ONES, RANDOM, GradientCheck
from gradclinic.verify.subject import to_array

if TYPE_CHECKING:
    from gradclinic.diagnosis.measurement import Measurement


@dataclass(eq=False)
class Mismatch:
    found: "Measurement"
    name: str
    result: Comparison

    def __post_init__(self) -> None:
        self.check: GradientCheck = self.found.check
        self.derivatives: Derivatives = self.check.derivatives(self.name)
        self.point: Tensor = self.found.replay.values[self.name]
        self.claim: Tensor = self.check.claims(self.name)[RANDOM]
        self.slot: int | None = self.found.slots.get(self.name)  # None if backward fills in its `.grad`
        self.backward: Method = self.found.backward
        self.grad: str = self.backward.upstream()  # backward's name for the upstream gradient

    @cached_property
    def returned(self) -> Tensor:
        """What the script's backward returned, before the engine summed and converted it."""
        value = None if self.slot is None else (self.found.run.returned or ())[self.slot]
        return value if isinstance(value, Tensor) and not self.found.replay.snapshot.is_sample else self.point

    @property
    def gap(self) -> float:
        claim, truth = self.result.claim[RANDOM], self.result.truth[RANDOM]
        return float((claim - truth).abs().max() / truth.abs().max())

    @property
    def is_flat(self) -> Tensor:
        """Of the entries that were tried, those that have no effect on the output."""
        return self.result.truth[RANDOM].abs() <= self.result.noise[RANDOM]

    @property
    def is_right_at_random(self) -> bool:
        """If so, what backward does with the random upstream gradient explains nothing."""
        return self.result.fits(self.result.claim[RANDOM], RANDOM)

    @cached_property
    def shown(self) -> int:
        """The upstream gradient whose numbers are shown: the script's own, if its run went wrong."""
        result, found = self.result, self.found
        if found.call.backwards and found.reproduces and result.wrong_in(GIVEN):
            return GIVEN
        return ONES if result.wrong_in(ONES) and not result.wrong_in(RANDOM) else RANDOM

    @property
    def _agrees_in_this_run(self) -> bool:
        """That a noisy estimate shows no error doesn't mean that it agrees."""
        result, sizes = self.result, self.check.weights.norm(dim=1)
        usual = result.truth[RANDOM].abs().max() * sizes[GIVEN] / sizes[RANDOM]  # its own may cancel to zero
        return bool((result.claim - result.truth)[GIVEN].abs().max() <= compare.WRONG * usual)

    def would_fit(self, repaired: Callable[[int], Tensor], tolerance: float = compare.CONFIRMED) -> bool:
        """Whether a repair is right for the random upstream gradient, and for the one that is shown."""
        rows, result = dict.fromkeys((RANDOM, self.shown)), self.result
        return not any(result.misses(result.project(repaired(row)), row, tolerance).any() for row in rows)

    def claim_for(self, factor: float, only: int | None = None) -> Tensor:
        return self.check.claim_for(self.name, self.check.scaled(factor, only))

    def fault(self, summary: str, why: str, fix: str, **details: Any) -> Fault:
        """An explanation whose title continues "The gradient for `x`"."""
        return Fault(f"The gradient for `{self.name}` {summary}", why, fix, **details)

    def explained(self, origin: Place | None = None) -> Fault:
        """The best explanation that holds, with the numbers. No explanation changes the severity."""
        fix = f"Differentiate forward again, step by step, along every path from `{self.name}` to the output."
        general = self.fault("isn't the derivative of forward", "", fix, kind="wrong-gradient", vague=True)
        fault = self.found.analysis.explanation(MISMATCH_RULES, self) or general
        wrong = self.result.misses(self.result.claim[GIVEN], GIVEN)
        is_lucky = self.found.call.backwards and not wrong.any() and self._agrees_in_this_run
        lucky = " This run happened to get the right values." if is_lucky else ""
        # A gradient where forward has none is how most surrogates start.
        only_where_flat = self.result.entries is not None and not (wrong & ~self.is_flat).any()
        return replace(
            fault,
            place=fault.place or origin or self.backward.origin(self.found.run.place, self.slot),
            message=f"{fault.message} {self.numbers()}{lucky}".strip(),
            severity="error" if wrong.any() and not only_where_flat else "warning",
            slots=fault.slots or ({} if self.slot is None else {self.slot: ("wrong", f"{fault.title}.")}),
            measured=True,
            mismatch=self,
        )

    def numbers(self) -> str:
        result, row = self.result, self.shown
        when = ("In this run", "With an upstream gradient of ones", "With a random upstream gradient")[row]
        grads = [grad for grad in self.check.upstreams[RANDOM] if grad is not None]
        if row == RANDOM and len(grads) == 1 and grads[0].numel() <= 4:
            when = f"With `{self.grad}` = {preview(grads[0])}"
        claim, truth, noise = result.claim[row], result.truth[row], result.noise[row]
        truth = truth.where(truth.abs() > noise, 0)
        worst = int(((claim - truth).abs() - 10 * noise).argmax())
        got, want = compare.contrast(to_array(claim[worst]), to_array(truth[worst]))
        if result.entries is None:
            what = "the derivative along a random direction"
            return f"{when}, {what} is {got}, but finite differences give {want}."
        is_whole = len(result.entries) == len(self.claim) and self.point.numel() <= 6
        if is_whole and result.verdict != "inexact" and (noise < 1e-3 * truth.abs().max()).all():
            got, want = (preview(unflat(values.contiguous(), self.point)) for values in (claim, truth))
            return f"{when} it is {got}, but finite differences give {want}."
        entry, part = int(result.entries[worst]), ""
        if self.point.is_complex():
            entry, part = entry // 2, f"the {'imaginary' if entry % 2 else 'real'} part of "
        index = [*map(int, np.unravel_index(entry, self.point.shape))]
        return f"{when} {part}its entry {index} is {got}, but finite differences give {want}."
