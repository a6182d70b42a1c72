"""The Jacobian that a wrong backward implies, beside the true one."""

from html import escape
from typing import Any

import pandas as pd
import streamlit as st

from gradclinic.reports.steps import Jacobian
from gradclinic.web.views.markup import details, prose, table, tag
from gradclinic.web.views.plot import QUIET, SCALE, Plot

NUMBERS_UP_TO = 4  # columns; wider maps have no room for them


def _number(value: float, digits: int = 4) -> str:
    return f"{value + 0:.{digits}g}"


def entries(jacobian: Jacobian) -> pd.DataFrame:
    """One line for each entry, with what backward implies and what finite differences give."""
    rows = zip(jacobian.rows, jacobian.yours, jacobian.true, strict=True)
    lines = [(row, *entry) for row, *both in rows for entry in zip(jacobian.columns, *both, strict=True)]
    frame = pd.DataFrame(lines, columns=["output", "input", "yours", "true"])
    difference = frame["yours"] - frame["true"]
    # Finite differences leave noise in the last digits of entries that are right.
    return frame.assign(difference=difference.mask(difference.abs() < 1e-5 * frame["true"].abs().max(), 0))


def jacobian_figure(jacobian: Jacobian, frame: pd.DataFrame) -> Plot:
    height, width = len(jacobian.rows), len(jacobian.columns)
    top = float(frame[["yours", "true", "difference"]].abs().to_numpy().max())
    rows = [escape(name) for name in jacobian.rows]
    columns = [escape(name.removeprefix(jacobian.argument) or name) for name in jacobian.columns]
    data = []
    layout: dict[str, Any] = {
        "height": 130 + min(height * 44, 230),
        "margin": {"l": 0, "r": 0, "t": 26, "b": 0},
        "coloraxis": {"colorscale": SCALE, "cmin": -top, "cmax": top, "colorbar": {"thickness": 10}},
        "yaxis": {
            "type": "category",
            "autorange": "reversed",
            "dtick": 1,
            "showgrid": False,
            "fixedrange": True,
        },
        "annotations": [],
    }
    for i, name in enumerate(("yours", "true", "difference"), 1):
        z = frame[name].to_numpy().reshape(height, width).tolist()
        heatmap: dict[str, Any] = {
            "type": "heatmap",
            "z": z,
            "x": columns,
            "y": rows,
            "xaxis": f"x{i}".removesuffix("1"),
        }
        heatmap |= {"coloraxis": "coloraxis", "xgap": 2, "ygap": 2, "name": name}
        if width <= NUMBERS_UP_TO:
            texts = [[_number(value, 3 if width < 4 else 2) for value in row] for row in z]
            heatmap |= {"text": texts, "texttemplate": "%{text}", "textfont": {"size": 11}}
        data.append(heatmap | {"hovertemplate": "%{y} by %{x}: %{z:.4g}"})
        left = (i - 1) * 0.345
        layout[f"xaxis{i}".removesuffix("1")] = {
            "type": "category",
            "domain": [left, left + 0.31],
            "anchor": "y",
            "fixedrange": True,
            "title": {"text": f"entry of {escape(jacobian.argument)}" if i == 2 else ""},
        }
        title = {"text": f"<b>{name.capitalize()}</b>", "x": left + 0.155, "y": 1, "showarrow": False}
        layout["annotations"].append(
            title | {"xref": "paper", "yref": "paper", "xanchor": "center", "yanchor": "bottom"}
        )
    return Plot(data, layout)


def show_jacobian(jacobian: Jacobian) -> None:
    frame = entries(jacobian)
    worst = frame.iloc[int(frame["difference"].abs().fillna(0).to_numpy().argmax())]
    text = (
        f"Each cell is the derivative of one output of `{jacobian.function}` with respect to "
        f"one entry of `{jacobian.argument}`. "
        f"The largest error is for `{worst['output']}` and `{worst['input']}`: "
        f"backward gives {_number(worst['yours'])}, and finite differences give {_number(worst['true'])}."
    )
    st.html(tag("p", "", prose(text + " Only a part of the matrix is shown." * (not jacobian.whole))))
    with st.container(key="jacobian"):
        st.plotly_chart(
            jacobian_figure(jacobian, frame),
            config=QUIET,
            alt="Three heatmaps. The same is in a table below.",
        )
    rows = [(escape(a), escape(b), *map(_number, values)) for a, b, *values in frame.to_numpy()]
    st.html(details("As a table", table("The Jacobian", [name.capitalize() for name in frame.columns], rows)))
