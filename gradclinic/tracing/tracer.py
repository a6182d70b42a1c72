"""Intercepts autograd's entry points while code runs, and decides which calls to record."""

import ast
import sys
import traceback
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import wraps
from itertools import takewhile
from types import FrameType, FunctionType
from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

from gradclinic.tracing import calls, internals
from gradclinic.tracing.backwards import BackwardWatcher
from gradclinic.tracing.graph import Graph, belongs_to_torch
from gradclinic.tracing.hidden import HiddenUse
from gradclinic.tracing.lines import LineWatcher
from gradclinic.tracing.messages import Message, says
from gradclinic.tracing.operators import StandIns
from gradclinic.tracing.passes import PassWatcher
from gradclinic.tracing.record import CompiledCall, Context, Link, ModuleCall, Record, TracedCall
from gradclinic.tracing.snapshot import NotCopyable, take_snapshot
from gradclinic.tracing.source import NOT_THEIRS, Place, call_at
from gradclinic.tracing.state import watch_tensor
from gradclinic.tracing.steps import note_context
from gradclinic.tracing.values import option_kind, tensors_in

_SAMPLED = {1, 2, 10, 100, 1000, 10_000, 100_000}  # of the calls from one place
_FIRST_CALLS = 8  # before any backward pass: a short unrolled loop is kept whole
_MOST_OPTIONS = 16  # combinations of non-tensor arguments from one place, each recorded once
_MOST_CALLS = 300
_MOST_WATCHED = 24
_MOST_COMPILED = 2  # calls of one compiled function, with different shapes
_ROOM_FOR_COPIES = 96 * 2**20
_LARGEST_MODULE = 8 * 2**20

Original = Callable[..., Any]


class Tracer:
    def __init__(self, record: Record, stop_after: int | None = None) -> None:
        self.record = record
        self.graph = Graph(record.boxes)
        self.lines = LineWatcher(record, self.graph, self.guard)
        self.passes = PassWatcher(record, self.lines, self.stack, stop_after)
        self._seen: Counter[object] = Counter()
        self._options: dict[object, set[object]] = defaultdict(set)
        self.backwards = BackwardWatcher(record, self.lines, self.passes, self._unrecorded)
        self._forwards: list[TracedCall | None] = []
        self._stand_ins = StandIns()
        self._room = _ROOM_FOR_COPIES
        self._base: FrameType | None = None

    def run(self, action: Callable[[], object]) -> None:
        """Run the action under the tracer. Any exception is stored in the record, and not raised."""
        with self.watching(sys._getframe()):
            try:
                with self.lines.following():
                    action()
            except BaseException as error:
                self.record.error = error
                with self.guard():
                    self._note_refused_call(error)

    @contextmanager
    def watching(self, base: FrameType) -> Iterator[None]:
        """Records the calls and passes inside the block. Their stacks end below the frame `base`."""
        self._base = base
        wrappers: dict[str, Original] = {
            "apply": self._apply,
            "transformed_apply": self._transformed_apply,
            "backward": self.backwards.backward,
            "boxed_backward": self.backwards.backward,
            "save": self._save,
            "compile": self._compile,
            "start_process": self._start_process,
            "loss_scaling": self._loss_scaling,
            "engine": self.passes.engine,
            "gradcheck": self.passes.gradcheck,
        }
        with ExitStack() as undo:
            for seam, wrapper in wrappers.items():
                undo.enter_context(internals.intercept(seam, wrapper))
            undo.enter_context(self._recording_warnings())
            undo.callback(setattr, self, "_base", None)
            yield

    @contextmanager
    def guard(self) -> Iterator[None]:
        """Wraps the tracer's own code, so that its errors are recorded and never reach the script."""
        with self.lines.paused(), internals.unobserved():
            try:
                yield
            except RecursionError:  # the script is about to raise it too
                pass
            except Exception as error:
                self.record.faults.append(f"{type(error).__name__}: {error}")

    def stack(self) -> tuple[Place, ...]:
        return self.record.sources.stack(sys._getframe(1), self._base)

    @contextmanager
    def _recording_warnings(self) -> Iterator[None]:
        def intercept(
            message: Any, category: Any, filename: str, lineno: int, *rest: Any, **named: Any
        ) -> None:
            if says(message, Message.NON_LEAF_READ) and self.record.sources.follows(filename):
                self.record.non_leaf_reads.setdefault(Place(filename, lineno), str(message))
            show(message, category, filename, lineno, *rest, **named)

        with warnings.catch_warnings():
            show = warnings.showwarning
            warnings.showwarning = intercept
            yield

    def _note_refused_call(self, error: BaseException) -> None:
        """Record a call that `Function.apply` rejected before the tracer could intercept it."""
        if not isinstance(error, Exception) or any(call.error is error for call in self.record.calls):
            return
        for frame, _ in traceback.walk_tb(error.__traceback__):
            if (
                frame.f_back
                and (attempt := internals.attempted_call(frame))
                and not belongs_to_torch(attempt[0])
            ):
                function, args, kwargs = attempt
                self.record.call_counts[function] += 1
                plain = tuple(map(internals.unwrap, args))
                self._open(function, plain, kwargs, frame.f_back)[0].error = error
                return

    def _should_record(self, function: type[Function], args: tuple[Any, ...], caller: FrameType) -> bool:
        self.record.call_counts[function] += 1
        needs = torch.is_grad_enabled() and tuple(
            [getattr(arg, "requires_grad", None) is True for arg in args]
        )
        self.record.tracked_counts[function] += bool(needs and any(needs))
        # By code rather than by class, as a factory may make a new class for every call.
        kind = (
            function
            if internals.OPERATOR in vars(function)
            else getattr(function.forward, "__code__", function)
        )
        key = (kind, caller.f_code, caller.f_lasti, needs, self.passes.in_gradcheck, internals.in_transform())
        count = self._seen[key] = self._seen[key] + 1
        if self.passes.in_gradcheck or self.lines.inside or not needs:
            return count == 1
        early = count <= _FIRST_CALLS and self.record.pass_count == 0
        options = tuple([option_kind(arg) for arg in args if type(arg) is not Tensor])
        seen = self._options[key]
        if is_new := options not in seen and len(seen) < _MOST_OPTIONS:
            seen.add(options)
        return (early or is_new or count in _SAMPLED) and len(self.record.calls) < _MOST_CALLS

    def _operator(self, original: Original, generated: Any, args: tuple[Any, ...]) -> Any:
        """Run the Function that torch generated for an operator, and record it as the user wrote it."""

        def run(stand_in: type, *_: Any) -> Any:
            result = original(generated, *args)
            if (node := calls.context_of(generated, result)) is not None:
                vars(node)[internals.OPERATOR] = stand_in
            return result

        found = None
        with self.guard():
            found = self._stand_ins.of(generated, args)
        if found is None:
            return self._unrecorded(original, generated, args, {})
        frames = (frame for frame, _ in traceback.walk_stack(sys._getframe(1)))
        caller = next(frame for frame in frames if not frame.f_code.co_filename.startswith(NOT_THEIRS))
        return self._watch(run, *found, {}, caller)

    def _apply(self, original: Original, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if internals.is_generated(function) and not (
            internals.is_being_compiled(args) or internals.in_jit_trace() or self.passes.in_transformed_call
        ):
            return self._operator(original, function, args)
        if (
            belongs_to_torch(function)
            or not issubclass(function, Function)
            or self.passes.in_transformed_call
        ):
            self.record.compiled |= function.__name__ == "CompiledFunction"
            return self._unrecorded(original, function, args, kwargs)
        if internals.in_jit_trace():
            return self._unrecorded(original, function, args, kwargs)
        caller = sys._getframe(2)
        return self._watch(original, function, args, kwargs, caller.f_back or caller)  # past Function.apply

    def _watch(self, original: Original, function: Any, args: Any, kwargs: Any, caller: FrameType) -> Any:
        for outer in filter(None, self._forwards):
            outer.inner.add(function)
        if not self._should_record(function, args, caller):
            try:
                return self._unrecorded(original, function, args, kwargs)
            except Exception as error:
                with self.guard():
                    self._open(function, args, kwargs, caller)[0].error = error
                raise
        call = None
        with self.guard():
            call, values, hidden = self._open(function, args, kwargs, caller)
        if call is None:
            return self._unrecorded(original, function, args, kwargs)
        inputs = list(call.input_states.values())
        self.lines.watched += inputs
        try:
            with hidden.watching():
                result = self._unrecorded(original, function, args, kwargs, call)
        except Exception as error:
            call.error = error
            raise
        finally:
            self.lines.watched = [state for state in self.lines.watched if state not in inputs]
        with self.guard():
            self._close(call, values, result, hidden)
        return result

    def _unrecorded(
        self, original: Original, first: Any, args: Any, kwargs: Any, call: TracedCall | None = None
    ) -> Any:
        self.lines.inside += 1
        self._forwards.append(call)
        try:
            return original(first, *args, **kwargs)
        finally:
            self._forwards.pop()
            self.lines.inside -= 1

    def _transformed_apply(self, original: Original, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        call = None
        outer = self.passes.in_transformed_call
        if (
            not outer
            and not belongs_to_torch(function)
            and self._should_record(function, args, sys._getframe(3))
        ):
            transforms = tuple(internals.transforms())
            with self.guard():
                plain = tuple(map(internals.unwrap, args))
                call = self._open(function, plain, kwargs, sys._getframe(3), transformed=True)[0]
                call.transforms = transforms
                for argument, value in zip(call.arguments, args, strict=False):
                    argument.has_tangent = "Jvp" in transforms and internals.is_differentiated(value)
                    argument.batch = internals.batch_of(value)
        self.passes.in_transformed_call = True
        try:
            return self._unrecorded(original, function, args, kwargs)
        except Exception as error:
            if call:
                call.error = error
            raise
        finally:
            self.passes.in_transformed_call = outer

    def _open(
        self, function: Any, args: Any, kwargs: Any, caller: FrameType, transformed: bool = False
    ) -> tuple[TracedCall, tuple[Any, ...], HiddenUse]:
        kwargs = calls.in_slot_order(function, args, kwargs)
        values = (*args, *kwargs.values())
        sources = self.record.sources
        stack = sources.stack(caller, self._base)
        place = stack[-1] if stack else None
        written = call_at(sources, caller) if place and place.file == caller.f_code.co_filename else None
        arguments = calls.describe_arguments(function, values, written)
        hidden = HiddenUse(function, arguments, values)
        links = calls.link_arguments(self.graph, arguments, values, place)
        for _, _, tensor in hidden.candidates.values():
            self.graph.of_tensor(tensor)  # so that their boxes come before the call's
        box = self.graph.add("function", label=function.__name__, place=place, links=links)
        box.open_input = any(a.value.shape is not None and not a.needs_grad for a in arguments)
        context: Context = "inner" if self.lines.inside else "script"
        if transformed or self.passes.in_gradcheck:
            context = "transform" if transformed else "gradcheck"
        number = self.record.call_counts[function]
        call = TracedCall(
            function, number, stack, arguments, box, context, torch.is_grad_enabled(), self.record.pass_count
        )
        box.call, call.keywords, call.transforms = call, tuple(kwargs), tuple(internals.transforms())
        self.record.calls.append(call)
        if call.grad_enabled:
            try:
                # Room is kept for each Function's first call, however much the others have taken.
                room = _ROOM_FOR_COPIES if number == 1 and self._room > -_ROOM_FOR_COPIES else self._room
                call.snapshot = take_snapshot(values, tuple(kwargs), room)
                self._room -= call.snapshot.size
                if not any(
                    other.function is function and other.place == place for other in self.record.calls[:-1]
                ):
                    call.enclosing = list(self._enclosing(caller))
            except NotCopyable as reason:
                call.no_snapshot = str(reason)
        for slot, argument in enumerate(arguments[:_MOST_WATCHED]):
            if argument.needs_grad:
                call.input_states[slot] = watch_tensor(argument.name, "argument", values[slot])
        return call, values, hidden

    def _enclosing(self, frame: FrameType) -> Iterator[ModuleCall]:
        """The innermost and the outermost module call on the stack."""
        frames = takewhile(lambda f: f is not self._base, (f for f, _ in traceback.walk_stack(frame)))
        found = list(filter(None, map(internals.module_call, frames)))
        for module, args, kwargs in found[:1] + found[1:][-1:]:
            state = dict(tensors_in("module", module))
            with suppress(NotCopyable):
                snapshot = take_snapshot((*args, *kwargs.values()), tuple(kwargs), _LARGEST_MODULE)
                copies = take_snapshot(([*state.values()],), (), min(self._room, _LARGEST_MODULE))
                self._room -= snapshot.size + copies.size
                yield ModuleCall(module, snapshot, dict(zip(state, copies.values[0], strict=True)))

    def _close(self, call: TracedCall, values: tuple[Any, ...], result: object, hidden: HiddenUse) -> None:
        ctx, box = calls.context_of(call.function, result), call.box
        calls.note_result(call, values, result, ctx)
        call.hidden, call.reached_twice = hidden.found(self.graph, result), hidden.reached_twice
        box.links += [Link(item.box, "cut", item.slot) for item in call.hidden]
        box.shape = call.outputs[0].value.shape if call.outputs else None
        if ctx is not None:
            self.backwards.calls[ctx] = call
            self.graph.attach(ctx, box)
            note_context(box, ctx)
            self.lines.watched = [*self.lines.watched, *call.saved, *call.state][-_MOST_WATCHED:]
        elif not call.made_node:
            box.state = "cut-off"
            box.links = [link._replace(kind="cut") if link.kind == "gradient" else link for link in box.links]
            output = next((item for item in calls.as_tuple(result) if isinstance(item, Tensor)), None)
            if (
                output is not None
                and not output.requires_grad
                and not any(output is value for value in values)
            ):
                self.graph.adopt(output, box)
        if call.context == "script":
            self.lines.produced(box)

    def _compile(self, original: Original, /, model: Any = None, **options: Any) -> Any:
        """Notes the calls of what `torch.compile` returns, so that they can be made again in eager mode."""
        made = original(model, **options)
        is_module = isinstance(made, torch.nn.Module)
        if model is None or made is model or not (is_module or isinstance(made, FunctionType)):
            return made
        compiled, shapes = made.forward if is_module else made, set[object]()

        @wraps(compiled)
        def watched(*args: Any, **kwargs: Any) -> Any:
            if not torch.compiler.is_compiling() and self._base and len(shapes) < _MOST_COMPILED:
                self.record.compiled = self.record.watched_compiled = True
                values = (*args, *kwargs.values())
                key = getattr(model, "training", None), *(getattr(value, "shape", None) for value in values)
                if torch.is_grad_enabled() and not self.lines.inside and key not in shapes:
                    shapes.add(key)
                    with self.guard():
                        self._note_compiled(model, compiled, values, tuple(kwargs))
            return compiled(*args, **kwargs)

        if is_module:
            made.forward = watched
        return made if is_module else watched

    def _note_compiled(self, model: Any, compiled: Any, values: Any, keywords: tuple[str, ...]) -> None:
        call = CompiledCall(model, compiled, next(reversed(self.stack()), None), torch.get_num_threads())
        self.record.compiled_calls.append(call)
        try:
            call.snapshot = take_snapshot(values, keywords, self._room)
            self._room -= call.snapshot.size
            state = dict(tensors_in("model", model, into_code=not isinstance(model, torch.nn.Module)))
            copies = take_snapshot(([*state.values()],), (), min(self._room, _LARGEST_MODULE))
            call.state = dict(zip(state, copies.values[0], strict=True))
        except NotCopyable as reason:  # a large module is used as the script left it
            call.no_snapshot = str(reason)

    def _start_process(self, original: Original, process: Any, /) -> Any:
        self.record.started_processes |= not internals.loads_data(process)
        return original(process)

    def _loss_scaling(self, original: Original, /, *args: Any, **kwargs: Any) -> Any:
        self.record.scales_loss = True
        return original(*args, **kwargs)

    def _save(self, original: Original, ctx: Any, /, *tensors: Any) -> Any:
        call = self._forwards[-1] if self._forwards else None
        if call is not None:
            caller = sys._getframe(2)
            with self.guard():
                written = call_at(self.record.sources, caller)
                names = [ast.unparse(node) for node in written.args] if written else []
                if len(names) != len(tensors):
                    names = [f"ctx.saved_tensors[{index}]" for index in range(len(tensors))]
                pairs = zip(names[:_MOST_WATCHED], tensors, strict=False)
                call.saved = [watch_tensor(name, "saved", t) for name, t in pairs if isinstance(t, Tensor)]
                call.saved_types = list(zip(names, map(type, tensors), strict=True))
                call.saved_at.append(Place(caller.f_code.co_filename, caller.f_lineno))
        return original(ctx, *tensors)
