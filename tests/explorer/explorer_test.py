"""explorer_test.py CASES: drives docs/explorer.html in headless Chromium, and compares it with the program CASES."""

import json
import re
import subprocess
import sys
import unittest
from ast import literal_eval
from pathlib import Path
from typing import Any

import chromium
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

PAGE = Path(__file__).resolve().parents[2] / "docs" / "explorer.html"
CASES = sys.argv.pop(1)
PER_AXIS = ("size", "kernel", "stride", "padding", "dilation", "output_padding")

# Fills in the form as a user would, and returns what the page then shows.
FILL_AND_READ = """
const byId = (id) => document.getElementById(id);
for (const [id, value] of Object.entries(arguments[0])) {
  byId(id)[typeof value === "boolean" ? "checked" : "value"] = value;
}
byId("settings").dispatchEvent(new Event("input"));
const texts = ["problem", "output-shape", "weight-shape", "code", "values"].map((id) => [id, byId(id).textContent]);
const rows = [...byId("connections").rows].map((row) => [...row.cells].map((cell) => cell.textContent));
return {...Object.fromEntries(texts), rows};
"""


def fields_of(case: dict[str, Any]) -> dict[str, Any]:
    fields = {name: case[name] for name in ("transposed", "inputs", "outputs")}
    fields |= {f"{name}-{axis}": case[name][axis] for name in PER_AXIS for axis in range(3)}
    return fields | {f"table-{i}-{o}": cell for i, row in enumerate(case["table"]) for o, cell in enumerate(row)}


def flat_index(index: tuple[int, ...], shape: list[int]) -> int:
    flat = 0
    for position, size in zip(index, shape, strict=True):
        flat = flat * size + position
    return flat


class Explorer(unittest.TestCase):
    browser: webdriver.Chrome

    @classmethod
    def setUpClass(cls) -> None:
        cls.browser = chromium.start()
        cls.addClassCleanup(cls.browser.quit)

    def setUp(self) -> None:
        self.set_width(1200)
        self.browser.get(PAGE.as_uri())

    def tearDown(self) -> None:
        self.assertEqual([line for line in self.browser.get_log("browser") if line["level"] == "SEVERE"], [])

    def set_width(self, width: int) -> None:
        metrics = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def text(self, name: str) -> str:
        return self.browser.find_element(By.ID, name).text

    def picture(self) -> str:
        return self.browser.execute_script("return document.getElementById('input-view').toDataURL()")

    def compare(self, case: dict[str, Any]) -> None:
        shown = self.browser.execute_script(FILL_AND_READ, fields_of(case))
        self.assertEqual(shown["problem"] == "", "output_shape" in case)
        if shown["problem"]:
            return
        self.assertEqual(list(literal_eval(shown["output-shape"])), case["output_shape"])
        self.assertEqual(list(literal_eval(shown["weight-shape"])), case["weight_shape"])
        if case["code"]:
            self.assertEqual(shown["code"], case["code"])
        for side in ("input", "output"):
            picked = {f"pick-{i}": position for i, position in enumerate(case[side]["voxel"])}
            connections = []
            shown = self.browser.execute_script(FILL_AND_READ, picked | {"side": side})
            for row in shown["rows"]:
                x, w, y = (literal_eval(cell) for cell in row)
                own, other = (x, y) if side == "input" else (y, x)
                self.assertEqual(list(own), case[side]["voxel"])
                connections.append([list(other), flat_index(w, case["weight_shape"])])
            self.assertEqual(sorted(connections), case[side]["connections"])
        worked = shown["values"].replace("−", "-").split("=")  # y(...) = a × b + c × d = sum
        self.assertEqual(int(worked[-1]), case["output"]["value"])
        self.assertEqual(sum(int(a) * int(b) for a, b in re.findall(r"(\d+)×(-?\d+)", worked[1])), int(worked[-1]))

    def test_shapes_connections_and_values_are_the_librarys(self) -> None:
        cases = [json.loads(line) for line in subprocess.check_output([CASES], text=True).splitlines()]
        self.assertGreater(sum("output_shape" not in case for case in cases), 10)
        self.assertGreater(sum(len(case["output"]["connections"]) > 1 for case in cases if "output" in case), 50)
        for case in cases:
            with self.subTest(settings=fields_of(case)):
                self.compare(case)

    def test_the_keyboard_alone_sets_picks_and_turns(self) -> None:
        def tab_to(name: str) -> None:
            for _ in range(60):
                if self.browser.switch_to.active_element.get_attribute("id") == name:
                    return
                self.browser.switch_to.active_element.send_keys(Keys.TAB)
            self.fail(f"Tab never reaches {name}")

        tab_to("padding-0")
        self.browser.switch_to.active_element.send_keys(Keys.ARROW_UP)
        self.assertEqual(self.text("output-shape"), "(1, 1, 5, 5, 5)")
        tab_to("output-view")
        self.browser.switch_to.active_element.send_keys(Keys.ARROW_RIGHT, Keys.ARROW_UP, Keys.PAGE_DOWN)
        self.assertIn("y(0, 1, 0, 1) reads 18 input values", self.text("forward"))
        before = self.picture()
        self.browser.switch_to.active_element.send_keys(Keys.SHIFT, Keys.ARROW_LEFT)
        self.assertNotEqual(self.picture(), before)
        tab_to("copy")
        self.browser.switch_to.active_element.send_keys(Keys.ENTER)
        self.assertEqual(self.browser.execute_script("return getSelection().toString()").strip(), self.text("code"))

    def test_a_click_picks_and_a_drag_turns(self) -> None:
        volume = self.browser.find_element(By.ID, "input-view")
        volume.click()
        self.assertIn("x(0, 2, 2, 2) goes into 27 output values", self.text("forward"))
        before = self.picture()
        webdriver.ActionChains(self.browser).drag_and_drop_by_offset(volume, 60, 20).perform()
        self.assertNotEqual(self.picture(), before)
        self.assertIn("x(0, 2, 2, 2)", self.text("forward"))

    def test_numbers_out_of_range_are_held_at_the_limits(self) -> None:
        shown = self.browser.execute_script(FILL_AND_READ, {"size-0": 100000, "stride-1": -3, "kernel-2": ""})
        self.assertEqual(shown["output-shape"], "(1, 1, 5, 3, 5)")

    def test_it_fits_a_narrow_screen_and_starts_with_the_pictures(self) -> None:
        self.set_width(320)
        views = self.browser.find_element(By.ID, "views").rect
        self.assertLess(views["y"] + views["height"], 568)  # the height of a small phone
        self.browser.execute_script(FILL_AND_READ, {"inputs": 4, "outputs": 4, "transposed": True})
        self.browser.find_element(By.TAG_NAME, "summary").click()
        overflow = "return document.documentElement.scrollWidth - document.documentElement.clientWidth"
        self.assertEqual(self.browser.execute_script(overflow), 0)

    def test_it_needs_no_network(self) -> None:
        for file in (PAGE, PAGE.with_suffix(".js"), PAGE.parents[1] / "playground" / "voxels.js"):
            self.assertNotRegex(file.read_text(), r"://|url\(|fetch\(|import\b")


if __name__ == "__main__":
    unittest.main()
