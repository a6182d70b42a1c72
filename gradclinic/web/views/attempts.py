"""A learner's earlier Checks of one lesson, which they can restore."""

from html import escape

import streamlit as st

from gradclinic.web.session.editor import Workspace
from gradclinic.web.views import editor, grades
from gradclinic.web.views.markup import local_time

MOST_LISTED = 200


def show(workspace: Workspace) -> None:
    attempts, latest = workspace.stored.attempts, workspace.stored.latest

    def describe(number: int) -> str:
        attempt = attempts[number - 1]
        return f"Attempt {number} · {local_time(attempt.received_at)} · {grades.summary(attempt)}"

    numbers = range(len(attempts), 0, -1)[:MOST_LISTED]
    # Always the same key: Streamlit keeps each old key's `describe`, with its attempts, for the session.
    key = "attempt"
    if key not in st.session_state or st.session_state.get("newest attempt") != attempts[-1].id:
        st.session_state[key], st.session_state["newest attempt"] = len(attempts), attempts[-1].id
    with st.container(horizontal=True, vertical_alignment="bottom"):
        number = st.selectbox("Attempt", numbers, format_func=describe, key=key, label_visibility="collapsed")
        chosen = attempts[number - 1].id
        whole = [latest] if latest and latest.id == chosen else workspace.learner.attempts(workspace.page)
        source = next((attempt.source for attempt in whole if attempt.id == chosen), "")
        st.button("Restore", on_click=editor.load, args=(source, f"Restored attempt {number}."))
    st.html(f'<pre class="gc-diff">{escape(source)}</pre>')
