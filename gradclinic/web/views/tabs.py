"""Tabs that both the user and the server can choose. A reload or Back returns to the user's choice."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

PARAMETER = "tab"
KEYS = 4  # they are used in turn, because a session never forgets a widget


@dataclass
class TabChoice:
    """Each choice that the server makes gets a new widget.

    Streamlit's own binding keeps the choice in the browser, the session and the address. They disagree once
    the labels change.
    """

    name: str = ""
    _turn: int = 0
    _default: str = ""
    _labels: Sequence[str] = ()  # of the widget that is shown, or none if it must be replaced

    @property
    def _key(self) -> str:
        return f"tabs-{self._turn % KEYS}"

    def open(self, name: str) -> None:
        if name != self.name:
            self.name, self._labels = name, ()
            st.query_params.pop(PARAMETER, None)

    def _chosen(self, key: str) -> None:
        self.name = st.query_params[PARAMETER] = st.session_state[key]

    def show(self, labels: Sequence[str]) -> Sequence[Any]:
        context, asked = get_script_run_ctx(), st.query_params.get(PARAMETER, labels[0])
        if asked != self.name and (not self.name or (context and context.is_history_navigation)):
            self.name, self._labels = asked, ()
        if self.name not in labels:
            self.open(labels[0])
        if labels != self._labels or self._key not in st.session_state:
            self._turn, self._default, self._labels = self._turn + 1, self.name, labels
        return st.tabs(labels, default=self._default, key=self._key, on_change=self._chosen, args=[self._key])
