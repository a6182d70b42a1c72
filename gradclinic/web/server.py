"""The routes, middleware and start-up that `app.py` hands to Streamlit."""

import gc
import logging
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import streamlit as st
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from gradclinic.settings import PACKAGE, Settings
from gradclinic.web import lti, urls
from gradclinic.web.auth import oidc
from gradclinic.web.auth.join import join
from gradclinic.web.auth.origin import OriginCheck
from gradclinic.web.background import repeat
from gradclinic.web.compression import CompressOnce
from gradclinic.web.preload import Preload
from gradclinic.web.services import services


async def _health(_: Request) -> PlainTextResponse:
    runner = services().clinic.runner
    problem = services().store.problem or ("" if runner.ready else runner.problem or "starting")
    return PlainTextResponse(problem or "ok", status_code=503 if problem else 200)


def _origin_check(app: ASGIApp) -> OriginCheck:
    settings = services().settings
    exempt = lti.CROSS_SITE if lti.is_served(settings) else ()
    return OriginCheck(app, shared=settings.shared, prefix=settings.prefix, exempt=exempt)


def _lti_routes() -> list[Route]:
    if not lti.is_served(services().settings):
        return []
    from gradclinic.web.lti.routes import routes

    return routes()


def routes() -> list[BaseRoute]:
    """Streamlit puts the URL prefix before its own routes only."""
    prefix = services().settings.prefix
    return [
        *(Route(f"{start}/healthz", _health) for start in {"", prefix}),
        Route(f"{prefix}/join", join, methods=["GET", "POST"]),
        *oidc.routes(),
        *_lti_routes(),
        Mount(f"{prefix}/assets", StaticFiles(directory=PACKAGE / "web" / "views" / "static")),
    ]


MIDDLEWARE = [Middleware(_origin_check), Middleware(CompressOnce), Middleware(Preload)]


def _announce(settings: Settings) -> None:
    url, *others = urls.addresses(settings, st.get_option("server.address"), st.get_option("server.port"))
    print(f"Autograd Clinic is at {url}. Ctrl+C stops it.", flush=True)
    if settings.shared:
        urls.remember(settings, url)
        print(f"Students join at {' or '.join(f'{each}/join' for each in (url, *others))}")
        print("To teach, run this in another terminal: gradclinic instructor add NAME", flush=True)


@asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    shared = services()
    for error in shared.catalog.broken:
        logging.getLogger(__name__).error("A lesson was left out: %s", error)
    shared.grader.start()
    closed = threading.Event()
    if lti.is_served(shared.settings):
        from gradclinic.web.lti.sender import Sender

        repeat(Sender(shared.store, shared.settings.roster_rows).step, until=closed)
    gc.freeze()  # what is imported by now stays for good, so no collection need look at it again
    # Young collections are rare, as they interrupt every page. Older ones must follow soon: every rerun
    # leaves cycles in Streamlit's objects, and by default they would pile up for 10,000 actions.
    gc.set_threshold(50_000, 1, 1)
    _announce(shared.settings)
    try:
        yield
    finally:
        closed.set()
        shared.grader.close()
        shared.clinic.runner.close()
