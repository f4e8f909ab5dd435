"""A real Chromium, and a way to point at text in it."""

import importlib.util
import shutil

import pytest

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

# The middle of the first character of `text`, in the row of the pane that holds `row`.
POSITION = """(pane, [row, text]) => {
  const element = [...pane.querySelectorAll(".ir-row")].find((r) => r.textContent.includes(row));
  element.scrollIntoView({ block: "center", behavior: "instant" });
  let rest = element.textContent.indexOf(text, element.textContent.indexOf(row));
  const texts = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  while (rest >= texts.nextNode().length) rest -= texts.currentNode.length;
  const range = new Range();
  range.setStart(texts.currentNode, rest);
  range.setEnd(texts.currentNode, rest + 1);
  pane.scrollLeft += range.getBoundingClientRect().x - pane.getBoundingClientRect().right + 40;
  const box = range.getBoundingClientRect();
  return [box.x + box.width / 2, box.y + box.height / 2];
}"""
MARKED = """(pane, name) => [...(CSS.highlights.get(`irloom-${name}`) ?? [])]
  .filter((range) => pane.contains(range.startContainer)).map(String)"""


class Tab:
    """A browser tab. `side` is "Source" or "IR", and `nth` counts the explorers on the page."""

    def __init__(self, page, folder):
        self.page, self.folder = page, folder
        self.problems = []
        page.on("pageerror", lambda error: self.problems.append(error))
        page.on("dialog", lambda dialog: (self.problems.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda r: r.url.startswith("file:") or self.problems.append(r.url))

    def explore(self, node):
        node.explore().save(self.folder / "page.html")
        self.page.goto((self.folder / "page.html").as_uri())

    def display(self, *objects, body=""):
        """Add each object's HTML to a page that has loaded, as notebooks do."""
        self.page.set_content(f"<!doctype html><body {body}></body>")
        add = "html => document.body.append(document.createRange().createContextualFragment(html))"
        for each in objects:
            self.page.evaluate(add, each._repr_html_())

    def pane(self, side, nth=0):
        return self.page.locator(f'.ir-pane[aria-label="{side}"]').nth(nth)

    def hover(self, side, row, text=None, nth=0):
        self.page.mouse.move(*self.pane(side, nth).evaluate(POSITION, [row, text or row]))

    def marked(self, side, name="node", nth=0):
        return self.pane(side, nth).evaluate(MARKED, name)

    def status(self):
        return self.page.locator(".ir-status").text_content()


@pytest.fixture(scope="module")
def browser(require):
    chromium = require(shutil.which("chromium"), "chromium is not on PATH")
    require(importlib.util.find_spec("playwright"), "playwright is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def tab(browser, tmp_path):
    tab = Tab(browser.new_page(offline=True), tmp_path)
    yield tab
    tab.page.close()
    assert tab.problems == []
