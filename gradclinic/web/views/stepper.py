"""The graph and the steps of its backward pass. static/stepper.js draws it, and shows one step at a time."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

from gradclinic.reports.steps import Flow, Pass, Step
from gradclinic.reports.trace import Edge, Trace
from gradclinic.web.views import graph
from gradclinic.web.views.graph import NodeBox
from gradclinic.web.views.layout import GraphLayout
from gradclinic.web.views.markup import details, table, tag
from gradclinic.web.views.style import component

Boxes = dict[int, NodeBox]
EDGES = {
    "gradient": "",
    "constant": " (needs no gradient)",
    "none": " (got no gradient)",
    "cut": " (cut off)",
}


def _code(text: str) -> str:
    return tag("code", "", escape(text))


def _list(rows: Mapping[str, Sequence[str]]) -> str:
    return tag(
        "dl", "", *(f"<dt>{name}</dt><dd>{'<br>'.join(items)}</dd>" for name, items in rows.items() if items)
    )


def _pass_name(one: Pass) -> str:
    name = f"{'grad' if one.is_grad else 'backward'}({'create_graph=True' * one.create_graph})"
    return f"Pass {one.number}: {name}" + (f", line {one.line}" if one.line else "")


def _flow(flow: Flow, boxes: Boxes) -> str:
    to = flow.name or (boxes[flow.node].title.split(" = ")[0] if flow.node is not None else "")
    return f"{flow.slot} {f'→ {_code(to)}' if to else ''}: {_code(flow.gradient)}"


def _in_and_out(step: Step, boxes: Boxes) -> tuple[list[str], list[str]]:
    outgoing = [_flow(flow, boxes) for flow in step.outgoing]
    if boxes[step.node].node.kind == "leaf":
        outgoing = ["nothing" if step.incoming == ("None",) else "added to <code>.grad</code>"]
    return list(map(_code, step.incoming)), outgoing


def _step(one: Pass, index: int, boxes: Boxes, shown: bool) -> str:
    step = one.steps[index]
    incoming, outgoing = _in_and_out(step, boxes)
    error = [tag("span", "gc-label", "✗ Backward stopped here."), escape(one.error)] if step.failed else []
    targets = " ".join(str(flow.node) for flow in step.outgoing if flow.node is not None)
    return (
        f'<section data-pass="{one.number}" data-node="{step.node}" data-targets="{targets}"'
        f' class="{"gc-error" * step.failed}"{"" if shown else " hidden"}>'
        + tag("p", "", f"Step {index + 1} of {len(one.steps)}: <b>{_code(boxes[step.node].title)}</b>")
        + _list({"Received": incoming, "Returned": outgoing, "Error": error})
        + "</section>"
    )


def _sources(edges: Sequence[Edge], boxes: Boxes) -> list[str]:
    return [_code(boxes[edge.source].title) + EDGES[edge.kind] for edge in edges]


def _node(box: NodeBox, edges: Sequence[Edge], visits: Sequence[tuple[Pass, Step]], boxes: Boxes) -> str:
    node, facts = box.node, box.facts
    slots = [slot for slot in box.call.slots if slot.argument] if box.call else []
    arguments = [
        f"{_code(slot.name)} = {_code(slot.argument.preview or slot.argument.type)}"
        for slot in slots
        if slot.argument
    ]
    rows = {
        f"Line {node.line}": [_code(facts.source)] if facts.source else [],
        "Inputs": arguments or _sources(edges, boxes),
        "Outputs": list(map(_code, facts.outputs)),
        "Saved": [
            f"{_code(saved.name)} {saved.shape}, {saved.bytes:,} bytes, "
            + ('<span class="gc-error gc-label">changed since</span>' if saved.changed else "unchanged")
            for saved in facts.saved
        ],
        "On ctx": [f"{_code(name)} = {_code(value)}" for name, value in facts.ctx],
        "needs_input_grad": [_code(str(tuple(slot.needs_grad for slot in slots)))] if slots else [],
    }
    for one, step in visits:
        incoming, outgoing = _in_and_out(step, boxes)
        rows |= {f"Pass {one.number}, in": incoming, f"Pass {one.number}, out": outgoing}
    heading = tag("p", "", f"<b>{_code(box.title)}</b> ", tag("span", "gc-dim", escape(box.details)))
    return f'<section data-about="{node.id}" hidden>{heading}{_list(rows)}</section>'


def _opening(passes: Sequence[Pass], boxes: Boxes) -> tuple[Pass, int] | None:
    """Open at the failure, or else at the learner's own Function."""
    steps = [(one, index) for one in passes for index in range(len(one.steps))]

    def interest(place: tuple[Pass, int]) -> tuple[bool, bool, bool]:
        step = place[0].steps[place[1]]
        return (
            step.failed,
            boxes[step.node].style == "wrong gradient",
            boxes[step.node].node.kind == "function",
        )

    return max(steps, key=interest, default=None)


def _controls(passes: Sequence[Pass], opening: tuple[Pass, int] | None) -> str:
    parts = []
    if opening:
        one, index = opening
        options = (
            f'<option value="{p.number}"{" selected" * (p is one)}>{_pass_name(p)}</option>' for p in passes
        )
        parts = [
            f'<select aria-label="Backward pass"{" hidden" * (len(passes) == 1)}>{"".join(options)}</select>',
            '<button type="button" class="gc-play">Play</button>',
            f'<input type="range" aria-label="Step of backward" max="{len(one.steps) - 1}" value="{index}">',
        ]
    return tag("div", "gc-controls", *parts, '<button type="button" class="gc-svg">Save as SVG</button>')


def _buttons(boxes: Boxes, layout: GraphLayout, current: int | None) -> str:
    buttons = []
    for node, box in boxes.items():
        x, y = layout.centres[node]
        place = f"left:{x - box.width / 2:.0f}px;top:{y - graph.HEIGHT / 2:.0f}px;width:{box.width:.0f}px"
        label = escape(f"{box.title}, {box.details}")
        state = " gc-current" * (node == current) + " gc-error" * (box.style in ("raised", "wrong gradient"))
        buttons.append(
            f'<button class="gc-node{state}" data-id="{node}" style="{place}" aria-label="{label}"></button>'
        )
    return tag("div", "gc-nodes", *buttons)


def _tables(trace: Trace, boxes: Boxes, arriving: dict[int, list[Edge]]) -> str:
    nodes = [
        (_code(box.title), escape(box.details), "<br>".join(_sources(arriving[node], boxes)))
        for node, box in boxes.items()
    ]
    parts = [table("The graph", ("Node", "What it is", "Computed from"), nodes)]
    for one in (one for one in trace.passes if one.steps):
        rows = [
            (
                f"{index}{' ✗' * step.failed}",
                _code(boxes[step.node].title),
                *map("<br>".join, _in_and_out(step, boxes)),
            )
            for index, step in enumerate(one.steps, 1)
        ]
        parts.append(table(_pass_name(one), ("Step", "Node", "Received", "Returned"), rows))
    return details("The graph and its steps as tables", *parts)


def _legend(trace: Trace) -> str:
    notes = ["Arrows show the forward pass. Gradients flow the opposite way, up the solid lines."]
    if any(edge.kind in ("none", "cut") for edge in trace.edges):
        notes.append("A cross marks where they stop.")
    notes.append("Click a node to see its values.")
    if any(one.steps_left_out for one in trace.passes):
        notes.append("The steps at folded nodes are left out.")
    if trace.pass_count > len(trace.passes):
        notes.append(f"Of {trace.pass_count} backward passes, the first from each line is shown.")
    return tag("p", "gc-dim", " ".join(notes))


@dataclass(frozen=True)
class Stepper:
    figure: dict[str, Any]
    controls: str
    buttons: str
    panel: str
    footer: str


def build(trace: Trace) -> Stepper:
    boxes = graph.boxes_of(trace)
    layout = graph.place(trace, boxes)
    passes = [one for one in trace.passes if one.steps]
    opening = _opening(passes, boxes)
    arriving, visits = defaultdict(list), defaultdict(list)
    for edge in trace.edges:
        arriving[edge.target].append(edge)
    sections = []
    for one in passes:
        for index, step in enumerate(one.steps):
            visits[step.node].append((one, step))
            sections.append(
                _step(one, index, boxes, opening is not None and opening[0] is one and opening[1] == index)
            )
    if not passes:
        sections.append('<section class="gc-dim">No node’s backward ran.</section>')
    sections += [_node(box, arriving[node], visits[node], boxes) for node, box in boxes.items()]
    return Stepper(
        figure=graph.figure(trace, boxes, layout),
        controls=_controls(passes, opening),
        buttons=_buttons(boxes, layout, opening[0].steps[opening[1]].node if opening else None),
        panel=f'<div class="gc-panel" aria-live="polite">{"".join(sections)}</div>',
        footer=_legend(trace) + _tables(trace, boxes, arriving),
    )


def show(stepper: Stepper, stamp: str) -> None:
    """`stamp` differs from run to run. The browser draws each run once, and keeps its step until the next.

    Unlike `st.html`, a component doesn't sanitise its markup. Every string in a trace must be escaped.
    """
    component("stepper.js")(key="graph", data={"run": stamp, **vars(stepper)})
