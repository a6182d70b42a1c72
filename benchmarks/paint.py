"""In a browser, beside the release: from Ctrl+Enter to a painted result, and opening a lesson."""

import re
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from playwright.sync_api import Browser, Page

from benchmarks.harness import Row, Server, chromium, release
from gradclinic.course import load_lesson
from gradclinic.settings import SITE

PRESSES, VISITS = 20, 8
OPENED = """window.opened = new Promise(resolve => {
  const observer = new MutationObserver(() => {
    if (!document.querySelector(".cm-line") || !document.querySelector(".st-key-task .stMarkdown p")) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
  });
  observer.observe(document, { childList: true, subtree: true });
});"""
# Resolves once the frame in which the graph shows the new name has been painted.
STOPWATCH = """name => { window.painted = new Promise((resolve, reject) => {
  let start;
  setTimeout(() => reject(new Error(`The graph never showed ${name}`)), 60000);
  addEventListener("keydown", event => { start = event.timeStamp; }, { capture: true, once: true });
  const observer = new MutationObserver(() => {
    if (!document.querySelector(".st-key-graph svg")?.textContent.includes(name)) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - start)));
  });
  observer.observe(document.body, { childList: true, subtree: true, characterData: true });
}); }"""


def _press(page: Page, source: str, number: int) -> float:
    name = ("first_y", "other_y")[number % 2]  # so that the figure really changes
    page.click(".cm-content")
    page.keyboard.press("Control+a")
    page.keyboard.insert_text(source.replace("scaled_x", name))
    page.wait_for_timeout(300)
    page.evaluate(STOPWATCH, name)
    page.keyboard.press("Control+Enter")
    return float(page.evaluate("window.painted"))


def _open(browser: Browser, url: str) -> float:
    """With an empty cache, until the frame that shows both the task and the editor."""
    with browser.new_page(viewport={"width": 1366, "height": 768}) as page:
        page.add_init_script(OPENED)
        page.goto(url)
        return float(page.evaluate("window.opened"))


def _row(what: str, times: Sequence[Sequence[float]], goal: float) -> Row:
    now, then = (median(column) for column in zip(*times, strict=True))
    measured = f"{now:.0f} ms; the release {then:.0f} ms: {now / then:.2f}×"
    return Row(what, measured, f"{goal}× or less", now / then <= goal)


def measure(home: Path) -> list[Row]:
    lesson, old = load_lesson(SITE / "lessons" / "gradient-count"), {"PYTHONPATH": str(release(home))}
    with Server(home / "now") as now, Server(home / "then", env=old) as then, chromium() as browser:
        urls = [f"{server.url}/{lesson.id}" for server in (now, then)]
        opened = [[_open(browser, url) for url in urls] for _ in range(VISITS)]
        pages = [browser.new_page(viewport={"width": 1366, "height": 768}) for _ in urls]
        for page, url in zip(pages, urls, strict=True):
            page.goto(url)
        source = re.sub(r"\by\b", "scaled_x", lesson.thread_code or "")
        times = [[_press(page, source, number) for page in pages] for number in range(PRESSES)]
        chain = "    for _ in range(5000):\n        x = x + 0\n    x.retain_grad()\n"
        huge = source.replace("    scaled_x = Quantizer", f"{chain}    scaled_x = Quantizer")
        folded = median(_press(pages[0], huge, number) for number in range(5))
    return [
        _row("Ctrl+Enter to painted result", times[4:], 0.6),
        Row("The same for a graph of 5,000 nodes", f"{folded:.0f} ms", "under 1 s", folded < 1000),
        _row("Opening a lesson with an empty browser cache", opened[1:], 0.7),
    ]
