"""Searches for one edit that makes a gradient right, and confirms it on other inputs."""

import ast
import gc
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from types import CodeType, FrameType, FunctionType
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gradclinic.diagnosis import words
from gradclinic.diagnosis.lines import edits
from gradclinic.diagnosis.lines.inspection import Inspection
from gradclinic.diagnosis.replay import CallReplay
from gradclinic.reports.lines import Repair
from gradclinic.tracing import internals
from gradclinic.tracing.record import TracedCall
from gradclinic.tracing.source import Sources
from gradclinic.tracing.statements import Step, Value
from gradclinic.tracing.values import attributes
from gradclinic.verify.compare import CONFIRMED
from gradclinic.verify.gradient_check import RANDOM, GradientCheck, reduced
from gradclinic.verify.subject import Forward, Unchecked, close, is_float

_MOST_TRIALS, _MOST_STATEMENTS = 2000, 20
_SMALL_SIZE = 8
_MOST_ENTRIES = 2**14  # an edit may broadcast a tensor with its own transpose
# An edited backward runs for real. Through any other extension, it could corrupt memory or write to files.
_HARMLESS = {"torch", "numpy", "scipy", "builtins", "math", "sys", "time", "itertools", "_operator", "_abc"}
_HARMLESS |= {"_functools", "_collections", "collections", "_thread", "_contextvars", "_warnings", "_random"}
# These trust their arguments' sizes, pivots or indices, so an edit before them can crash the process.
_UNCHECKED = re.compile(r"(^|_)(lu|ldl|ormqr|orgqr|householder|sparse|unsafe)(_|$)|^(data_ptr|exec|eval)$")


def _is_harmless(seen: Inspection) -> bool:
    reached: set[str] = set()

    def note(frame: FrameType, event: str, function: Any) -> None:
        if event == "c_call":
            module = function.__module__ or type(function.__self__).__module__
            is_foreign = module.startswith("torch._ops") and ".aten" not in module
            is_foreign |= bool(_UNCHECKED.search(function.__name__))
            if (
                seen.sources.owns(frame.f_code.co_filename)
                or is_foreign
                or "io" in module
                or module == "posix"
            ):
                reached.add("" if is_foreign else module.partition(".")[0])

    tensors = [value.data for value in seen.run.recording.values if isinstance(value.data, Tensor)]
    if sys.getprofile() or any(tensor.numel() > _MOST_ENTRIES for tensor in tensors):
        return False
    forward = seen.replay.run()
    sys.setprofile(note)
    try:
        seen.replay.returned(forward, seen.upstream)
    finally:
        sys.setprofile(None)
    return reached <= _HARMLESS


def _parsed(lines: Sequence[str]) -> ast.stmt:
    node = ast.parse("if 1:\n" * lines[0][0].isspace() + "\n".join(lines)).body[0]
    return node.body[0] if isinstance(node, ast.If) else node


class _Editable:
    """The function that holds a statement. For an inner function, that is the one that defines it."""

    def __init__(self, step: Step, sources: Sources) -> None:
        while step.caller and step.code in step.caller.code.co_consts:
            step = step.caller
        self.code, definition = step.code, sources.definition(step.code)
        assert definition
        self.first = definition.lineno
        self.lines = sources.lines(step.place.file, self.first, definition.end_lineno or 0).split("\n")
        self.functions = [one for one in gc.get_referrers(self.code) if isinstance(one, FunctionType)]

    def compiled(self, edit: edits.Edit) -> CodeType:
        outer: Any = ast.parse(f"def outer({', '.join(self.code.co_freevars)}): pass")
        outer.body[0].body = [_parsed(edits.applied(edit, self.lines, self.first, enclosed=True))]
        code = compile(outer, self.code.co_filename, "exec", dont_inherit=True)
        for name in "outer", self.code.co_name:
            code = next(inner for inner in code.co_consts if getattr(inner, "co_name", "") == name)
        return code

    @contextmanager
    def edited(self, edit: edits.Edit) -> Iterator[None]:
        code = self.compiled(edit)
        try:
            for function in self.functions:
                function.__code__ = code
            yield
        finally:
            for function in self.functions:
                function.__code__ = self.code

    def diff(self, edit: edits.Edit, step: Step) -> tuple[str, str]:
        """The statement before and after, without parentheses that it doesn't need."""
        bare, lines = (edits.applied(edit, self.lines, self.first, enclosed=flag) for flag in (False, True))
        with suppress(SyntaxError):
            lines = bare if ast.dump(_parsed(bare)) == ast.dump(_parsed(lines)) else lines
        start, end = step.statement.first - self.first, step.statement.last - self.first + 1
        return "\n".join(self.lines[start:end]), "\n".join(lines[start : end + len(lines) - len(self.lines)])


def _resized(value: object, size: int, to: int) -> object:
    if not (isinstance(value, Tensor) and internals.is_plain(value) and size in value.shape):
        return value
    new = value.detach()
    for dim in (dim for dim, length in enumerate(value.shape) if length == size):
        new = new.index_select(dim, torch.arange(to) % size)
    return new.requires_grad_(value.requires_grad)


def _other_inputs(values: tuple[Any, ...]) -> Iterator[tuple[str, tuple[Any, ...]]]:
    generator = torch.Generator().manual_seed(0)

    def moved(value: Any) -> Any:
        if not (internals.is_plain(value) and is_float(value) and value.requires_grad):
            return value
        factor, offset = torch.rand(2, *value.shape, generator=generator, device=generator.device).to(value)
        return (value.detach() * (0.5 + factor / 2) + 0.1 * offset * (value == 0)).requires_grad_()

    yield "values", tuple(map(moved, values))
    sizes = {size for value in values if internals.is_plain(value) for size in value.shape if size > 1}
    for size in sorted(sizes)[:5]:
        # Dividing by 769 instead of 768 is within the tolerance. At a small size, it is not.
        for to in (size - 1 if size > 3 else size + 1, *[_SMALL_SIZE] * (size > 2 * _SMALL_SIZE)):
            yield "shapes", tuple(moved(_resized(value, size, to)) for value in values)
    if any(type(value) is float and value for value in values):
        yield "scalar arguments", tuple(0.83 * value if type(value) is float else value for value in values)


class _Case(NamedTuple):
    varied: str
    replay: CallReplay
    value: Tensor  # forward's, which an edit to a shared helper must leave as it is


def _cases(replay: CallReplay, original: TracedCall) -> list[_Case]:
    """The failing call, the script's own if that is another, and the variations that forward accepts."""
    cases = [_Case("", replay, GradientCheck(replay).value)]
    own = [("", original.snapshot.values)] if original.snapshot and original is not replay.recorded else []
    for varied, values in [*own, *_other_inputs(replay.snapshot.values)]:
        with suppress(Unchecked):
            other = replay.varied(values)
            if (value := GradientCheck(other).value).isfinite().all():
                cases.append(_Case(varied, other, value))
    return cases


def _is_right(case: _Case, names: Sequence[str]) -> bool:
    check = GradientCheck(case.replay)
    if not (close(check.value, case.value) and all(check.claims(name).isfinite().all() for name in names)):
        return False
    return all(result.verdict == "right" for result in check.compare(names).values())


def _scope(seen: Inspection, step: Step) -> dict[str, object]:
    found = dict(seen.run.recording.scopes.get(step.code, {}))
    for name, value in list(found.items()):
        if internals.function_of(value):
            found |= {f"{name}.{key}": item for key, item in attributes(value).items()}
    return {
        name: value
        for name, value in found.items()
        if type(value) in (int, float) or isinstance(value, Tensor)
    }


class Search:
    """`wrong` has a quick test for each wrong gradient, and `right` names those that must stay right."""

    def __init__(
        self,
        seen: Inspection,
        wrong: Mapping[str, Callable[[Tensor], bool]],
        right: Sequence[str],
        call: TracedCall,
    ) -> None:
        self.seen, self.wrong, self.right, self.call = seen, wrong, right, call
        self._forward: Forward | None = None
        self._cases: list[_Case] = []

    def _fits(self, names: Sequence[str]) -> bool:
        replay = self.seen.replay
        self._forward = self._forward or replay.run()
        returned = replay.returned(self._forward, self.seen.upstream)
        for name in names:
            slot, like = replay.names.index(name), replay.values[name]
            # torch would also sum a bigger gradient down, but a repair shouldn't start to rely on that.
            fits = returned[slot].shape in (like.shape, self.seen.run.returned[slot].shape)
            if not (
                fits
                and (gradient := reduced(returned[slot], like)) is not None
                and self.wrong[name](gradient)
            ):
                return False
        return True

    def _is_repeatable(self) -> bool:
        """Whether one forward can serve many runs of backward."""
        with suppress(Unchecked):
            forward = self.seen.replay.run()
            first, second = (self.seen.replay.returned(forward, self.seen.upstream) for _ in range(2))
            return all(map(close, first, second))
        return False

    def find(self, suspects: Sequence[Value]) -> tuple[Step, Repair] | None:
        """An edit must repair every wrong gradient that its statement feeds."""
        seen = self.seen
        if not _is_harmless(seen):
            return None
        steps = {value.step.statement: value.step for value in suspects if value.step}
        feeding = {step: seen.fed_by(step, self.wrong) for step in islice(steps.values(), _MOST_STATEMENTS)}
        holders = {step.code: step for step in feeding}
        editables = {code: _Editable(step, seen.sources) for code, step in holders.items()}
        trials = (
            (step, edit)
            for kind in (edits.corrections, edits.other_variables, edits.small_additions, edits.additions)
            for step in feeding
            for node in step.statement.nodes
            if isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Return | ast.Expr)
            for edit in kind(node, _scope(seen, step))
        )
        is_repeatable = self._is_repeatable()
        self._cases = _cases(seen.replay, self.call)
        varied = words.joined(list(dict.fromkeys(case.varied for case in self._cases if case.varied)))
        for step, edit in islice(trials, _MOST_TRIALS if varied else 0):
            if seen.replay.budget.left() <= 0:
                break
            if self._repairs(editable := editables[step.code], edit, feeding[step]):
                before, after = editable.diff(edit, step)
                how = f"With this change the gradient matches finite differences, also with other {varied}."
                return step, Repair(before=before, after=after, confirmed=how)
            writes = isinstance(edit.nodes[0], ast.stmt) or any(value.in_place for value in step.values)
            self._forward = self._forward if is_repeatable and not writes else None
        return None

    def _repairs(self, editable: _Editable, edit: edits.Edit, names: list[str]) -> bool:
        # Most edits make no sense, and fail in any way at all.
        with suppress(Exception), editable.edited(edit):
            return self._fits(names) and all(_is_right(case, [*names, *self.right]) for case in self._cases)
        return False


def quick_test(check: GradientCheck, name: str) -> Callable[[Tensor], bool]:
    """Whether a gradient has the right component along one random direction."""
    derivatives = check.derivatives(name)
    direction = derivatives.direction()
    truth, noise = derivatives.along(direction, check.weights[RANDOM:])

    def fits(gradient: Tensor) -> bool:
        terms = check.flattened(name, gradient) * direction
        return bool((terms.sum() - truth).abs() <= 10 * noise + CONFIRMED * terms.norm() < torch.inf)

    return fits
