"""The recorded backward pass and Jacobians, held against torch's own account of them."""

import re
from pathlib import Path

import plotly.graph_objects as go
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from gradclinic.diagnosis import diagnose
from gradclinic.diagnosis.analysis import OWN_FAULT
from gradclinic.reports.run import Run
from gradclinic.web.views import findings, graph, slots, stepper
from gradclinic.web.views.jacobian import entries, jacobian_figure

pytestmark = pytest.mark.filterwarnings("ignore")  # the broken scripts draw torch's warnings

HEAD = """\
import torch

class Scale(torch.autograd.Function):
    @staticmethod
    def forward(ctx, factor, x, y):
        ctx.save_for_backward(x, y)
        ctx.factor = factor
        return factor * x * y

    @staticmethod
    def backward(ctx, grad):
        x, y = ctx.saved_tensors
        return None, grad * ctx.factor * y, grad * ctx.factor * x

t0 = torch.tensor([0.5, -1.0], requires_grad=True)
t1 = torch.tensor([0.25, 0.75], requires_grad=True)
"""
OPERATIONS = [
    "{} + {}",
    "{} * {}",
    "{} - {}",
    "torch.maximum({}, {})",
    "Scale.apply(0.5, {}, {})",
    "{}.sin()",
]


@st.composite
def programs(draw):
    lines = []
    for made in range(2, draw(st.integers(3, 9))):
        operands = [f"t{draw(st.integers(0, made - 1))}" for _ in range(2)]
        lines.append(f"t{made} = {draw(st.sampled_from(OPERATIONS)).format(*operands)}")
    return HEAD + "\n".join(lines) + f"\nloss = t{made}.sum()\n"


def numbers(text):
    return [float(number) for number in re.findall(r"-?[\d.]+(?:e[-+]\d+)?", text)]


def steps_of(source):
    trace = diagnose(source).trace
    names = {node.id: node.name for node in trace.nodes}
    return trace, names, [(names[step.node], step) for step in trace.passes[0].steps]


@settings(max_examples=40)
@given(programs())
def test_nodes_order_and_gradients_are_torchs_own(program):
    trace, names, steps = steps_of(program + "loss.backward()\n")

    plain = {}
    exec(program, plain)
    tensors = {name: value for name, value in plain.items() if isinstance(value, torch.Tensor)}
    nodes = {torch.autograd.graph.get_gradient_edge(tensor).node: name for name, tensor in tensors.items()}
    grads = torch.autograd.grad(plain["loss"], list(tensors.values()), allow_unused=True, retain_graph=True)
    reached = {name: grad for name, grad in zip(tensors, grads, strict=True) if grad is not None}
    with torch.profiler.profile() as profile:
        plain["loss"].backward()
    events = sorted(profile.events(), key=lambda event: event.time_range.start)
    ran = [
        event.name.rpartition(" ")[2]
        for event in events
        if event.name.startswith("autograd::engine::evaluate")
    ]
    by_number = {node._sequence_nr(): name for node, name in nodes.items() if name not in ("t0", "t1")}
    order = [
        by_number[e.sequence_nr]
        for e in events
        if "evaluate_function" in e.name and "Accumulate" not in e.name
    ]

    kinds = {name: node.name() for node, name in nodes.items()}
    assert [kinds[name] for name, _ in steps] == ran
    assert [name for name, _ in steps if name not in ("t0", "t1")] == order
    assert {name for name, _ in steps} == reached.keys()
    sent = dict.fromkeys(reached, 0)
    for name, step in steps:
        assert numbers(step.incoming[0]) == pytest.approx(
            reached[name].flatten().tolist(), rel=1e-3, abs=1e-6
        )
        for flow in step.outgoing:
            if flow.gradient != "None":
                sent[names[flow.node]] += torch.tensor(numbers(flow.gradient))
    for name in reached.keys() - {"loss"}:
        assert sent[name].tolist() == pytest.approx(
            reached[name].tolist(), abs=2e-3 * (1 + reached[name].abs().max().item())
        )
    edges = {
        (names[e.source], names[e.target])
        for e in trace.edges
        if e.kind == "gradient" and names[e.target] in reached
    }
    assert edges == {
        (nodes[p], n) for node, n in nodes.items() if n in reached for p, _ in node.next_functions if p
    }


def test_a_failed_pass_stops_at_its_node_and_the_rest_is_not_reached():
    trace, _, steps = steps_of(HEAD + "a = t0.sin()\nb = a.exp()\nloss = b.sum()\nb += 1\nloss.backward()\n")
    assert [(name, step.failed) for name, step in steps][-1][1] and "inplace" in trace.passes[0].error
    boxes = graph.boxes_of(trace)
    failed = boxes[steps[-1][1].node]
    assert (failed.node.label, failed.style, [saved.changed for saved in failed.facts.saved]) == (
        "Exp",
        "raised",
        [True],
    )
    assert [box.style for box in boxes.values() if box.node.name == "t0"] == ["not reached"]


def test_a_functions_node_shows_what_it_holds():
    trace = diagnose(HEAD + "y = Scale.apply(2.0, t0.repeat(50), t1.repeat(50))\ny.sum().backward()\n").trace
    (box,) = (box for box in graph.boxes_of(trace).values() if box.call)
    assert box.facts.source.startswith("y = Scale.apply")
    assert [(s.name, s.shape, s.bytes, s.changed) for s in box.facts.saved] == [
        (n, (100,), 400, False) for n in "xy"
    ]
    assert box.facts.ctx == (("factor", "2.0"),)
    assert box.facts.outputs == ("shape (100,): min -1.5, mean -0.625, max 0.25",)


def test_passes_calls_and_the_second_order_graph_are_told_apart():
    ending = "y = Scale.apply(1.0, Scale.apply(1.0, t0, t0), t0)\n"
    ending += "(slope,) = torch.autograd.grad(y.sum(), t0, create_graph=True)\nslope.sum().backward()\n"
    trace = diagnose(HEAD + ending).trace
    assert [(one.number, one.is_grad, one.create_graph) for one in trace.passes] == [
        (1, True, True),
        (2, False, False),
    ]
    details = {box.node.name: box.details for box in graph.boxes_of(trace).values()}
    assert "your call 2" in details["y"] and "from pass 1" in details["slope"]


@pytest.mark.parametrize(("chain", "drawn"), [(500, 200), (2500, 40)])
def test_a_huge_graph_is_folded_around_the_function(chain, drawn):
    middle = f"for _ in range({chain}): y = y + 1\n"
    trace = diagnose(
        HEAD + f"y = t0\n{middle}y = Scale.apply(1.0, y, t1)\n{middle}y.sum().backward()\n"
    ).trace
    assert len(trace.nodes) == drawn and {"function", "folded"} <= {node.kind for node in trace.nodes}
    assert len(trace.passes[0].steps) + trace.passes[0].steps_left_out == 2 * chain + 4
    assert "steps at folded nodes" in stepper.build(trace).footer


LINEAR = """
import torch
class Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, matrix):
        ctx.save_for_backward(matrix)
        return matrix @ x

    @staticmethod
    def backward(ctx, grad):
        (matrix,) = ctx.saved_tensors
        return {}, None

matrix = torch.arange({n} * {n}.0).reshape({n}, {n})
Linear.apply(torch.ones({n}, requires_grad=True), matrix).square().sum().backward()
"""


@pytest.mark.parametrize(
    ("backward", "picture"),
    [("matrix @ grad", lambda m: m.T), ("matrix.diag() * grad", lambda m: m.diag().diag())],
)
def test_the_jacobian_is_the_picture_of_the_fault(backward, picture):
    jacobian, matrix = diagnose(LINEAR.format(backward, n=3)).jacobian, torch.arange(9.0).reshape(3, 3)
    torch.testing.assert_close(torch.tensor(jacobian.true), matrix)
    torch.testing.assert_close(torch.tensor(jacobian.yours), picture(matrix))
    assert (jacobian.rows[0], jacobian.columns[2], jacobian.whole) == ("out[0]", "x[2]", True)


def test_a_right_backward_gets_no_jacobian_and_a_large_one_a_part():
    assert diagnose(LINEAR.format("grad @ matrix", n=3)).jacobian is None
    part = diagnose(LINEAR.format("matrix @ grad", n=40)).jacobian
    assert (len(part.rows), len(part.columns), part.whole) == (12, 12, False)


@pytest.mark.parametrize(
    "case", sorted(Path(__file__).parents[1].glob("cases/*.py")), ids=lambda path: path.stem
)
def test_every_case_can_be_drawn(case, catalog):
    diagnosis = diagnose(case.read_text())
    assert not any(OWN_FAULT in text for text in diagnosis.not_checked)
    assert "gc-run" in findings.run_html(Run(status="finished", diagnosis=diagnosis), catalog=catalog)
    assert slots.slots_html(diagnosis.trace).count("<table") == len(diagnosis.trace.calls)
    if diagnosis.trace.nodes:
        built = stepper.build(diagnosis.trace)
        assert built.buttons.count("<button") == len(diagnosis.trace.nodes)
        assert go.Figure(built.figure).to_json()  # Plotly knows every property
    if jacobian := diagnosis.jacobian:
        assert len(jacobian_figure(jacobian, entries(jacobian)).to_dict()["data"]) == 3
