"""Places a graph's boxes in rows, from inputs at the top to the loss at the bottom. All sizes are pixels."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import fast_sugiyama

Point = tuple[float, float]
Pair = tuple[int, int]

ROW = 66
GAP = 16
COLUMN = 110
# Routing edges around boxes makes a dense graph wide and slow. Past both limits, all but a tree run straight.
MOST_ROUTED_EDGES, MOST_ROUTED_EDGES_A_NODE = 100, 1.2


@dataclass(frozen=True)
class GraphLayout:
    centres: dict[int, Point]
    bends: dict[Pair, list[Point]]
    width: float
    height: float


def _spread(wanted: Sequence[float], widths: Sequence[float]) -> list[float]:
    """The nearest centres, in the same order, at which no two boxes touch."""
    offsets = [0.0]
    for left, right in zip(widths, widths[1:], strict=False):  # noqa: RUF007
        offsets.append(offsets[-1] + (left + right) / 2 + GAP)
    # Overlapping boxes merge into a block at the mean of their wanted positions.
    blocks: list[tuple[float, int]] = []
    for x, offset in zip(wanted, offsets, strict=True):
        total, size = x - offset, 1
        while blocks and blocks[-1][0] / blocks[-1][1] > total / size:
            more, others = blocks.pop()
            total, size = total + more, size + others
        blocks.append((total, size))
    starts = [total / size for total, size in blocks for _ in range(size)]
    return [start + offset for start, offset in zip(starts, offsets, strict=True)]


def arrange(widths: Mapping[int, float], pairs: Sequence[Pair]) -> GraphLayout:
    routed = sorted(set(pairs))
    if len(routed) > max(MOST_ROUTED_EDGES, MOST_ROUTED_EDGES_A_NODE * len(widths)):
        routed = list(dict(reversed(routed)).items())
    # The library numbers its bend points from the count of nodes, so the nodes must be 0, 1, 2…
    ids = sorted({node for pair in routed for node in pair})
    index = {node: i for i, node in enumerate(ids)}
    edges = [(index[source], index[target]) for source, target in routed]
    parts = (
        fast_sugiyama.from_edges(edges, vertex_spacing=1, dummy_vertices=True, dummy_size=0.3)
        if edges
        else []
    )

    # A place is a node's id, or a (part, number) for a bend.
    rows: dict[int, list[tuple[float, int | Pair]]] = defaultdict(list)
    chains: dict[Pair, list[Pair]] = {}
    left = 0.0
    for part, (positions, _, _, links) in enumerate(parts):
        top = max(y for _, (_, y) in positions)
        for number, (x, y) in positions:
            place = ids[int(number)] if int(number) < len(ids) else (part, int(number))
            rows[round(top - y)].append((left + x * COLUMN, place))
        left += (max(x for _, (x, _) in positions) + 1) * COLUMN
        steps = [(int(source), int(target)) for source, target in links or ()]
        onward = dict(steps)
        for source, step in steps:
            if source < len(ids) <= step:
                chain = []
                while step >= len(ids):
                    chain.append((part, step))
                    step = onward[step]
                chains[ids[source], ids[step]] = chain
    for node in sorted(widths.keys() - index.keys()):
        rows[0].append((left, node))
        left += COLUMN

    points: dict[int | Pair, Point] = {}
    low, high = float("inf"), float("-inf")
    for row, members in rows.items():
        members.sort(key=lambda member: member[0])
        sizes = [widths[place] if isinstance(place, int) else 0 for _, place in members]
        xs = _spread([x for x, _ in members], sizes)
        low, high = min(low, xs[0] - sizes[0] / 2), max(high, xs[-1] + sizes[-1] / 2)
        points |= {place: (x, (row + 0.5) * ROW) for x, (_, place) in zip(xs, members, strict=True)}
    points = {place: (x - low + GAP, y) for place, (x, y) in points.items()}
    return GraphLayout(
        centres={node: points[node] for node in widths},
        bends={pair: [points[bend] for bend in chain] for pair, chain in chains.items()},
        width=high - low + 2 * GAP,
        height=(max(rows) + 1) * ROW,
    )
