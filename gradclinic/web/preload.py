"""Tells a browser at once which scripts a lesson needs. It would otherwise find them one after another."""

from functools import cache
from pathlib import Path

import streamlit as st
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gradclinic.web.views.style import script_url

OURS = ("editor.js", "reconnect.js")
# Streamlit's files have a hash after these names. If a release renames one, it only loads later.
STREAMLITS = ("Html", "purify.es", "Button", "BidiComponent", "serialization", "recordbatch", "rehype-katex")


@cache
def _links() -> str:
    folder = Path(st.__file__).with_name("static")
    files = [file for name in STREAMLITS for file in folder.glob(f"static/js/{name}.*.js")]
    urls = [*(file.relative_to(folder).as_posix() for file in files), *map(script_url, OURS)]
    return ", ".join(f"<{url}>; rel=modulepreload" for url in urls)


class Preload:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_links(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                # Of the pages, only Streamlit's own is a file, and so has a tag.
                if "etag" in headers and headers.get("content-type", "").startswith("text/html"):
                    headers["link"] = _links()
            await send(message)

        await self.app(scope, receive, with_links if scope["type"] == "http" else send)
