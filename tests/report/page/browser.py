"""Chromium and Firefox through WebDriver, and the few things that a reader does with a page."""

import json
import os
import shutil
import time
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

DESKTOP, PHONE = (1280, 800), (390, 720)
# A browser -> the names under which it may be installed, and its driver.
PROGRAMS = {
    "chromium": (("chromium", "google-chrome"), "chromedriver"),
    "firefox": (("firefox-esr", "firefox"), "geckodriver"),
}
# The page's policy forbids every request, so one that it tries shows as a violation.
_WATCH = """() => {
  window.trouble = [];
  addEventListener("error", (event) => trouble.push(event.message));
  addEventListener("unhandledrejection", (event) => trouble.push(`${event.reason}`));
  addEventListener("securitypolicyviolation", (event) => trouble.push(event.blockedURI));
}"""


def installed(name):
    """The paths of the browser and its driver, each None if it is missing."""
    browsers, driver = PROGRAMS[name]
    return next(filter(None, map(shutil.which, browsers)), None), shutil.which(driver)


def launch(name, downloads):
    """A headless browser that can look up no host."""
    binary, driver = installed(name)
    if name == "chromium":
        options = webdriver.ChromeOptions()
        options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
        if os.geteuid() == 0:
            options.add_argument("--no-sandbox")
        options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
        start, service = webdriver.Chrome, webdriver.ChromeService(driver)
    else:
        options = webdriver.FirefoxOptions()
        options.set_preference("network.dns.disabled", True)
        # Spare processes and cached pages only slow the tests down.
        options.set_preference("dom.ipc.processPrelaunch.enabled", False)
        options.set_preference("browser.sessionhistory.max_total_viewers", 0)
        options.set_preference("browser.download.folderList", 2)
        options.set_preference("browser.download.dir", str(downloads))
        options.set_preference("browser.download.alwaysOpenPanel", False)
        start, service = webdriver.Firefox, webdriver.FirefoxService(driver)
    options.add_argument("--headless")
    options.binary_location, options.enable_bidi = binary, True
    return start(options=options, service=service)


def eventually(read, expected):
    """Wait for what a browser does in its own time, such as going back."""
    deadline = time.monotonic() + 10
    while read() != expected and time.monotonic() < deadline:
        time.sleep(0.02)
    assert read() == expected


class Page:
    """One tab, with a folder for its files and downloads. CSS selectors name parts of a page."""

    def __init__(self, driver, folder):
        self.driver, self.folder = driver, folder
        self._browsing, self._tab = driver.browsing_context, driver.current_window_handle
        self._size, self._visits = None, 0
        driver.script.pin(_WATCH)

    def open(self, folder, fragment="", size=DESKTOP):
        self.leave()
        if size != self._size:
            viewport = dict(zip(("width", "height"), size, strict=True))
            self._browsing.set_viewport(context=self._tab, viewport=viewport)
            self._size = size
        # Under a new name the page loads afresh, and without the files that were beside it.
        self._visits += 1
        copy = shutil.copyfile(Path(folder, "index.html"), self.folder / f"{self._visits}.html")
        # Firefox's `get` does not wait if the new address has the same fragment as the old.
        self._browsing.navigate(context=self._tab, url=copy.as_uri() + fragment, wait="complete")

    def follow(self, fragment):
        """Change the address of the open page, as pasting a link does."""
        changed = "new Promise(done => addEventListener('hashchange', () => done()))"
        self.run(f"location.hash = arguments[0]; return {changed}", fragment)

    def leave(self):
        """Forget the theme, and fail if the page had an error or asked for another file."""
        if self._visits:
            assert self.run("localStorage.clear(); return trouble.splice(0)") == []

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def each(self, selector, expression):
        """The value of a JavaScript expression in `node`, for each node that matches."""
        nodes = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.run(f"return {nodes}.map(node => {expression})")

    def texts(self, selector):
        shown = "node.checkVisibility() ? node.textContent.replace(/\\s+/g, ' ').trim() : null"
        return [text for text in self.each(selector, shown) if text is not None]

    def text(self, selector):
        return " ".join(self.texts(selector))

    def rows(self, selector):
        cells = "[...node.cells].map(cell => cell.textContent.replace(/\\s+/g, ' ').trim())"
        return self.each(f"{selector} tbody tr", cells)

    def find(self, selector, text=""):
        holds = self.each(selector, f"node.textContent.includes({json.dumps(text)})")
        return self.driver.find_elements(By.CSS_SELECTOR, selector)[holds.index(True)]

    def click(self, selector, text=""):
        node = self.find(selector, text)
        # WebDriver would scroll it only as far as the bar that covers the top of the window.
        self.run("arguments[0].scrollIntoView({block: 'center'})", node)
        node.click()
        # A <details> is filled by its toggle event, which comes in a later task.
        self.driver.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")

    def choose(self, selector, text):
        Select(self.find(selector)).select_by_visible_text(text)

    def type(self, *keys):
        self.driver.switch_to.active_element.send_keys(*keys)

    def value(self, selector):
        return self.each(selector, "node.value")[0]

    def in_view(self, selector):
        """Whether the node's top edge is in the window."""
        return 0 <= self.each(selector, "node.getBoundingClientRect().top")[0] < self._size[1]

    def chart(self, name):
        """Each labelled line's values."""
        lines = f"Chart.getChart('{name}-chart').data.datasets.filter(line => line.label)"
        return dict(self.run(f"return {lines}.map(line => [line.label, line.data.map(p => p.y)])"))

    @property
    def fragment(self):
        return self.run("return location.hash")

    @property
    def causes(self):
        """The titles in the list, without their numbers."""
        return [title.partition(". ")[2] for title in self.texts(".cause > summary b")]
