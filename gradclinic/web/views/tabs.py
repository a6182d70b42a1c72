"""Tabs that both the user and the server can choose. A reload or Back returns to the user's choice."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

PARAMETER = "tab"


@dataclass
class TabChoice:
    """Each choice of the server's gets a new widget.

    Streamlit's own binding keeps the choice in the browser, the session and the address. They disagree once
    the labels change.
    """

    name: str = ""
    _key: str = ""
    _default: str = ""
    _labels: Sequence[str] = ()

    def open(self, name: str) -> None:
        if name != self.name:
            self.name, self._key = name, ""
            if PARAMETER in st.query_params:
                del st.query_params[PARAMETER]

    def _chosen(self, key: str) -> None:
        self.name = st.query_params[PARAMETER] = st.session_state[key]

    def show(self, labels: Sequence[str]) -> Sequence[Any]:
        context, asked = get_script_run_ctx(), st.query_params.get(PARAMETER, labels[0])
        if asked != self.name and (not self.name or (context and context.is_history_navigation)):
            self.name, self._key = asked, ""
        if self.name not in labels:
            self.open(labels[0])
        if not (self._key and self._key in st.session_state and labels == self._labels):
            self._key, self._default, self._labels = f"tab-{uuid.uuid4().hex}", self.name, labels
        return st.tabs(
            labels, default=self._default, key=self._key, on_change=self._chosen, args=(self._key,)
        )
