"""Runs code that insists on bfloat16 or float16 in float64, where finite differences work."""

from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode, redispatch_function

from gradclinic.tracing import internals

_NARROW = (torch.float16, torch.bfloat16, torch.float32)
_CASTS = {"half": torch.float16, "bfloat16": torch.bfloat16, "float": torch.float32}
_MARK = "_gradclinic_dtype"


class Widening(TorchFunctionMode):
    """A request for a narrower type gives float64, and `.dtype` answers with the type that was asked for.

    A tensor of unknown origin, such as an upstream gradient, is taken to have the type `usual`.
    """

    def __init__(self, usual: torch.dtype) -> None:
        super().__init__()
        self.usual = usual
        self.asked_for: set[torch.dtype] = set()

    @staticmethod
    def pretend(tensor: Tensor, dtype: torch.dtype) -> None:
        vars(tensor)[_MARK] = dtype

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if name == "__get__" and func.__self__.__name__ == "dtype":
            return vars(args[0]).get(_MARK, self.usual) if func(*args) == torch.float64 else func(*args)
        if func in (torch.autograd.backward, torch.autograd.grad) or internals.is_custom_operator(func):
            with self:  # a mode is off while it handles a call, and these run more of the user's code
                return redispatch_function(func, types, args, kwargs)
        given = (*args, *kwargs.values())
        asked = _CASTS.get(name) or next(
            (v for v in given if isinstance(v, torch.dtype) and v in _NARROW), None
        )
        self.asked_for.update(filter(None, [asked]))
        if name in _CASTS:
            result = args[0].double()
        elif name == "view":  # with a type, it reinterprets the bits
            result = func(*args, **kwargs)
        else:
            result = func(*map(_widened, args), **{key: _widened(value) for key, value in kwargs.items()})
        sources = [
            vars(v).get(_MARK, self.usual)
            for v in given
            if isinstance(v, Tensor) and v.dtype == torch.float64
        ]
        is_cast = name in ("to", "type_as")
        dtype = asked or (
            sources[-1] if is_cast and sources else max(sources, key=lambda t: t.itemsize, default=None)
        )
        if isinstance(result, Tensor) and result.dtype == torch.float64 and dtype:
            if not any(result is value for value in given):
                self.pretend(result, dtype)
            elif (asked or is_cast) and dtype != vars(result).get(_MARK, self.usual):
                self.pretend(result := result.clone(), dtype)
        return result


def _widened(value: object) -> object:
    return torch.float64 if isinstance(value, torch.dtype) and value in _NARROW else value
