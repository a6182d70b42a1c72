"""Other inputs that a Function might be given. Nothing here runs it."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, combinations, islice, pairwise
from typing import Literal

import torch
from torch import Tensor

from gradclinic.diagnosis.exploring import sizes
from gradclinic.diagnosis.exploring.sizes import Axis, Values, noise, replaced, resized, tensors, traits
from gradclinic.verify.subject import is_float

Family = Literal["sizes", "ranks", "strides", "options", "values"]
Failure = Literal["wrong", "non-finite", "raises"]

ANY: tuple[Failure, ...] = ("wrong", "non-finite", "raises")
SILENT: tuple[Failure, ...] = ("wrong", "non-finite")
_MOST_ENTRIES = 5_000_000  # of a call that is made larger, times its longest new dimension
_OTHER_FLOATS = {0: [0.3], 0.5: [0.3], 1: [0.7, 1.6], 2: [1.6], -1: [-0.7]}
_OTHER_INTS = {-1: [0, -2], 0: [1, -1], 1: [2, 0, -1]}
_LARGEST_OPTION = 256  # a larger int may be a number of iterations or of bytes
_MOST_SPLITS = 14
_STRUCTURAL = 4  # a dimension this short may hold coordinates, or the parts of a complex number


@dataclass(frozen=True)
class Layout:
    arrange: Callable[[Tensor], Tensor]  # returns the same values
    slot: int | None  # of the argument; None for the upstream gradients


@dataclass(frozen=True)
class Variation:
    family: Family
    when: str  # continues "backward is wrong when"
    values: Values
    warns: tuple[Failure, ...] = ()  # any other failure is a note, as the input may be outside the domain
    axes: Sequence[Axis] = ()  # those that were resized
    layout: Layout | None = None
    otherwise: "Variation | None" = None  # another reading of it, to try unless this one is right


def _shaped(names: Sequence[str], values: Values, slot: int) -> str:
    return f"`{names[slot]}` has shape {tuple(values[slot].shape)}"


def _main(values: Values) -> int:
    """The argument that holds the batch: of those with the most dimensions, the first."""
    return max(tensors(values), key=lambda slot: (is_float(values[slot]), values[slot].dim(), -slot))


def _is_affordable(values: Values, changes: Mapping[Axis, int]) -> bool:
    """The cost may be quadratic in a size, as that of attention is."""
    shapes = (
        [changes.get((slot, dim), n) for dim, n in enumerate(t.shape)] for slot, t in tensors(values).items()
    )
    entries = sum(map(math.prod, shapes))
    return entries <= 2 * sizes.entries(values) or entries * max(changes.values()) <= _MOST_ENTRIES


def _resizing(
    names: Sequence[str], values: Values, axes: Sequence[Axis], new: int, warns: tuple[Failure, ...]
) -> Variation:
    """If forward refuses, sizes that are multiples of this one follow it, as those of packed tensors must."""
    slot, dim = axes[0]
    old, plain = values[slot].shape[dim], dict.fromkeys(axes, new)
    multiples = {
        axis: size // old * new
        for size, others in sizes.free_axes(values).items()
        for axis in others
        if size > old > 1 and size % old == 0
    }
    attempts = [(plain, True)] + [(plain | multiples, True)] * bool(
        multiples and _is_affordable(values, plain | multiples)
    )
    if any(type(value) is int and value == old for value in values):
        attempts.append((plain, False))  # an int may equal the size by chance
    variation = None
    for changes, numbers in reversed(attempts):
        varied = resized(values, changes, numbers=numbers)
        sure = warns if sizes.keeps_traits(values, varied) else ()
        variation = Variation(
            "sizes", _shaped(names, varied, slot), varied, sure, [*changes], None, variation
        )
    assert variation
    return variation


def other_sizes(
    names: Sequence[str], values: Values, *, batch_only: bool, loops: bool
) -> Iterator[Variation]:
    """One, odd, even, and just past a multiple of every usual block size."""
    main, large = _main(values), (67,) if loops else (131, 1031)
    for old, axes in sizes.free_axes(values).items():
        is_batch = (main, 0) in axes and values[main].dim() > 1
        if old == 1:  # only a batch may grow, because other ones are there to be broadcast
            axes = [(slot, 0) for slot, dim in axes if dim == 0 and is_batch]
        if not axes or (batch_only and not is_batch):
            continue
        for new in dict.fromkeys((1, 3, old + 1, *large)):
            if new == old or not _is_affordable(values, dict.fromkeys(axes, new)):
                continue
            warns = SILENT if old == 1 or (new <= _STRUCTURAL and not is_batch) else ANY
            yield _resizing(names, values, axes, new, () if old <= _STRUCTURAL and not is_batch else warns)


def unequal_sizes(names: Sequence[str], values: Values) -> Iterator[Variation]:
    """Dimensions that are equally long may have nothing to do with each other."""
    for old, axes in sizes.free_axes(values).items():
        parts = [part for count in range(1, min(len(axes), 4)) for part in combinations(axes[:8], count)]
        # Those that lie at the same place in their tensors are the likeliest to belong together.
        parts.sort(key=lambda part: len({dim - values[slot].dim() for slot, dim in part}))
        for part in parts[:_MOST_SPLITS] if old > 1 else ():
            varied = resized(values, dict.fromkeys(part, old + 2), numbers=False)
            other = next((slot for slot, _ in axes if slot != part[0][0]), None)
            when = " and ".join(_shaped(names, varied, s) for s in (part[0][0], other) if s is not None)
            is_given = any(type(value) is int and value == old for value in values)
            sure = sizes.keeps_traits(values, varied) and not is_given
            yield Variation("sizes", when, varied, SILENT if sure else (), part)


def other_ranks(names: Sequence[str], values: Values) -> Iterator[Variation]:
    """The same entries, with the first or the last dimension split in two, or the first two joined."""
    main = _main(values)
    shape = values[main].shape
    reshapes: list[tuple[int, Callable[[Tensor], Tensor]]] = [(2, lambda t: t.flatten(0, 1))] * (
        len(shape) > 1
    )
    for dim in dict.fromkeys((0, len(shape) - 1)) if shape else ():
        factor = next((f for f in range(2, math.isqrt(shape[dim]) + 1) if shape[dim] % f == 0), 1)
        reshapes.append((dim + 1, lambda t, d=dim, f=factor: t.unflatten(d, (f, -1))))  # type: ignore[misc]
    for shared, reshape in reshapes:
        alike = [slot for slot, t in tensors(values).items() if t.shape[:shared] == shape[:shared]]
        variation = None
        for slots in dict.fromkeys(((main,), tuple(alike))):
            varied = replaced(values, {slot: reshape(values[slot]) for slot in slots})
            variation = Variation("ranks", _shaped(names, varied, main), varied, ANY, otherwise=variation)
        yield from filter(None, [variation])


def _reversed_dimensions(tensor: Tensor) -> Tensor:
    order = [*reversed(range(tensor.dim()))]
    return tensor.permute(order).contiguous().permute(order)


def _every_other(tensor: Tensor) -> Tensor:
    return torch.stack([tensor, torch.zeros_like(tensor)], -1)[..., 0]


def _part_of_wider_rows(tensor: Tensor) -> Tensor:
    return (
        torch.cat([tensor, torch.zeros_like(tensor)], -1)[..., : tensor.shape[-1]] if tensor.dim() else tensor
    )


_LAYOUTS = {
    "is transposed in memory": _reversed_dimensions,
    "is a slice of wider rows": _part_of_wider_rows,
    "is a slice with a step of 2": _every_other,
}


def other_strides(names: Sequence[str], values: Values) -> Iterator[Variation]:
    for how, arrange in _LAYOUTS.items():
        yield Variation(
            "strides", f"the upstream gradient {how}", values, SILENT, layout=Layout(arrange, None)
        )
        for slot, tensor in islice(tensors(values).items(), 4):
            if is_float(tensor) and not arrange(tensor.detach()).is_contiguous():
                yield Variation(
                    "strides", f"`{names[slot]}` {how}", values, SILENT, layout=Layout(arrange, slot)
                )


def other_options(
    names: Sequence[str], values: Values, tested: Mapping[int, Sequence[str | None]], *, ints: bool
) -> Iterator[Variation]:
    """Many wrong formulas are right for 0, 1, 2 or a half. `tested` has the values that the code names."""
    for slot, value in enumerate(values):
        others: list[object] = []
        if type(value) is bool:
            others = [not value]
        elif type(value) is str:
            others = [word for word in tested[slot] if word not in (value, None)]
        elif type(value) is float:
            others += _OTHER_FLOATS.get(value, ())
        elif type(value) is int and ints and value < 2:
            others += _OTHER_INTS.get(value, ())
        elif (
            type(value) is int
            and ints
            and value <= _LARGEST_OPTION
            and value not in sizes.axes_by_size(values)
        ):
            others = [value + 2 if value % 2 else 2 * value]  # it stays odd, or a power of two
        elif isinstance(value, Tensor) and is_float(value):
            others = [None] * (None in tested[slot])
            others += [torch.full_like(value, 0.7)] if value.numel() == 1 and value.item() in (0, 1) else []
        for other in others:
            shown = "0.7" if isinstance(other, Tensor) else repr(other)
            warns = ANY if isinstance(other, bool | str | None) else SILENT
            yield Variation("options", f"`{names[slot]}` is {shown}", replaced(values, {slot: other}), warns)


Change = tuple[str, Tensor, tuple[Failure, ...]]


def _with_first_row(tensor: Tensor, value: float) -> Tensor:
    changed = tensor.clone()
    changed[(0,) * max(tensor.dim() - 1, 1)] = value
    return changed


def _masks(mask: Tensor) -> Iterator[Change]:
    if bool((mask == mask.flatten()[0]).all()):
        flipped = (noise(mask) < 0.4) & (torch.arange(mask.shape[-1], device=mask.device) > 0)
        flipped.view(-1)[-1] = True
        both = "True and False" if mask.dtype == torch.bool else "0 and 1"
        yield f"holds both {both}", ((mask != 0) ^ flipped).to(mask.dtype), SILENT
    for value in 0, 1:
        shown = bool(value) if mask.dtype == torch.bool else value
        where = "throughout a row" if mask.dim() > 1 else "at the start"
        yield f"is {shown} {where}", _with_first_row(mask, value), ("non-finite",)


def _numbers(tensor: Tensor, values: Values, is_parameter: bool) -> Iterator[Change]:
    found, largest = traits(tensor), tensor.abs().nan_to_num(0.0, 0.0, 0.0).max()
    # A weight is rarely zero or huge, and a tensor with any structure may have to keep it.
    free = () if found or is_parameter else SILENT
    if found & {"normalised", "symmetric", "triangular"}:
        varied = tensor * (1 - 0.5 * noise(tensor)) + 0.1 * largest * noise(tensor) * ("triangular" in found)
        yield f"isn't {min(found - traits(varied), default='as regular')}", varied, ()
    if tensor.dim():
        yield "has zeros", tensor * (noise(tensor) > 0.3) * _with_first_row(torch.ones_like(tensor), 0), free
    if largest > 0:
        for limit in (2 * v for v in values if type(v) is float and largest < v <= 100):
            yield f"has values up to {limit:g}", tensor * (limit / largest), free  # it may be a threshold
        # Out there a guard such as `log(p + 1e-8)` starts to matter, and backward may rightly ignore it.
        yield "has values up to 30", tensor * (30 / largest), free[1:]
        yield "has values up to 1000", tensor * (1000 / largest), ()
    if found & {"non-negative", "non-positive"}:
        yield "has entries of the other sign", tensor.where(noise(tensor) > 0.6, -tensor), ()


def _indices(tensor: Tensor, values: Values) -> Iterator[Change]:
    if "free of repeats" in traits(tensor) and tensor.shape[-1] > 1:
        yield "repeats an index", torch.cat([tensor[..., :-1], tensor[..., :1]], -1), ()
    # A number that is too negative to be an index or a dimension can only mark entries to be left out.
    longest = max(8, *sizes.axes_by_size(values))
    for marker in (value for value in values if type(value) is int and (value < -longest or value == -100)):
        marked = tensor.flatten().clone()
        marked[::2] = marker
        yield f"holds {marker}", marked.view(tensor.shape), SILENT


def _segments(tensor: Tensor, size: int, values: Values) -> Iterator[Change]:
    numbers = tensor.tolist()
    if set(numbers) == {size}:  # lengths, with no padding
        yield (
            "has unequal lengths",
            tensor.new_tensor([max(1, size - i) for i in range(len(numbers))]),
            SILENT,
        )
    are_offsets = numbers[0] == 0 and numbers[-1] == size and numbers == sorted(numbers)
    counts = [b - a for a, b in pairwise(numbers)] if are_offsets else numbers
    if len(counts) > 1 and sum(counts) == size and min(counts) >= 0:
        limit = min(
            (n for n in values if type(n) is int and n >= max(counts)), default=size
        )  # a `max_length`
        for how, moved in ("segments of unequal length", min(counts[1], 1)), ("an empty segment", counts[1]):
            new = [counts[0] + moved, counts[1] - moved, *counts[2:]]
            varied = tensor.new_tensor([0, *accumulate(new)] if are_offsets else new)
            yield f"describes {how}", varied, SILENT if max(new) <= limit else ()


def other_values(
    names: Sequence[str], values: Values, parameters: Sequence[int], *, indices: bool
) -> Iterator[Variation]:
    divided = dict(sizes.segments(values))
    for slot, given in tensors(values).items():
        tensor, changes = given.detach(), list[Change]()
        is_binary = not given.requires_grad and bool(((tensor == 0) | (tensor == 1)).all())
        if slot in divided and indices:
            changes += _segments(tensor, divided[slot], values)
        if is_binary and tensor.numel() > 1 and (indices or not sizes.is_index(tensor)):
            changes += _masks(tensor)
            if is_float(tensor):
                changes.append(("has values between 0 and 1", 0.1 + 0.8 * noise(tensor).to(tensor.dtype), ()))
        elif tensor.is_floating_point() and not is_binary:
            changes += _numbers(tensor, values, slot in parameters)
        if sizes.is_index(tensor) and tensor.dim() and indices:
            changes += _indices(tensor, values)
        for how, varied, warns in changes:
            if not torch.equal(varied, tensor):
                yield Variation("values", f"`{names[slot]}` {how}", replaced(values, {slot: varied}), warns)
