"""The built playground, served on this machine and opened in headless Chromium."""

import threading
import unittest
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import chromium
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.remote.webelement import WebElement
from selenium.webdriver.support.ui import Select, WebDriverWait


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


class PageTest(unittest.TestCase):
    """Each test starts in a wide window, and fails if it leaves a warning or an error in the console."""

    folder: Path
    browser: webdriver.Chrome
    address: str

    @classmethod
    def setUpClass(cls) -> None:
        server = ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=str(cls.folder)))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        cls.addClassCleanup(server.server_close)
        cls.addClassCleanup(server.shutdown)
        cls.address = f"http://127.0.0.1:{server.server_port}/"
        cls.browser = chromium.start()
        cls.addClassCleanup(cls.browser.quit)

    def setUp(self) -> None:
        self.set_window(1440, 900)

    def tearDown(self) -> None:
        self.browser.get("about:blank")
        # The tests' own reading of the canvases draws a hint about speed.
        self.assertEqual([line for line in self.browser.get_log("browser") if "Canvas2D" not in line["message"]], [])

    def set_window(self, width: int, height: int) -> None:
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def js(self, expression: str) -> Any:  # noqa: ANN401
        """The value of an expression that may use `trainer`, and `$` for an element by its id."""
        return self.browser.execute_script(
            "const $ = (id) => document.getElementById(id);"
            f"return import('./main.js').then(async ({{trainer}}) => {expression})"
        )

    def wait_for(self, condition: str) -> None:
        WebDriverWait(self.browser, 120, poll_frequency=0.05).until(lambda _: self.js(condition), condition)

    def wait_for_text(self, name: str, text: str) -> None:
        WebDriverWait(self.browser, 120, poll_frequency=0.05).until(lambda _: text in self.find(name).text, text)

    def find(self, name: str) -> WebElement:
        return self.browser.find_element(By.ID, name)

    def choose(self, name: str, value: str) -> None:
        Select(self.find(name)).select_by_value(value)

    def picture(self, name: str) -> str:
        return self.js(f"$('{name}').toDataURL()")

    def wait_for_other_picture(self, name: str, before: str) -> None:
        WebDriverWait(self.browser, 120, poll_frequency=0.05).until(lambda _: self.picture(name) != before, name)

    def open(self, query: str = "") -> None:
        self.browser.get(f"{self.address}index.html?{query}")
        self.wait_for("$('dice').textContent !== ''")

    def pause(self) -> None:
        """Pauses, and starts again at step 0."""
        self.find("play").click()
        self.js("{ window.lastRun = trainer.run; }")
        self.find("reset").click()
        self.wait_for("trainer.run !== window.lastRun && $('step-count').textContent === '0'")
