"""Compares a subject's gradients with finite differences of its forward."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from random import Random

import torch
from torch import Tensor

from gradclinic.verify.compare import INEXACT
from gradclinic.verify.differences import Comparison, Derivatives, flat, quick_settings, unflat
from gradclinic.verify.subject import Gradients, Subject, Unchecked, Upstream, close, copied, is_float

GIVEN, ONES, RANDOM = 0, 1, 2  # the upstream gradients that are tried, and the rows of a comparison


def reduced(gradient: object, like: Tensor) -> Tensor | None:
    """What a backward returned, as the engine would pass it on. None if the engine wouldn't take it."""
    if isinstance(gradient, Tensor):
        with suppress(RuntimeError):
            summed = gradient.detach().to_dense().sum_to_size(like.shape)
            return (summed if like.is_complex() else summed.real).to(like.dtype)
    return None


class GradientCheck:
    """`given` is the upstream gradient that a real run had. The outputs in `skipped` get none."""

    def __init__(self, subject: Subject, given: Upstream = (), skipped: Collection[int] = ()) -> None:
        self.subject, self._skipped, first = subject, skipped, subject.run()
        outputs = first.outputs
        differentiable = [index for index, out in enumerate(outputs) if is_float(out) and out.requires_grad]
        self.tracked = [index for index in differentiable if index not in skipped]
        self.outputs = [outputs[index].detach().clone() for index in self.tracked]
        if not any(output.numel() for output in self.outputs):
            raise Unchecked("it has no output that a gradient could come from")
        self.value = flat(self.outputs)
        self.epsilon = max(torch.finfo(t.dtype).eps for t in (*self.outputs, *first.leaves.values()))
        if self.epsilon > 1e-4:
            raise Unchecked("it only runs in half precision, which is too coarse for finite differences")
        if not close(self.evaluate({}), self.value, 100 * self.epsilon):
            raise Unchecked("forward gives another result each time, even with the random state restored")
        drawn = first.random_upstream(Random(0))
        random = [grad if index in self.tracked else None for index, grad in enumerate(drawn)]
        real = list(random)
        for index, grad in enumerate(given[: len(real)]):
            if index in self.tracked and (grad is None or grad.shape == outputs[index].shape):
                grad = torch.zeros_like(outputs[index]) if grad is None else grad.to(outputs[index].dtype)
                real[index] = grad.nan_to_num(0.0, 0.0, 0.0)
        ones = [None if grad is None else torch.ones_like(grad) for grad in random]
        self.upstreams: list[Upstream] = [real, ones, random]
        self.weights = torch.stack([self.weight(upstream) for upstream in self.upstreams])
        self._derivatives: dict[str, Derivatives] = {}

    def weight(self, upstream: Upstream) -> Tensor:
        return flat(grad for index in self.tracked if (grad := upstream[index]) is not None)

    def evaluate(self, values: Mapping[str, Tensor]) -> Tensor:
        outputs = self.subject.at(values).run().outputs
        return flat(outputs[index] for index in self.tracked)

    def derivatives(self, name: str) -> Derivatives:
        if name not in self._derivatives:
            function, point = lambda x: self.evaluate({name: x}), self.subject.values[name]
            self._derivatives[name] = Derivatives(function, point, self.value, self.epsilon)
        return self._derivatives[name]

    def gradients_for(self, upstream: Upstream) -> Gradients:
        """From a fresh forward, and on copies, because a backward may overwrite what it is given."""
        return copied(self.subject.run().backward([g if g is None else g.clone() for g in upstream]))

    @cached_property
    def gradients(self) -> list[Gradients]:
        return [self.gradients_for(upstream) for upstream in self.upstreams]

    def flattened(self, name: str, gradient: Tensor | None) -> Tensor:
        return flat([torch.zeros_like(self.subject.values[name]) if gradient is None else gradient])

    def claims(self, name: str) -> Tensor:
        """What backward says the gradient is, with a row for each upstream gradient."""
        return torch.stack([self.flattened(name, gradients[name]) for gradients in self.gradients])

    def claim_for(self, name: str, upstream: Upstream) -> Tensor:
        return self.flattened(name, self.gradients_for(upstream)[name])

    def scaled(self, factor: float, only: int | None = None) -> Upstream:
        """The random upstream gradient times a factor, for all outputs or for one."""
        pairs = enumerate(self.upstreams[RANDOM])
        return [grad * factor if grad is not None and only in (None, i) else grad for i, grad in pairs]

    def one_hot(self, entry: int) -> Upstream:
        """The upstream gradient that picks one entry of the flattened outputs."""
        vector = torch.zeros_like(self.value)
        vector[entry] = 1
        pieces = vector.split([len(flat([output])) for output in self.outputs])
        parts = dict(zip(self.tracked, map(unflat, pieces, self.outputs), strict=True))
        return [parts.get(index) for index in range(len(self.upstreams[GIVEN]))]

    def agrees_in_one_direction(self, names: Sequence[str]) -> bool:
        """Moves all the inputs at once. That takes two forwards, and settles most right gradients."""
        step, tolerance = quick_settings(self.epsilon)
        directions = {name: self.derivatives(name).direction() for name in names}
        terms = {name: self.claims(name) * direction for name, direction in directions.items()}
        sizes = {name: float(term[RANDOM].norm()) for name, term in terms.items()}
        if not all(0 < size < torch.inf for size in sizes.values()):
            return False
        # Each input gets an equal share of the sum, so that a large gradient can't hide a small wrong one.
        shares = {name: min(sizes.values()) / size for name, size in sizes.items()}
        ends = []
        for signed in (step, -step):
            moved = {n: self.derivatives(n).point + signed * shares[n] * directions[n] for n in names}
            try:
                ends.append(self.evaluate({n: unflat(x, self.subject.values[n]) for n, x in moved.items()}))
            except Unchecked:
                return False
        if any(end.shape != self.value.shape for end in ends):
            return False
        measured = self.weights @ (ends[0] - ends[1]).where(self.value.isfinite(), 0) / (2 * step)
        claimed = sum(shares[name] * terms[name].sum(1) for name in names)
        allowed = tolerance * min(sizes.values()) * self.weights.norm(dim=1) / self.weights[RANDOM].norm()
        return bool(((measured - claimed).abs() <= allowed).all())

    def compare(self, names: Sequence[str]) -> dict[str, Comparison]:
        """The comparisons of those inputs that one direction doesn't settle."""
        sizes = {n: (self.claims(n)[RANDOM] * self.derivatives(n).scale).abs().max() for n in names}
        negligible = INEXACT * max(sizes.values(), default=0)
        large = [name for name in names if sizes[name] > negligible]
        settled = large if len(large) > 1 and self.agrees_in_one_direction(large) else []
        results = {}
        for name in (name for name in names if name not in settled):
            derivatives = self.derivatives(name)
            result = derivatives.compare(self.weights, self.claims(name))
            # The true gradient may be zero, as for a bias before a normalisation.
            if result.verdict == "unclear" and name not in large:
                estimate, noise = derivatives.along(derivatives.direction(), self.weights[RANDOM:])
                result.verdict = "right" if estimate.abs() + noise < 10 * negligible else "unclear"
            elif result.verdict in ("wrong", "flat", "inexact") and self._is_right_at_ties(name, result):
                result.verdict = "right"
            if result.verdict != "right" or result.entries is not None:
                results[name] = result
        return results

    def _is_right_at_ties(self, name: str, result: Comparison) -> bool:
        """The median of [1, 1, 1] stays when any one entry moves, yet its gradient is rightly not zero.

        Such a gradient must fit when the tied entries move together, and be right once they are apart.
        """
        derivatives, claims = self.derivatives(name), self.claims(name)
        missed = torch.stack([result.misses(claim, row, INEXACT) for row, claim in enumerate(result.claim)])
        tied = derivatives.tied
        if not (tied.any() if result.entries is None else tied[result.entries[missed.any(0)]].all()):
            return False
        terms = claims * (together := derivatives.scale * tied)
        truth, noise = derivatives.along(together, self.weights, terms.sum(1))
        if ((terms.sum(1) - truth).abs() > 3 * noise + INEXACT * terms.norm(dim=1)).any():
            return False
        apart = unflat(derivatives.point + 0.01 * derivatives.direction() * tied, derivatives.like)
        with suppress(Unchecked):
            there = GradientCheck(self.subject.at({name: apart}), self.upstreams[GIVEN], self._skipped)
            return there.derivatives(name).compare(there.weights, there.claims(name)).verdict == "right"
        return False

    def is_gradient_of(self, name: str, gradient: object) -> bool:
        """Whether something that a real run returned is this input's true gradient."""
        claim = self.flattened(name, reduced(gradient, self.subject.values[name]))
        if not (claim.any() and claim.isfinite().all() and self.weights[GIVEN].any()):
            return False
        return self.derivatives(name).compare(self.weights[:1], claim[None]).verdict in ("right", "inexact")
