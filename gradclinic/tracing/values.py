"""Inspects the script's values without running any of its code."""

import dis
import enum
import functools
import math
import types
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from gradclinic.reports.base import clip
from gradclinic.reports.trace import Value
from gradclinic.tracing import internals
from gradclinic.verify.subject import dtype_name

SCALARS = (bool, int, float, complex, str, type(None), torch.dtype, torch.device, np.number)
_OPAQUE = (*SCALARS, type, types.ModuleType, np.ndarray, bytes, torch.optim.Optimizer)
_MOST_VISITS = 5000


def option_kind(value: object) -> object:
    """What may select a branch in a Function, as `"gelu"`, a dimension or a weight of 0 does."""
    kind = type(value)
    if kind is int:
        return max(-5, min(cast(int, value), 5))
    if kind is float:
        return kind, value == 0
    if kind is types.FunctionType:
        return cast(types.FunctionType, value).__code__
    if kind in (str, bool, torch.dtype, types.BuiltinFunctionType) or issubclass(kind, enum.Enum):
        return kind, value
    return kind


def number(value: complex) -> str:
    return f"{value + 0:.4g}" if not isinstance(value, int) else str(value)


def nested_numbers(item: Any) -> str:
    """The result of `tolist()`, as text."""
    return f"[{', '.join(map(nested_numbers, item))}]" if isinstance(item, list) else number(item)


def preview(tensor: Tensor) -> str:
    if not internals.is_plain(tensor):
        return ""
    if tensor.numel() <= 8:
        return nested_numbers(tensor.tolist())
    corner = tensor.detach()
    while corner.dim() > 1 and corner[0].numel() >= 4:
        corner = corner[0]
    return nested_numbers(corner[:4].flatten()[:4].tolist())[:-1] + ", …]"


def describe(value: object) -> Value:
    if isinstance(value, Tensor):
        shape = () if value.is_nested else tuple(map(int, value.shape))
        return Value(type=dtype_name(value.dtype), shape=shape, preview=preview(value))
    if value is None:
        return Value(type="None", preview="None")
    small = isinstance(value, SCALARS) and not (isinstance(value, int) and value.bit_length() > 200)
    return Value(type=type(value).__name__, preview=clip(repr(value), 40) if small else "")


def is_finite(value: object) -> bool:
    """Fast enough for every gradient of a training run: it takes one sum, unless the sum overflows."""
    if not isinstance(value, Tensor) or internals.is_freed(value):
        return True
    try:
        tensor = value.detach() if value.requires_grad else value
        return math.isfinite(abs(tensor.sum().item())) or bool(tensor.isfinite().all())
    except (RuntimeError, TypeError, OverflowError):  # batched, fake and meta tensors have no values to read
        return True


def attributes(value: object) -> dict[str, Any]:
    if isinstance(value, nn.Module):
        return internals.members(value)
    try:
        return dict(object.__getattribute__(value, "__dict__"))
    except AttributeError:
        return {}


def names_in(code: types.CodeType) -> set[str]:
    """The globals and attributes that code mentions, in its inner functions too."""
    inner = (names_in(constant) for constant in code.co_consts if isinstance(constant, types.CodeType))
    return set(code.co_names).union(*inner)


@functools.lru_cache(maxsize=512)
def _globals_in(code: types.CodeType) -> tuple[str, ...]:
    names = {
        step.argval for step in dis.get_instructions(code) if step.opname in ("LOAD_GLOBAL", "STORE_GLOBAL")
    }
    inner = (_globals_in(constant) for constant in code.co_consts if isinstance(constant, types.CodeType))
    return tuple(sorted(names.union(*inner)))


def surroundings(function: Any) -> dict[str, Any]:
    """The globals and enclosing variables that a function mentions."""
    code, namespace = function.__code__, function.__globals__
    found = {name: namespace[name] for name in _globals_in(code) if name in namespace}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not assigned yet
            found[name] = cell.cell_contents
    return found


def _parts(name: str, value: Any, into_code: bool) -> list[tuple[str, object]]:
    if isinstance(value, list | tuple | set | frozenset):
        return [(f"{name}[{index}]", item) for index, item in zip(range(500), value, strict=False)]
    if isinstance(value, dict):
        items = zip(range(500), dict.items(value), strict=False)
        return [(f"{name}[{key!r}]", item) for _, (key, item) in items if isinstance(key, SCALARS)]
    if isinstance(value, types.MethodType):
        return [(name, value.__self__), (name, value.__func__)]
    if isinstance(value, functools.partial):
        return [(name, value.func), (f"{name}.args", value.args), (f"{name}.keywords", value.keywords)]
    if isinstance(value, types.FunctionType):
        theirs = into_code and not (value.__module__ or "").startswith(("torch", "numpy"))
        return list(surroundings(value).items()) if theirs else []
    return [(f"{name}.{key}", item) for key, item in attributes(value).items()]


def reachable(name: str, value: object, *, into_code: bool = False) -> Iterator[tuple[str, Any]]:
    """The tensors and generators inside containers, modules and objects, each with the path to it."""
    seen = set()
    pending = [(name, value)]
    for visits, (path, item) in enumerate(pending):  # grows, so that the shortest path is found first
        if visits > _MOST_VISITS:
            return
        if id(item) in seen or issubclass(type(item), _OPAQUE):
            continue
        seen.add(id(item))
        if issubclass(type(item), Tensor | torch.Generator):
            yield path, item
        elif len(pending) < _MOST_VISITS:
            pending.extend(_parts(path, item, into_code))


def tensors_in(name: str, value: object, *, into_code: bool = False) -> Iterator[tuple[str, Tensor]]:
    return (
        (path, item) for path, item in reachable(name, value, into_code=into_code) if isinstance(item, Tensor)
    )


def look_up(path: str, frame: types.FrameType) -> object:
    """The value of `a.b.c` in a frame, or None."""
    first, *rest = path.split(".")
    variables = frame.f_locals
    value = variables[first] if first in variables else frame.f_globals.get(first)
    for name in rest:
        if isinstance(value, Tensor | types.ModuleType):
            return value if isinstance(value, Tensor) else None
        value = attributes(value).get(name)
    return value


def storages(tensors: Iterable[Tensor]) -> dict[int, int]:
    """The bytes of each block of memory that these tensors keep alive, by its address."""
    blocks = (tensor.untyped_storage() for tensor in tensors if internals.is_plain(tensor))
    return {block.data_ptr(): block.nbytes() for block in blocks}
