"""What the tracer records. It holds only copies and weak references, so it keeps no tensor alive."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from types import CodeType
from typing import Any, Literal, NamedTuple
from weakref import ref

import torch
from torch import Tensor, nn
from torch.autograd import Function

from gradclinic.reports.trace import Value
from gradclinic.tracing.overwrites import Region
from gradclinic.tracing.snapshot import Snapshot
from gradclinic.tracing.source import Place, Sources
from gradclinic.tracing.state import State

Context = Literal["script", "inner", "gradcheck", "transform"]  # where `apply` was called


class Link(NamedTuple):
    source: "Box"
    kind: Literal["gradient", "constant", "cut"] = "gradient"
    slot: int | None = None


class SavedTensor(NamedTuple):
    """A tensor that a node saved for backward."""

    name: str
    shape: tuple[int, ...]
    bytes: int
    changed: Callable[[], bool]


@dataclass(eq=False, repr=False)
class Box:
    """A node of the graph. Boxes are numbered as they are made, so a box's sources come before it."""

    number: int
    kind: Literal["leaf", "op", "function", "constant"]
    label: str = ""
    shape: tuple[int, ...] | None = None
    place: Place | None = None
    links: list[Link] = field(default_factory=list)
    name: str = ""
    name_depth: int = 0  # the outermost scope's name for a tensor wins
    state: Literal["ok", "failed", "cut-off", "no-gradient"] = "ok"
    open_input: bool = False  # it took a tensor that autograd doesn't follow
    got_gradient: bool = False
    tensor: ref[Tensor] | None = None
    call: "TracedCall | None" = None
    saved: list[SavedTensor] = field(default_factory=list)
    on_ctx: list[tuple[str, str]] = field(default_factory=list)
    made_by_pass: int | None = None  # it belongs to the graph of a gradient

    def mark_cut_off(self) -> None:
        """Show a constant as a result that should have had a history, but has none."""
        if self.kind == "constant":
            self.kind, self.label, self.state = "op", "no history", "cut-off"


@dataclass(eq=False)
class TracedStep:
    """The engine ran one node."""

    box: Box
    targets: list[Box | None]  # one for each tensor that the node took
    incoming: list[str]  # each gradient, as text
    outgoing: list[str] | None = None  # None if the node never finished


@dataclass
class Argument:
    name: str  # forward's parameter
    passed: str  # what the caller wrote
    value: Value
    needs_grad: bool
    overwritten: Region | None = None  # the entries that forward changed in place
    relied_on: bool | None = None  # whether other nodes use those entries; None until backward runs
    freed: bool = False  # forward released its memory
    dirty: bool = False  # forward declared that with mark_dirty
    has_tangent: bool = False  # forward mode differentiates with respect to it
    batch: tuple[int, int] | None = None  # the dimension that vmap maps over, and its size


@dataclass
class Hidden:
    """A tensor that requires grad and that forward used, though it wasn't an argument."""

    name: str
    slot: int | None  # the argument that it was inside, if any
    tensor: ref[Tensor]
    box: Box
    served: bool = False  # backward wrote its gradient directly, instead of returning it


@dataclass(eq=False)
class Output:
    value: Value
    copy: Tensor | None
    differentiable: bool
    holds_tensors: bool  # a container with floating-point tensors inside


@dataclass(eq=False)
class Backward:
    """One run of a call's backward."""

    during: "TracedPass | None"
    create_graph: bool
    upstream: tuple[Tensor | None, ...] = ()  # copies
    strides: tuple[tuple[int, ...] | None, ...] = ()  # of the upstream gradients that weren't contiguous
    upstream_needs_grad: bool = False
    stale: list[State] = field(default_factory=list)  # what had changed since forward
    changed_upstream: list[State] = field(default_factory=list)
    returned: tuple[object, ...] | None = None  # with tensors copied; None if backward raised
    place: Place | None = None  # the `return` statement that ran
    inner_passes: int = 0
    changed_inputs: dict[int, Place | None] = field(default_factory=dict)  # slots that backward overwrote
    changed_kept: list[State] = field(default_factory=list)  # forward's results that backward overwrote
    shared_buffer: str = ""  # the class attribute or global whose memory was returned as a gradient
    served: list[int] = field(default_factory=list)  # the slots whose `.grad` backward wrote itself
    error: BaseException | None = None
    rejection: BaseException | None = None  # the engine's error about what was returned


class ModuleCall(NamedTuple):
    """A call of a module, during which a Function was applied. The module itself may be unsafe to copy."""

    module: nn.Module
    arguments: Snapshot
    state: dict[str, Tensor]  # copies of its parameters and buffers


@dataclass(eq=False)
class TracedCall:
    """One call of `apply`. In a long run, only a sample is kept, plus every call that goes wrong."""

    function: type[Function]
    number: int
    stack: tuple[Place, ...]  # the user's frames, outermost first
    arguments: list[Argument]
    box: Box
    context: Context = "script"
    grad_enabled: bool = True
    passes_before: int = 0
    keywords: tuple[str, ...] = ()  # the last arguments were passed by these names
    snapshot: Snapshot | None = None
    no_snapshot: str = ""  # the reason, if there is no snapshot
    enclosing: list[ModuleCall] = field(default_factory=list)
    inner: set[type[Function]] = field(default_factory=set)  # the Functions that its forward applied
    outputs: list[Output] = field(default_factory=list)
    hidden: list[Hidden] = field(default_factory=list)
    saved: list[State] = field(default_factory=list)
    saved_at: list[Place] = field(default_factory=list)
    saved_types: list[tuple[str, type]] = field(default_factory=list)  # of all that was given to be saved
    state: list[State] = field(default_factory=list)  # everything else that backward can read
    on_ctx: list[str] = field(default_factory=list)  # attributes that hold an argument or an output
    intermediates: list[str] = field(default_factory=list)  # kept, but neither argument nor output
    results: list[State] = field(default_factory=list)  # the intermediates and outputs kept for backward
    # Arguments that forward also reads through a closure or a global, so a replay can't use copies.
    reached_twice: dict[int, ref[Tensor]] = field(default_factory=dict)
    transforms: tuple[str, ...] = ()  # of torch.func, outermost first
    changed_after_saving: list[State] = field(default_factory=list)
    input_states: dict[int, State] = field(default_factory=dict)
    backwards: list[Backward] = field(default_factory=list)
    apparent_type: torch.dtype | None = None  # what a float64 replay tells it that its tensors are
    error: BaseException | None = None

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def place(self) -> Place | None:
        return self.stack[-1] if self.stack else None

    @property
    def made_node(self) -> bool:
        return any(output.differentiable for output in self.outputs)


@dataclass(eq=False)
class TracedPass:
    """One run of the engine: `backward()` or `torch.autograd.grad`."""

    number: int
    stack: tuple[Place, ...]
    create_graph: bool
    is_grad: bool  # it returns its gradients, and leaves `.grad` alone
    roots: list[Box] = field(default_factory=list)  # only for the first pass from each place
    steps: list[TracedStep] = field(default_factory=list)
    unwatched: int = 0  # nodes too far from any custom Function to have their steps recorded
    for_hessian: bool = False  # its caller differentiates the result, or silently takes zeros if it can't
    results: list[Box] = field(default_factory=list)  # the gradients of a create_graph pass
    error: BaseException | None = None


@dataclass(eq=False)
class CompiledCall:
    """A call of something that `torch.compile` returned."""

    original: Callable[..., Any]
    compiled: Callable[..., Any]
    place: Place | None
    threads: int
    snapshot: Snapshot | None = None
    no_snapshot: str = ""
    state: dict[str, Tensor] = field(default_factory=dict)  # copies of a module's parameters and buffers
    seen: bool = False  # it has been made again in eager mode, under the tracer


class KeptOnCtx(NamedTuple):
    """Tensors that attributes of `ctx` still held when backward had returned."""

    name: str  # of the largest
    size: int  # bytes for each call
    piles_up: bool  # those of several earlier steps were still alive


@dataclass
class Gradcheck:
    place: Place | None
    dtypes: tuple[Any, ...]
    error: BaseException | None


@dataclass
class NonFinite:
    """The first gradient that held a NaN or an infinity."""

    call: TracedCall
    run: Backward
    slot: int
    origin: Literal["backward", "upstream", "forward"]


class Edit(NamedTuple):
    """A statement of the script changed a tensor in place."""

    place: Place
    name: str
    shape: tuple[int, ...]
    version: int


@dataclass
class Record:
    sources: Sources
    calls: list[TracedCall] = field(default_factory=list)
    call_counts: Counter[type[Function]] = field(default_factory=Counter)
    tracked_counts: Counter[type[Function]] = field(default_factory=Counter)  # calls that needed a gradient
    backward_counts: Counter[type[Function]] = field(default_factory=Counter)
    kept_on_ctx: dict[type[Function], KeptOnCtx] = field(default_factory=dict)
    passes: list[TracedPass] = field(default_factory=list)
    pass_count: int = 0
    boxes: list[Box] = field(default_factory=list)
    gradchecks: list[Gradcheck] = field(default_factory=list)
    non_finite: NonFinite | None = None
    non_finite_leaf: tuple[Box, TracedPass] | None = None
    non_leaf_reads: dict[Place, str] = field(default_factory=dict)  # with torch's warning
    entered: set[CodeType] = field(default_factory=set)  # the user's functions that were seen to run
    edits: list[Edit] = field(default_factory=list)
    compiled: bool = False
    compiled_calls: list[CompiledCall] = field(default_factory=list)
    watched_compiled: bool = False  # whatever was compiled, its calls went through the tracer
    started_processes: bool = False
    scales_loss: bool = False  # a GradScaler overflows on purpose, now and then
    stopped_early: bool = False
    error: BaseException | None = None
    faults: list[str] = field(default_factory=list)  # errors in the tracer itself

    @property
    def backward_ran(self) -> Collection[type[Function]]:
        return self.backward_counts.keys()

    @property
    def has_unseen_calls(self) -> bool:
        """Whether Functions may have run where the tracer couldn't watch them."""
        all_seen = self.watched_compiled and all(call.seen for call in self.compiled_calls)
        return self.started_processes or (self.compiled and not all_seen)
