"""Makes a recorded call again, on copies, with the random state that it had."""

import io
import logging
import math
import sys
import sysconfig
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, redirect_stderr, redirect_stdout
from dataclasses import replace
from random import Random
from typing import Any

import torch
from torch import Tensor

from gradclinic.diagnosis import words
from gradclinic.diagnosis.widening import Widening
from gradclinic.tracing import calls, internals
from gradclinic.tracing.messages import message_of
from gradclinic.tracing.record import Backward, TracedCall
from gradclinic.tracing.script import is_out_of_memory
from gradclinic.tracing.snapshot import RandomState, Snapshot, copy_values
from gradclinic.tracing.source import NOT_THEIRS, code_of
from gradclinic.tracing.values import describe, reachable, tensors_in
from gradclinic.verify.budget import Budget
from gradclinic.verify.compare import CONFIRMED, tolerance
from gradclinic.verify.subject import Forward, Subject, Unchecked, Upstream, close, is_float, substitute

_LIBRARIES = (*NOT_THEIRS, sysconfig.get_path("purelib"))


class _Discard(io.StringIO):
    def write(self, text: str) -> int:
        return len(text)


@contextmanager
def silence() -> Iterator[None]:
    """Replayed code prints nothing, warns of nothing, asks for nothing and uses up no random numbers."""
    with ExitStack() as undo:
        undo.callback(RandomState.now().restore)
        undo.callback(setattr, sys, "stdin", sys.stdin)
        undo.callback(setattr, logging.Logger, "handle", logging.Logger.handle)
        # Threads that wait for each other on a busy machine would use up the budget.
        undo.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)
        if "torch._dynamo" in sys.modules:  # or each other type and size would be compiled anew
            undo.enter_context(torch.compiler.set_stance("force_eager"))
        sys.stdin = io.StringIO()
        # `logging.disable` would write to each of torch's hundreds of loggers, which is slow after a fork.
        logging.Logger.handle = lambda self, record: None  # type: ignore[method-assign]
        undo.enter_context(redirect_stdout(_Discard()))
        undo.enter_context(redirect_stderr(_Discard()))
        undo.enter_context(warnings.catch_warnings(action="ignore"))
        undo.enter_context(torch.autograd.set_detect_anomaly(False))
        yield


@contextmanager
def restoring(tensors: Iterable[Tensor]) -> Iterator[None]:
    """Replays write to those of the user's own tensors that a closure holds. This puts them back."""
    before = [(tensor, tensor.data, tensor.grad, tensor.requires_grad) for tensor in tensors]
    for tensor, *_ in before:
        tensor.grad = None
    try:
        yield
    finally:
        for tensor, data, grad, requires_grad in before:
            tensor.data, tensor.grad, tensor.requires_grad = data, grad, requires_grad


def hidden_leaves(call: TracedCall) -> dict[str, Tensor]:
    """The user's own tensors that forward reaches without being given a copy."""
    references = {item.name: item.tensor for item in call.hidden}
    references |= {words.argument(call, slot): tensor for slot, tensor in call.reached_twice.items()}
    tensors = {name: reference() for name, reference in references.items()}
    return {name: tensor for name, tensor in tensors.items() if tensor is not None and tensor.is_leaf}


def held_by(name: str, function: object) -> dict[str, Tensor]:
    """The tensors that a module holds, or that a function reaches."""
    found = tensors_in(name, function, into_code=not isinstance(function, torch.nn.Module))
    return {path: tensor for path, tensor in found if tensor.is_leaf and internals.is_plain(tensor)}


def similar(a: object, b: object) -> bool:
    """Whether two results of one computation are the same, even if one of them lost some precision."""
    return close(a, b, CONFIRMED)


def widen(tensor: Tensor) -> Tensor:
    if not is_float(tensor):
        return tensor.clone()
    return tensor.to(torch.complex128 if tensor.is_complex() else torch.float64, copy=True)


class Replay(Subject):
    """With `precise`, in float64. Use it inside `restoring(borrowed.values())`."""

    via, retains = "backward", True  # so that a `.grad` which backward fills in itself is seen too

    def __init__(
        self,
        function: Callable[..., Any],
        snapshot: Snapshot,
        names: Sequence[str],
        budget: Budget,
        precise: bool,
        borrowed: Mapping[str, Tensor],
        tied: Collection[str] = (),
    ) -> None:
        if internals.has_peers():
            raise Unchecked("other processes take part in this run, and a replay could leave them waiting")
        self.snapshot, self.budget, self.precise, self.random = snapshot, budget, precise, snapshot.random
        self.names = [f"{name} ({slot})" if name in names[:slot] else name for slot, name in enumerate(names)]
        self.usual_size: float | None = None  # of the gradients of a plain call, once a probe has needed it
        self.widening: Widening | None = None  # for code that accepts only half precision
        self._limits: dict[str, float] = {}  # CPU seconds for one run, from how long the first one took
        self.layouts: dict[str, Callable[[Tensor], Tensor]] = {}  # each lays an argument out anew in memory
        convert = widen if precise else Tensor.clone
        copies = dict(zip(self.names, copy_values(snapshot.values, convert), strict=True))
        arguments = copies | {name: borrowed[name] for name in tied}
        # What lies inside another argument keeps its identity, and is reset in place before each forward.
        inside = [pair for n, v in copies.items() if not isinstance(v, Tensor) for pair in reachable(n, v)]
        inside += [pair for pair in borrowed.items() if pair[0] in tied or pair[0] not in dict(inside)]
        held = {id(item): (name, item) for name, item in reversed(inside)}
        for name, value in arguments.items():
            if id(value) in held:
                held[id(value)] = name, value
            elif isinstance(value, Tensor):  # a tensor that is passed twice counts as two
                arguments[name] = value.detach().requires_grad_(value.requires_grad)
                vars(arguments[name]).update(vars(value))
        super().__init__(lambda *values: self.call(function, values), arguments, ())
        self._generators = [(g, g.get_state()) for _, g in held.values() if isinstance(g, torch.Generator)]
        self.parameters = {name: t for name, t in reversed(held.values()) if internals.is_plain(t)}
        self.tensors = {n: t for n, t in arguments.items() if isinstance(t, Tensor) and id(t) not in held}
        inputs = self.tensors | self.parameters
        self.values = {
            n: convert(copies.get(n, t).detach()) if n in borrowed else t.detach() for n, t in inputs.items()
        }
        self.wrt = [name for name, tensor in inputs.items() if tensor.requires_grad]

    def call(self, function: Callable[..., Any], values: Sequence[Any]) -> tuple[Any, ...]:
        split = len(values) - len(self.snapshot.keywords)
        with ExitStack() as modes:
            for device, dtype in self.snapshot.autocast:
                modes.enter_context(torch.autocast(device, dtype))
            keywords = dict(zip(self.snapshot.keywords, values[split:], strict=True))
            return calls.as_tuple(function(*values[:split], **keywords))

    @contextmanager
    def running(self, what: str) -> Iterator[None]:
        """Limits the time of the user's code, and turns whatever it raises into a reason."""
        if what == "backward":
            self._load_parameters()
        dtype = torch.get_default_dtype()
        torch.set_default_dtype(torch.float64 if self.precise else self.snapshot.default_dtype)
        # At other inputs a solver may never converge. That ends this run, and leaves time for the others.
        budget = self.budget.at_most(self._limits.get(what, math.inf))
        allowed = budget.left()
        try:
            with torch.enable_grad(), budget.enforced(_LIBRARIES), self.widening or nullcontext():
                yield
            self._limits.setdefault(what, 0.5 + 30 * (allowed - budget.left()))
        except (Exception, SystemExit) as error:
            if (isinstance(error, Unchecked) and self.budget.left() <= 0) or is_out_of_memory(error):
                raise
            said = f"{type(error).__name__}: {message_of(error)[:150]}"
            raise Unchecked(f"{what} raised when it was run again ({said})") from error
        finally:
            torch.set_default_dtype(dtype)

    def _load_parameters(self) -> None:
        """Replays at other values share the parameters, and each backward must see its own forward's."""
        for name, data in self._data.items():
            self.parameters[name].data = data

    def prepare(self, wrt: Collection[str]) -> Forward:
        for generator, state in self._generators:
            generator.set_state(state)
        self._data = {name: self.values[name].clone() for name in self.parameters}
        self._load_parameters()
        start = super().prepare(wrt)
        is_leaf = dict(zip(self.names, self.snapshot.leaves, strict=True))
        passed = {name: leaf if is_leaf[name] else leaf.clone() for name, leaf in start.tensors.items()}
        passed |= {name: arrange(passed[name]) for name, arrange in self.layouts.items() if name in passed}
        for name, tensor in passed.items():  # attributes that the script set on the tensor
            vars(tensor).update({key: calls.keep(value) for key, value in vars(self.tensors[name]).items()})
        for name, given in zip(self.names, self.snapshot.values, strict=True) if self.widening else ():
            if name in passed:
                Widening.pretend(passed[name], internals.real_dtype(given))
        self.random.restore()
        return Forward(self, substitute(self.arguments, self.tensors, passed), passed, start.leaves)

    def run(self, wrt: Collection[str] | None = None) -> Forward:
        forward = super().run(wrt)
        if any(is_float(output) and not internals.is_plain(output) for output in forward.outputs):
            raise Unchecked("it returns a sparse, nested or other special tensor")
        return forward


def flattening(function: Callable[..., Any]) -> Callable[..., tuple[Tensor, ...]]:
    """The function, returning the floating-point tensors in its result, however they are nested."""
    return lambda *args, **kw: tuple(t for _, t in tensors_in("", function(*args, **kw)) if is_float(t))


class CallReplay(Replay):
    """A replay of one call of `apply`, whose backward can also be run without the engine."""

    def __init__(self, call: TracedCall, budget: Budget, precise: bool) -> None:
        if call.snapshot is None:
            raise Unchecked(call.no_snapshot or "it ran under `no_grad`")
        self.recorded, borrowed = call, hidden_leaves(call)
        names = [words.argument(call, slot) for slot in range(len(call.arguments))]
        tied = [names[slot] for slot in call.reached_twice]
        if not borrowed.keys() >= set(tied):
            raise Unchecked("forward also reaches one of its arguments through a closure or a global")
        super().__init__(call.function.apply, call.snapshot, names, budget, precise, borrowed, tied)
        self.widening = Widening(call.apparent_type) if precise and call.apparent_type else None
        with_tangent = [self.names[slot] for slot, given in enumerate(call.arguments) if given.has_tangent]
        self.wrt += [name for name in with_tangent if name not in self.wrt]

    def varied(self, values: tuple[Any, ...]) -> "CallReplay":
        """The call with other arguments, which the script never made."""
        call, pairs = self.recorded, zip(self.recorded.arguments, values, strict=True)
        other = replace(
            call,
            snapshot=replace(self.snapshot, values=values, is_sample=False),
            arguments=[
                replace(given, value=describe(v), needs_grad=given.needs_grad and v is not None)
                for given, v in pairs
            ],
            outputs=[replace(output, copy=None) for output in call.outputs],
            backwards=[],
            enclosing=[],
        )
        replay = CallReplay(other, self.budget, self.precise)
        replay._limits = dict(self._limits)
        return replay

    def returned(
        self, forward: Forward, upstream: Upstream, needs: tuple[bool, ...] | None = None
    ) -> tuple[Any, ...]:
        """What backward itself returns, before the engine has looked at it."""
        if (ctx := calls.context_of(self.recorded.function, forward.result)) is None:
            raise Unchecked("it made no graph node when it was run again")
        grads = list(map(_upstream_copy, forward.outputs, upstream))
        with self.running("backward"), torch.no_grad():
            # Copied, in case backward returns a buffer that it fills again the next time.
            return tuple(map(calls.keep, calls.as_tuple(internals.raw_backward(ctx, needs)(*grads))))

    def reproduces(self, forward: Forward) -> bool:
        """Whether this forward gave what the script's did."""
        pairs = zip(self.recorded.outputs, forward.outputs, strict=False)
        fraction = tolerance("bfloat16") if self.widening else CONFIRMED
        return all(real.copy is None or close(real.copy, again, fraction) for real, again in pairs)

    def rehearse(self) -> Backward:
        """Runs the backward that the script never ran."""
        forward = self.run()
        drawn = zip(forward.outputs, forward.random_upstream(Random(0)), strict=True)
        upstream = tuple(grad if grad is not None and out.requires_grad else None for out, grad in drawn)
        run = Backward(None, False, upstream)
        try:
            with calls.catching_frame(code_of(self.recorded.function, "backward")) as frame:
                result = self.returned(forward, run.upstream)
            calls.note_return(run, result, frame())
        except Unchecked as reason:
            if reason.__cause__ is None:
                raise
            run.error = reason.__cause__
        return run


def _upstream_copy(output: object, grad: Tensor | None) -> Tensor | None:
    """What the engine would pass to backward. It keeps the strides, also those of an expanded tensor."""
    if not isinstance(output, Tensor):
        return None
    if grad is None:
        return torch.zeros_like(output)
    if grad.is_contiguous() or grad.dtype != output.dtype:
        return grad.to(output.dtype, copy=True)
    return with_strides(grad, grad.stride())


def with_strides(tensor: Tensor, strides: Sequence[int]) -> Tensor:
    distinct = tensor[tuple(slice(None) if stride else slice(1) for stride in strides)]
    return tensor.new_empty_strided(distinct.shape, strides).copy_(distinct).expand(tensor.shape)
