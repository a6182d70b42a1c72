"""The autograd graph of a run, as a Plotly figure."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from html import escape
from typing import Any

from gradclinic.reports.base import clip
from gradclinic.reports.steps import Facts
from gradclinic.reports.trace import Call, Edge, Node, Trace
from gradclinic.web.views.layout import GraphLayout, Point, arrange

HEIGHT = 38
CHARACTER = 7.3  # the width of one, in the monospace font at 12 px
LONGEST = 34


@dataclass(frozen=True)
class Style:
    """Translucent fills and mid-tone lines suit both themes, so a change of theme needs no rerun."""

    rgb: str
    fill: float = 0.14
    width: float = 1.2
    dash: str = "solid"

    @property
    def line(self) -> dict[str, Any]:
        return {"color": f"rgb({self.rgb})", "width": self.width, "dash": self.dash}


GREY, TEAL, BLUE, VIOLET = "128,140,153", "18,150,172", "76,132,224", "156,106,222"
RED, AMBER = "224,72,72", "214,138,20"
BOXES = {
    "leaf": Style(BLUE),
    "op": Style(GREY, 0.08),
    "function": Style(TEAL, 0.25, 3),
    "constant": Style(GREY, 0, 1, "2px,3px"),
    "folded": Style(GREY, 0.08, 1, "6px,3px"),
    "gradient": Style(VIOLET),
    "raised": Style(RED, 0.18, 3),
    "wrong gradient": Style(RED, 0.1, 3),
    "cut off": Style(AMBER, 0.14, 2, "6px,3px"),
    "not reached": Style(GREY, 0, 1.5, "6px,3px"),
    "no gradient": Style(RED, 0.1, 1.5, "6px,3px"),
}
LINES = {
    "gradient": Style(GREY, width=1.6),
    "constant": Style(GREY, width=1, dash="2px,3px"),
    "none": Style(RED, width=1.6, dash="6px,3px"),
    "cut": Style(AMBER, width=1.6, dash="6px,3px"),
}
STATES = {"failed": "raised", "cut-off": "cut off", "no-gradient": "no gradient"}


@dataclass(frozen=True)
class NodeBox:
    """A node as it is drawn. `details` repeats in words what its colour shows."""

    node: Node
    facts: Facts
    call: Call | None
    title: str
    details: str
    style: str

    @property
    def width(self) -> float:
        return max(len(self.title) * CHARACTER, len(self.details) * CHARACTER * 11 / 12, 30) + 18


def boxes_of(trace: Trace) -> dict[int, NodeBox]:
    all_facts = {facts.node: facts for facts in trace.facts}
    steps = [step for one in trace.passes for step in one.steps]
    failed = {step.node for step in steps if step.failed}
    reached = {step.node for step in steps} | {flow.node for step in steps for flow in step.outgoing}
    # Steps are kept only for the first pass from each line, and only at drawn nodes.
    all_known = (
        bool(steps)
        and trace.pass_count == len(trace.passes)
        and not any(one.steps_left_out for one in trace.passes)
    )
    calls_of = Counter(call.function for call in trace.calls)
    boxes = {}
    for node in trace.nodes:
        facts = all_facts.get(node.id) or Facts(node=node.id)
        call = trace.calls[facts.call] if facts.call is not None and trace.calls else None
        state = "raised" if node.id in failed else STATES.get(node.state, "")
        if not state and call and any(slot.verdict in ("wrong", "misplaced") for slot in call.slots):
            state = "wrong gradient"
        if not state and all_known and node.kind in ("op", "function", "leaf") and node.id not in reached:
            state = "" if facts.made_by_pass else "not reached"
        role = "requires grad" if node.kind == "leaf" and not state else ""
        if node.kind == "function":
            role = f"your call {call.number}" if call and calls_of[call.function] > 1 else "your Function"
        elif facts.made_by_pass:
            role = f"from pass {facts.made_by_pass}"
        label = node.label
        if node.kind == "constant" and node.name:  # on two lines, as a row of arguments gets wide
            label, role = "", "" if node.shape else clip(label, 20)
        title = " = ".join(part for part in (node.name, label) if part) or "tensor"
        shape = "" if node.shape is None else clip(str(node.shape), 20) if node.shape else "scalar"
        style = state or ("gradient" if facts.made_by_pass and node.kind == "op" else node.kind)
        details = " · ".join(filter(None, (shape, role, state)))
        boxes[node.id] = NodeBox(node, facts, call, clip(" ".join(title.split()), LONGEST), details, style)
    return boxes


def place(trace: Trace, boxes: dict[int, NodeBox]) -> GraphLayout:
    return arrange({n: box.width for n, box in boxes.items()}, [(e.source, e.target) for e in trace.edges])


def _outline(centre: Point, width: float) -> list[Point]:
    radius, points = 6, []
    for corner, (sx, sy) in enumerate(((1, 1), (-1, 1), (-1, -1), (1, -1))):
        x, y = centre[0] + sx * (width / 2 - radius), centre[1] + sy * (HEIGHT / 2 - radius)
        for step in range(4):
            angle = (corner + step / 3) * math.pi / 2
            points.append((x + radius * math.cos(angle), y + radius * math.sin(angle)))
    return [*points, points[0]]


def _routes(trace: Trace, boxes: dict[int, NodeBox], layout: GraphLayout) -> list[tuple[Edge, list[Point]]]:
    """Each edge from the bottom of its source to a place of its own on the top of its target."""
    arriving: dict[int, list[tuple[Edge, list[Point]]]] = defaultdict(list)
    for edge in trace.edges:
        x, y = layout.centres[edge.source]
        route = [(x, y + HEIGHT / 2)]
        for x, y in layout.bends.get((edge.source, edge.target), ()):
            route += [(x, y - HEIGHT / 2), (x, y + HEIGHT / 2)]  # straight down, between that row's boxes
        arriving[edge.target].append((edge, route))
    for target, routes in arriving.items():
        x, y = layout.centres[target]
        routes.sort(key=lambda item: item[1][-1][0])
        for i, (_, route) in enumerate(routes):
            route.append(
                (x + ((i + 0.5) / len(routes) - 0.5) * boxes[target].width * 0.8, y - HEIGHT / 2 - 1)
            )
    return [item for routes in arriving.values() for item in routes]


def _scatter(paths: list[list[Point]], **more: Any) -> dict[str, Any]:
    """Many paths in one trace: a trace for each would take several times as long to draw."""
    xs, ys = ([v for path in paths for v in (*(round(p[axis], 1) for p in path), None)] for axis in (0, 1))
    return {"type": "scatter", "x": xs, "y": ys, **more}


def _edges(kind: str, paths: list[list[Point]]) -> list[dict[str, Any]]:
    """The lines, then an arrowhead at the end of each, or a cross where the gradient stops."""
    line = LINES[kind].line
    marker = {"color": line["color"], "opacity": 1, "line": {"width": 0}}
    if kind in ("none", "cut"):
        marks = [[((p[-2][0] + p[-1][0]) / 2, (p[-2][1] + p[-1][1]) / 2)] for p in paths]
        marker |= {"symbol": "x", "size": 11}
    else:
        marks = [path[-2:] for path in paths]
        marker |= {"symbol": "arrow", "angleref": "previous", "size": [0, 9, 0] * len(paths)}
    return [_scatter(paths, mode="lines", line=line), _scatter(marks, mode="markers", marker=marker)]


def _text(box: NodeBox) -> str:
    title, details = escape(box.title, quote=False), escape(box.details, quote=False)
    return f"<b>{title}</b>" + (f'<br><span style="font-size:11px">{details}</span>' if details else "")


def figure(trace: Trace, boxes: dict[int, NodeBox], layout: GraphLayout) -> dict[str, Any]:
    routes, data = _routes(trace, boxes, layout), []
    for kind in LINES:
        if paths := [route for edge, route in routes if edge.kind == kind]:
            data += _edges(kind, paths)
    for name, style in BOXES.items():
        if outlines := [
            _outline(layout.centres[n], box.width) for n, box in boxes.items() if box.style == name
        ]:
            fill = f"rgba({style.rgb},{style.fill})"
            data.append(_scatter(outlines, mode="lines", line=style.line, fill="toself", fillcolor=fill))
    xs, ys = zip(*(layout.centres[node] for node in boxes), strict=True)
    font = {"family": '"Source Code Pro", monospace', "size": 12}
    texts = [_text(box) for box in boxes.values()]
    data.append({"type": "scatter", "mode": "text", "x": xs, "y": ys, "text": texts, "textfont": font})
    # One unit is one pixel, so that boxes fit their text and buttons can lie over them.
    width, height = math.ceil(layout.width), math.ceil(layout.height)
    frame = {
        "width": width,
        "height": height,
        "margin": dict.fromkeys("lrtb", 0),
        "showlegend": False,
        "paper_bgcolor": "rgba(0,0,0,0)",
        "plot_bgcolor": "rgba(0,0,0,0)",
        "xaxis": {"visible": False, "range": [0, width]},
        "yaxis": {"visible": False, "range": [height, 0]},
    }
    return {"data": data, "layout": frame}


def small_svg(trace: Trace, text: str, *, detailed: bool = False) -> str:
    """The graph as plain SVG, for a quiz option or a notebook. `detailed` adds shapes and states."""
    boxes = boxes_of(trace)
    layout, parts = place(trace, boxes), []
    for edge, route in _routes(trace, boxes, layout):
        line = LINES[edge.kind if detailed else "gradient"]
        (from_x, from_y), (x, y) = route[-2:]
        points = " ".join(f"{px:.0f},{py:.0f}" for px, py in route)
        turn = f"translate({x:.0f} {y:.0f}) rotate({math.degrees(math.atan2(y - from_y, x - from_x)):.0f})"
        dash = "" if line.dash == "solid" else f' stroke-dasharray="{line.dash}"'
        stroke = f'stroke="rgb({line.rgb})" stroke-width="{line.width}"{dash}'
        parts.append(f'<polyline points="{points}" fill="none" {stroke}/>')
        parts.append(f'<path d="M0 0L-8 4V-4Z" transform="{turn}" fill="rgb({line.rgb})"/>')
    for node, box in boxes.items():
        (x, y), style = layout.centres[node], BOXES[box.style]
        parts.append(
            f'<rect x="{x - box.width / 2:.0f}" y="{y - HEIGHT / 2:.0f}" width="{box.width:.0f}" rx="6" '
            f'height="{HEIGHT}" fill="rgba({style.rgb},{style.fill})" stroke="rgb({style.rgb})" '
            f'stroke-width="{style.width}"/>'
        )
        rows = [(-3, box.title), (12, box.details)] if detailed and box.details else [(5, box.title)]
        parts += [f'<text x="{x:.0f}" y="{y + down:.0f}">{escape(row)}</text>' for down, row in rows]
    width = layout.width * (1 if detailed else 0.8)
    size = f'width="{width:.0f}" viewBox="0 0 {layout.width:.0f} {layout.height:.0f}"'
    return f'<svg role="img" aria-label="{escape(text)}" {size}>{"".join(parts)}</svg>'
