"""Finite differences, with a bound on their own error.

Everything here is a flat float64 vector, with a complex number as two entries. That is also autograd's
convention: the gradient of a complex input is the derivative by its real part, plus i times that by its
imaginary part.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal, cast

import torch
from torch import Tensor

from gradclinic.verify.compare import CONFIRMED, INEXACT, WRONG
from gradclinic.verify.subject import Unchecked

_FINEST, _FINE, _COARSE = 3e-9, 1e-6, 2e-3  # steps, as fractions of the input
_SEED = 0x5EED_0002
_SECOND_STEP = 2.718  # no simple ratio, so that rounding errors can't agree
_MARGIN = 10  # a disagreement must be this many times the estimate's own error
_ENTRIES, _ENTRIES_IF_BIG, _BIG = 32, 4, 50_000

Estimate = tuple[Tensor, Tensor]  # a derivative, and a measure of its error


def flat(tensors: Iterable[Tensor]) -> Tensor:
    parts = [t.detach().to_dense().resolve_conj().resolve_neg() for t in tensors]
    parts = [torch.view_as_real(t) if t.is_complex() else t for t in parts]
    parts = [t.reshape(-1).to("cpu", torch.float64, copy=True) for t in parts]
    return parts[0] if len(parts) == 1 else torch.cat(parts)


def unflat(vector: Tensor, like: Tensor) -> Tensor:
    values = torch.view_as_complex(vector.reshape(-1, 2)) if like.is_complex() else vector
    return values.reshape(like.shape).to(like.device, like.dtype)


@dataclass
class Comparison:
    """Has a row for each upstream gradient, and a column for each entry or direction that was tried."""

    verdict: Literal["right", "inexact", "wrong", "flat", "unclear"]
    truth: Tensor
    claim: Tensor
    noise: Tensor
    entries: Tensor | None = None
    directions: Tensor | None = None

    def project(self, gradient: Tensor) -> Tensor:
        """A flat gradient's value in each column."""
        return gradient[..., self.entries] if self.directions is None else gradient @ self.directions.T

    def misses(self, claim: Tensor, row: int, tolerance: float = WRONG) -> Tensor:
        """The columns in which a claim is wrong beyond doubt."""
        truth, noise = self.truth[row], self.noise[row]
        scale = torch.maximum((truth.abs() - noise).max(), claim.abs().max())
        # No approximation gives exactly zero, so an entry that is left out counts even if it is small.
        allowed = torch.where(claim == 0, min(tolerance, CONFIRMED), tolerance) * scale
        return (claim - truth).abs() > _MARGIN * noise + allowed

    def fits(self, claim: Tensor, row: int) -> bool:
        return not self.misses(claim, row, CONFIRMED).any()

    def wrong_in(self, row: int) -> bool:
        return bool(self.misses(self.claim[row], row).any())


def quick_settings(epsilon: float) -> tuple[float, float]:
    """The step and the tolerance with which one central difference can accept a gradient."""
    return (_COARSE, 5e-4) if epsilon > 1e-10 else (_FINE, 1e-5)


class Derivatives:
    """The derivatives of a function of one tensor, around one point."""

    def __init__(
        self, function: Callable[[Tensor], Tensor], point: Tensor, value: Tensor, epsilon: float
    ) -> None:
        self.function, self.like = function, point
        self.epsilon = epsilon  # of the coarsest type involved
        self.point = flat([point])
        size = self.point.abs().nan_to_num(0.0, 0.0, 0.0)
        typical = size[size > 0].median().item() if size.any() else 1.0
        self.scale = size + 0.1 * typical
        self.value = value
        self.generator = torch.Generator().manual_seed(_SEED)

    @cached_property
    def tied(self) -> Tensor:
        """Which entries are equal to another."""
        _, group, counts = self.point.unique(return_inverse=True, return_counts=True)
        return cast(Tensor, counts[group] > 1)

    def at(self, offset: Tensor) -> Tensor:
        """NaN where the function isn't defined."""
        try:
            value = self.function(unflat(self.point + offset, self.like))
        except Unchecked as reason:
            if reason.__cause__ is None:
                raise
            return torch.full_like(self.value, torch.nan)
        return value if value.shape == self.value.shape else torch.full_like(self.value, torch.nan)

    def direction(self) -> Tensor:
        values = torch.randn(len(self.point), generator=self.generator, dtype=torch.float32, device="cpu")
        return (values + 0.3 * values.sign()) * self.scale

    def _central(self, direction: Tensor, step: float, weights: Tensor) -> Estimate:
        """The derivative, and how much it differs between the two sides, which reveals a kink."""
        ahead, behind = self.at(step * direction) - self.value, self.at(-step * direction) - self.value
        if not (finite := self.value.isfinite()).all():
            ahead, behind = ahead.where(finite, 0), behind.where(finite, 0)
        return weights @ (ahead - behind) / (2 * step), (weights @ (ahead + behind)).abs() / step

    def _estimate(self, direction: Tensor, step: float, weights: Tensor, size: Tensor) -> Estimate:
        estimate, bend = self._central(direction, step, weights)
        again, _ = self._central(direction, _SECOND_STEP * step, weights)
        noise = (estimate - again).abs() + bend + self.epsilon * size / step
        return estimate.nan_to_num(0.0, 0.0, 0.0), noise.nan_to_num(torch.inf, torch.inf)

    def along(self, direction: Tensor, weights: Tensor, claim: Tensor | None = None) -> Estimate:
        """For each row of weights, the derivative of `weights @ function` and a bound on its error."""
        size = (weights * self.value.nan_to_num(0.0, 0.0, 0.0)).norm(dim=1)

        @cache
        def estimate(step: float) -> Estimate:
            return self._estimate(direction, step, weights, size)

        def roughness(step: float) -> Tensor:
            """The part of an estimate's error that rounding the outputs doesn't explain."""
            return torch.relu(estimate(step)[1] - 30 * self.epsilon * size / step)

        def is_steeper(short: float, factor: float) -> bool:
            """Whether a short step finds slopes that the coarse one missed, by passing over whole waves."""
            coarse, noise = estimate(_COARSE)
            return bool((estimate(short)[0].abs() + roughness(short) > factor * (coarse.abs() + noise))[-1])

        def is_unresolved(short: float) -> bool:
            is_rough = (roughness(_COARSE) > 0.1 * estimate(_COARSE)[0].abs())[-1]
            return bool(is_rough) and is_steeper(short, _MARGIN)

        unknown = torch.zeros_like(size), torch.full_like(size, torch.inf)
        if self.epsilon > 1e-10:
            return unknown if is_unresolved(_COARSE / 100) else estimate(_COARSE)
        fine, noise = estimate(_FINE)
        # Below this, float32 anywhere inside backward would be enough to explain a difference.
        floor = 1e-7 * size
        # A long step can't overrule an agreement, because it may jump over a whole oscillation.
        if (
            claim is not None
            and ((fine - claim).abs() <= noise.clamp(1e-5 * fine.abs(), CONFIRMED * fine.abs()))[-1]
        ):
            return fine, noise + floor
        if (roughness(_FINE) * _COARSE / _FINE > 0.1 * fine.abs())[-1]:  # the coarse step may be too long
            finest, finest_noise = estimate(_FINEST)
            # In a fast oscillation the error is proportional to the step, unlike that of rounding or a jump.
            is_curved = noise < 10 * roughness(_FINEST) * _FINE / _FINEST
            if (is_curved & ((finest - fine).abs() + finest_noise < noise))[-1] and is_steeper(_FINEST, 3):
                return finest, finest_noise + floor
            if is_unresolved(_FINEST):
                return unknown
        # A float32 step or a solver's tolerance inside forward makes the fine estimate useless.
        coarse, coarse_noise = estimate(_COARSE)
        # A ragged estimate overrules neither the flat part of a step function nor a claim that may be right.
        is_plausible = fine == 0 if claim is None else (fine == 0) | ((fine - claim).abs() <= noise)
        stands = is_plausible & (coarse_noise > 0.1 * coarse.abs())
        if (~stands & (((fine - coarse).abs() > noise + coarse_noise) | (noise > coarse_noise)))[-1]:
            return coarse, coarse_noise + floor
        return fine, noise + floor

    def compare(self, weights: Tensor, claims: Tensor) -> Comparison:
        """Compares claimed gradients with the true ones. The last row's weights must be random."""
        direction = self.direction()
        claimed = claims @ direction
        step, tolerance = quick_settings(self.epsilon)
        estimate, _ = self._central(direction, step, weights)
        spread = (claims * direction).norm(dim=1)
        spread = spread + spread[-1] * weights.norm(dim=1) / weights[-1].norm()
        allowed = tolerance * spread
        if self.epsilon < 1e-10 and not ((estimate - claimed).abs() <= allowed).all():
            # float32 or a solver inside forward makes even the best estimate coarse.
            estimate, noise = self.along(direction, weights)
            allowed = (allowed + 3 * noise).clamp(max=quick_settings(1)[1] * spread)
        if ((estimate - claimed).abs() <= allowed).all():
            noise = torch.zeros_like(spread)[:, None]
            return Comparison("right", estimate[:, None], claimed[:, None], noise, directions=direction[None])
        result = self._sample(weights, claims)
        if result.verdict in ("right", "unclear") and result.truth.shape[1] < len(self.point):
            suspect = self._sample(weights, claims, self._bisect(direction, weights[-1:], claims[-1]))
            if suspect.verdict in ("wrong", "inexact"):
                return suspect
            # Along the claim's own signs, small errors add up instead of cancelling.
            directions = torch.stack([direction, self.direction().copysign(claims[-1])])
            columns = [self.along(d, weights, claims @ d) for d in directions]
            truth, noise = (torch.stack(part, dim=1) for part in zip(*columns, strict=True))
            # A sum of many entries can be small by chance, so it is judged by the size of its terms.
            noise = noise + 1e-3 * spread[:, None]
            whole = Comparison("wrong", truth, claims @ directions.T, noise, directions=directions)
            if whole.wrong_in(-1):
                return whole
        return result

    def _bisect(self, direction: Tensor, weight: Tensor, claim: Tensor) -> int:
        """Finds the wrong entry of a direction by bisection, because a random sample would likely miss it."""
        low, high = 0, len(direction)
        while high - low > 1:
            middle, gaps = (low + high) // 2, []
            for start, end in ((low, middle), (middle, high)):
                part = torch.zeros_like(direction)
                part[start:end] = direction[start:end]
                estimate, bend = self._central(part, quick_settings(self.epsilon)[0], weight)
                gaps.append((estimate - claim @ part).abs() - bend)
            low, high = (low, middle) if gaps[0] > gaps[1] else (middle, high)
        return low

    def by_entries(self, entries: list[int], weights: Tensor, claims: Tensor | None = None) -> Estimate:
        """Like `along`, with a column for each of these entries of the input."""
        columns = []
        for entry in entries:
            direction = torch.zeros_like(self.point)
            direction[entry] = scale = self.scale[entry]
            claim = None if claims is None else claims[:, entry] * scale
            columns.append(self.along(direction, weights, claim))
        truth, noise = (torch.stack(part, dim=1) / self.scale[entries] for part in zip(*columns, strict=True))
        return truth, noise

    def _sample(self, weights: Tensor, claims: Tensor, suspect: int | None = None) -> Comparison:
        total = len(self.point)
        count = _ENTRIES_IF_BIG if total + len(self.value) >= _BIG or suspect is not None else _ENTRIES
        entries = torch.arange(min(total, count), device="cpu")
        if total > count:
            entries = torch.randint(total, (count,), generator=self.generator, device="cpu")
            entries[:3] = torch.tensor([0, total - 1, int(claims[-1].abs().argmax())])
            entries[3] = entries[3] if suspect is None else suspect
            entries = entries.unique()
        truth, noise = self.by_entries(entries.tolist(), weights, claims)
        result = Comparison("right", truth, claims[:, entries], noise, entries)
        # A row can be zero by cancellation, as softmax's is under `.sum()`; the random row gives the size.
        ratio = weights.norm(dim=1, keepdim=True) / weights[-1].norm()
        result.noise = noise + 1e-6 * ratio * result.claim[-1].abs().max()
        rows = range(len(weights))
        size = torch.maximum(result.claim[-1].abs().max(), (truth[-1].abs() - noise[-1]).max())
        clear = noise[-1] <= 0.01 * size
        if any(result.wrong_in(row) for row in rows):
            is_flat = not truth[-1][clear].any()
            result.verdict = "flat" if is_flat else "wrong"
        elif result.misses(result.claim[-1], -1, INEXACT).any():
            result.verdict = "inexact"
        elif not clear.any() and (size > 0 or not noise[-1].isfinite().any()):
            result.verdict = "unclear"
        return result

    def is_affected(self, weights: Tensor, farthest: float = 30) -> bool:
        """Whether the input matters at all. Long steps get past the flat parts of a rounded function."""
        rounding = 100 * self.epsilon * (self.value * weights).nan_to_num(0.0, 0.0, 0.0).abs().max()
        steps = (1e-3, 0.3, -0.3, 3.0, -3.0, farthest, -farthest)
        changes = (self.at(step * self.direction()) - self.value for step in steps)
        return any((change.nan_to_num(0.0, 0.0, 0.0) * weights).abs().max() > rounding for change in changes)

    def jumps(self) -> bool:
        """Whether the function has a step nearby: a change that stays while its interval is halved away."""
        for reach in (0.5, -0.5, 2.0, -2.0, 30.0, -30.0):
            direction = reach * (self.direction() if abs(reach) < 3 else self.scale)
            low, high, at_low, at_high = 0.0, 1.0, self.value, self.at(direction)
            changes = []
            for _ in range(18 if abs(reach) > 3 else 14):
                at_middle = self.at((low + high) / 2 * direction)
                gaps = at_middle - at_low, at_middle - at_high
                left, right = (gap.nan_to_num(0.0, 0.0, 0.0).abs().max() for gap in gaps)
                changes.append(max(left, right))
                if left > right:
                    high, at_high = (low + high) / 2, at_middle
                else:
                    low, at_low = (low + high) / 2, at_middle
            if 1.25 * changes[-5] > changes[-1] > 0.8 * changes[-5] > 1e-4 * changes[0]:  # a pole would grow
                return True
        return False
