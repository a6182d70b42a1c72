import pytest
from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import expect

from benchmarks.harness import Server, chromium

expect.set_options(timeout=30_000)
LESS_CPU = (
    "--disable-gpu",
    "--process-per-site",  # see `idle_contexts`
    "--disable-threaded-animation",
    "--disable-smooth-scrolling",
    "--force-prefers-reduced-motion",
    "--js-flags=--min-semi-space-size=32 --no-maglev --no-turbofan",  # a page closes before optimising pays
)
OURS = "body > main, .stHtml, .stMarkdown, .stPlotlyChart, .gc-editor, .gc-stepper, .gc-quiz"
VIOLATIONS = "async ours => (await axe.run(ours, {reporter: 'no-passes', preload: false})).violations"


class Visitor:
    """Uses a page as a learner does."""

    def __init__(self, page, server):
        self.page, self.server = page, server
        self.results = page.locator(".st-key-results")
        self.code = page.locator(".cm-content")
        self.requests, self.errors = [], []
        page.on("request", lambda request: self.requests.append(request.url))
        page.on("pageerror", lambda error: self.errors.append(error))

    def open(self, path):
        self.page.goto(f"{self.server.url}/{path}")
        return self

    def new_tab(self, path):
        """Another tab of the same browser."""
        return Visitor(self.page.context.new_page(), self.server).open(path)

    def write(self, text):
        self.code.click()
        self.page.keyboard.press("Control+a")
        self.page.keyboard.insert_text(text)

    def press(self, keys):
        expect(self.code).to_be_visible()
        self.page.keyboard.press(keys)
        expect(self.page.locator(".gc-editor")).to_have_attribute("data-busy", "false", timeout=90_000)

    def run(self):
        self.press("Control+Enter")

    def check(self):
        self.press("Control+Shift+Enter")

    def click(self, name, role="button"):
        self.page.get_by_role(role, name=name).click()

    def sees(self, text):
        expect(self.page.get_by_text(text).filter(visible=True).first).to_be_visible()

    def is_accessible(self):
        """axe-core finds nothing serious in our own markup, and the page doesn't scroll sideways."""
        self.page.wait_for_selector("body > main, [data-test-script-state=notRunning]")
        self.page.wait_for_function("!document.getAnimations().some(each => each.playState === 'running')")
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(AXE_SCRIPT)
        found = self.page.evaluate(VIOLATIONS, OURS)
        assert not [(v["id"], v["nodes"][0]) for v in found if v["impact"] in ("serious", "critical")]
        for frame in self.page.locator("html, .stMain").all():
            assert frame.evaluate("frame => frame.scrollWidth - frame.clientWidth") == 0

    def tab_to(self, target):
        expect(target).to_be_visible()
        for _ in range(40):
            if target.evaluate("element => element === document.activeElement"):
                return
            self.page.keyboard.press("Tab")
        raise AssertionError(f"Tab never reaches {target}")

    def text(self):
        """The whole file. The editor only draws the lines in view."""
        with self.page.expect_download() as download:
            self.page.locator(".gc-toolbar").get_by_role("button", name="Download").click()
        return download.value.path().read_text()


@pytest.fixture(scope="session")
def browser():
    with chromium(*LESS_CPU) as browser:
        yield browser


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory):
    """Shared, so that each test's browser context is a new learner."""
    with Server(
        tmp_path_factory.mktemp("shared"), env={"GRADCLINIC_SHARED": "1", "GRADCLINIC_CPU_SECONDS": "3"}
    ) as server:
        yield server
    assert "Traceback" not in server.log.read_text()


@pytest.fixture(scope="session")
def idle_contexts():
    """Emptied browser contexts. Each keeps one tab open, so its process needn't compile the scripts again."""
    return []


@pytest.fixture
def visit(browser, idle_contexts):
    visitors = []

    def visit(server, path):
        if idle_contexts:
            context = idle_contexts.pop()
        else:
            context = browser.new_context(viewport={"width": 1366, "height": 768})
            context.new_page().goto(f"{server.url}/_stcore/health")
        visitors.append(Visitor(context.new_page(), server))
        return visitors[-1].open(path)

    yield visit
    for context in (visitor.page.context for visitor in reversed(visitors)):
        for page in context.pages[1:]:
            page.close()
        context.set_storage_state({"cookies": [], "origins": []})
        idle_contexts.append(context)
    for visitor in visitors:
        own = (visitor.server.url, f"blob:{visitor.server.url}", "data:")
        assert [url for url in visitor.requests if not url.startswith(own)] == []
        assert visitor.errors == []
