"""playground_test.py BUILD: drives the playground that is built in BUILD, and compares it with the library there."""

import gzip
import os
import re
import subprocess
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import page
from claims import CLAIMS, Run
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.ui import Select

BUILD = Path(sys.argv.pop(1)).resolve()
ROOT = Path(__file__).resolve().parents[2]
JOBS = len(os.sched_getaffinity(0))
TABS = ("features", "kernels", "gradients", "voxel", "tape", "code")


def run_programs(programs: dict[str, str]) -> dict[str, Run]:
    """Compiles the programs, which are given by name, and runs them."""
    folder = BUILD / "tests/playground/programs"
    folder.mkdir(exist_ok=True)
    for old in folder.iterdir():
        if programs.get(old.stem) != old.read_text():
            old.unlink()
    for name in programs.keys() - {file.stem for file in folder.iterdir()}:
        (folder / f"{name}.cpp").write_text(programs[name])
    build = ["cmake", "--build", str(BUILD), "--parallel", str(JOBS), "--target", "playground_programs"]
    built = subprocess.run(build, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert built.returncode == 0, built.stdout

    def run(name: str) -> Run:
        one_thread = os.environ | {"OMP_NUM_THREADS": "1"}
        printed = subprocess.check_output([BUILD / f"bin/shown_{name}"], text=True, env=one_thread)
        *losses, unseen_loss, dice = map(float, re.findall(r"(?:loss|Dice) ([^\s,]+)", printed))
        return Run(losses, unseen_loss, dice)

    with ThreadPoolExecutor(JOBS) as pool:
        return dict(zip(programs, pool.map(run, programs), strict=True))


class Playground(page.PageTest):
    folder = BUILD / "playground/html"

    def test_it_learns_as_soon_as_it_opens(self) -> None:
        self.open()
        self.wait_for("Number($('dice').textContent) > 0.9")
        self.assertLess(self.js("trainer.run.dice.findIndex((dice) => dice > 0.9)"), 60)
        self.assertFalse(self.find("notice").is_displayed())
        for loaded in self.js("performance.getEntriesByType('resource').map(({name}) => name)"):
            self.assertTrue(loaded.startswith(self.address), loaded)

    def test_the_download_is_small(self) -> None:
        files = [file for file in self.folder.rglob("*") if file.is_file()]
        self.assertIn(self.folder / "engine.wasm", files)
        self.assertLess(sum(len(gzip.compress(file.read_bytes(), 6)) for file in files), 1_500_000)

    def test_the_docs_link_to_presets_that_exist(self) -> None:
        pages = [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
        linked = {name for file in pages for name in re.findall(r"\?preset=([a-z-]+)", file.read_text())}
        self.assertEqual(linked, set(CLAIMS))
        self.open()
        for lesson in self.js("Object.values((await import('./presets.js')).PRESETS).map(({lesson}) => lesson)"):
            self.assertTrue((ROOT / f"docs/walkthroughs/{lesson}.md").exists(), lesson)

    def test_each_presets_program_follows_the_page_and_does_what_the_story_says(self) -> None:
        self.open()
        self.choose("speed", "Infinity")
        self.assertEqual(set(self.js("[...$('preset').options].map(({value}) => value)")), set(CLAIMS))
        names: dict[str, str] = {}  # of the programs, by their texts
        first_losses: dict[str, list[float]] = {}

        def watch(name: str, action: str) -> str:
            self.js(f"{{ window.lastRun = trainer.run; {action}; $('tab-code').click(); }}")
            self.wait_for(
                "trainer.run !== window.lastRun && $('program').dataset.key === JSON.stringify(trainer.run.plan)"
            )
            name = names.setdefault(self.js("$('program').textContent"), name)
            if name not in first_losses:
                self.wait_for("trainer.step >= 10")
                first_losses[name] = self.js("trainer.run.trainingLoss.slice(0, 10)")
            return name

        load = "$('preset').value = '{}'; $('preset').dispatchEvent(new Event('change'))"
        pairs = {name: (watch(name, load.format(name)), watch(f"{name}_then", "$('try').click()")) for name in CLAIMS}
        self.browser.get("about:blank")

        runs = run_programs({name: text for text, name in names.items()})
        for name, losses in first_losses.items():
            with self.subTest(program=name):
                self.assertEqual(len(runs[name].losses), 200)
                # Training magnifies rounding: by step 10, the native Winograd and direct kernels can be 1% apart too.
                for step, in_page in enumerate(losses):
                    self.assertAlmostEqual(in_page / runs[name].losses[step], 1, delta=1e-4 if step < 2 else 0.02)
        for preset, (name, then) in pairs.items():
            with self.subTest(preset=preset):
                self.assertTrue(CLAIMS[preset](runs[name], runs[then]), (runs[name], runs[then]))

    def test_play_pause_step_and_reset(self) -> None:
        self.open("depth=1")
        self.wait_for("trainer.step > 1")
        first_loss = self.js("trainer.run.trainingLoss[0]")
        self.pause()
        self.assertEqual(self.find("play").accessible_name, "Play")
        untrained = self.picture("answer-slice")
        for step in ("1", "2"):
            self.find("step").click()
            self.wait_for_text("step-count", step)
        self.assertEqual(self.js("trainer.run.trainingLoss[0]"), first_loss)
        self.assertEqual(self.js("[trainer.step, trainer.isPlaying]"), [2, False])
        self.choose("speed", "2")
        self.assertEqual(self.js("trainer.stepsPerSecond"), 2)
        self.find("play").click()
        self.wait_for("trainer.step >= 4")
        self.assertNotEqual(self.picture("answer-slice"), untrained)

    def test_a_run_ends_and_play_extends_it(self) -> None:
        self.open("depth=0")
        self.choose("speed", "Infinity")
        self.wait_for_text("status", "Done")
        self.assertEqual(self.find("step-count").text, "200")
        self.find("play").click()
        self.wait_for("trainer.step > 200 && trainer.run.end === 400")

    def test_an_overflow_stops_the_run_and_every_tab_survives_it(self) -> None:
        self.open("depth=2&norm=false&rate=100")
        self.choose("speed", "Infinity")
        self.wait_for_text("status", "overflowed")
        for tab in TABS:
            self.find(f"tab-{tab}").click()
            self.js("new Promise((resolve) => setTimeout(resolve, 200))")
        self.find("try").click()
        self.wait_for("!trainer.hasDiverged && trainer.step > 0")

    def test_every_choice_of_every_switch_gives_another_run(self) -> None:
        self.open("depth=2&width=4")
        self.choose("speed", "Infinity")
        outcome = "String(trainer.run.loss.slice(0, 3))"
        self.wait_for("trainer.step >= 2")
        seen = {self.js(outcome)}
        for switch in map(Select, self.browser.find_elements(By.CSS_SELECTOR, "#switches select")):
            usual = switch.first_selected_option
            for option in [*(other for other in switch.options if other != usual and other.is_enabled()), usual]:
                self.js("{ window.lastRun = trainer.run; }")
                option.click()
                self.wait_for("trainer.run !== window.lastRun && trainer.step >= 2")
                self.assertEqual(self.js(outcome) in seen, option == usual, option.text)
                seen.add(self.js(outcome))
        self.assertGreater(len(seen), 25)
        self.assertTrue(self.find("previous-key").is_displayed())

    def test_a_layers_maps_kernels_and_gradients(self) -> None:
        self.open("preset=no-norm")
        self.pause()
        self.wait_for("$('label-conv1').textContent.includes('e-')")
        self.assertLess(float(self.find("label-conv1").text), float(self.find("label-head").text) / 1000)
        for layer, channels, kernels in (("conv1", 8, 8), ("conv6", 32, 64), ("up1", 16, 64), ("head", 3, 0)):
            self.find(f"layer-{layer}").click()
            for tab, selector, count in (
                ("features", "#feature-maps canvas", channels),
                ("kernels", "#kernel-grid canvas", kernels),
                ("gradients", "#gradient-grid canvas", kernels),
            ):
                self.find(f"tab-{tab}").click()
                self.wait_for_text(f"{tab}-title", f"{layer} ")
                self.assertEqual(len(self.browser.find_elements(By.CSS_SELECTOR, selector)), count)

    def test_a_click_on_a_kernel_cuts_its_connection(self) -> None:
        self.open("preset=connections&width=2")
        self.wait_for("document.querySelectorAll('#kernel-grid .cut').length === 2")
        self.browser.find_element(By.CSS_SELECTOR, "[title='Input 0 feeds output 1']").click()
        self.wait_for("document.querySelectorAll('#kernel-grid .cut').length === 1 && trainer.step > 1")
        weights = self.js("[...trainer.run.look.ops.find(({weight}) => weight).weight.values]")  # (out, in, 3, 3, 3)
        self.assertEqual([any(weights[27 * i : 27 * i + 27]) for i in range(4)], [True, False, True, True])
        self.assertIn("connections=OO-XO", self.browser.current_url)
        self.browser.refresh()
        self.wait_for("trainer.run?.plan.layers[1].table === 'OO\\nXO'")
        self.choose("width", "4")
        self.assertNotIn("OO-XO", self.browser.current_url)

    def test_a_voxel_depends_on_its_receptive_field(self) -> None:
        for query, reached in (("depth=0", "1"), ("preset=shallow", "125"), ("depth=1", "all")):
            self.open(query)
            self.pause()
            self.find("slice").send_keys(Keys.HOME, *[Keys.ARROW_RIGHT] * 10)
            ActionChains(self.browser).move_to_element_with_offset(self.find("labels-slice"), 3, -3).click().perform()
            self.wait_for_text("voxel-values", "(10, 11, 12)")
            self.wait_for_text("voxel-text", f"depends on {reached} of")

    def test_a_voxel_where_the_last_relus_are_off_has_a_picture_too(self) -> None:
        self.open("preset=voxels&width=2&depth=1")
        self.pause()
        maps = self.js("[...trainer.run.look.ops.findLast(({name}) => name === 'relu').y.values]")
        h, w = divmod(next(i for i in range(24 * 24) if maps[i] == maps[24 * 24 + i] == 0), 24)
        keys = [*[Keys.ARROW_UP] * 24, *[Keys.ARROW_LEFT] * 24, *[Keys.ARROW_DOWN] * h, *[Keys.ARROW_RIGHT] * w]
        self.find("labels-cubes").send_keys(*keys)
        self.wait_for_text("voxel-values", f", {h}, {w})")
        self.wait_for_text("voxel-text", "by default")
        self.assertTrue(self.js("trainer.run.look.influence.values.some((value) => value !== 0)"))

    def test_next_leads_through_the_experiments(self) -> None:
        self.open("preset=upsampling")
        for preset in ("default", "one-layer"):
            self.find("next-preset").click()
            self.assertIn(f"preset={preset}", self.browser.current_url)

    def test_a_drag_turns_and_a_click_picks_a_cube(self) -> None:
        self.open("preset=voxels")
        self.pause()
        before = self.picture("labels-cubes")
        ActionChains(self.browser).drag_and_drop_by_offset(self.find("image-cubes"), 60, 20).perform()
        self.wait_for_other_picture("labels-cubes", before)
        self.open("preset=voxels&shapes=hollow")
        self.pause()
        self.find("tab-code").click()
        self.find("why").click()
        self.wait_for_text("voxel-title", "Why")
        before = self.picture("labels-slice")
        for x, y in ((0, 0), (30, 0), (-30, 0), (0, 30), (0, -30)):
            ActionChains(self.browser).move_to_element_with_offset(self.find("labels-cubes"), x, y).click().perform()
        self.wait_for_other_picture("labels-slice", before)
        self.assertRegex(self.find("voxel-values").text, "true label is “(solid|hollow) ball”")

    def test_the_tape_goes_forward_and_back(self) -> None:
        self.open("preset=tape")
        self.pause()
        ops = ["conv3d in conv1", "relu in conv1", "conv3d in conv2", "relu in conv2", "conv3d in head"]
        forward = [f"op {i + 1} of 8: {op}" for i, op in enumerate([*ops, "cross_entropy", "dice_loss", "add"])]
        for title in [*(f"Forward, {op}" for op in forward), *(f"Backward, {op}" for op in reversed(forward))]:
            self.wait_for_text("tape-title", title)
            if title == "Forward, op 8 of 8: add":
                self.assertEqual(self.find("tape-to").text, self.find("loss").text)
            self.find("tape-next").click()
        self.find("tape-back").click()
        self.wait_for_text("tape-title", "Backward, op 2 of 8")

        self.find("try").click()  # a U-Net has every kind of op
        self.wait_for_text("tape-title", "of 38")
        self.find("play").click()
        self.find("tape-position").send_keys(Keys.HOME)
        self.wait_for_text("tape-title", "Forward, op 1 of 38")
        show_each = "for (let i = 0; i < 75; ++i) { $('tape-next').click(); await new Promise(requestAnimationFrame); }"
        self.js(f"{{ {show_each} }}")
        self.wait_for_text("tape-title", "Backward, op 1 of 38")
        self.browser.find_element(By.CSS_SELECTOR, "#tape-cells [title=cat]").click()
        self.wait_for_text("tape-title", "Forward, op 20 of 38: cat")

    def test_the_keyboard_alone_works_the_page(self) -> None:
        def press(*keys: str) -> None:
            self.browser.switch_to.active_element.send_keys(*keys)

        def tab_to(name: str) -> None:
            for _ in range(40):
                if self.browser.switch_to.active_element.get_attribute("id") == name:
                    return
                press(Keys.TAB)
            self.fail(f"Tab never reaches {name}")

        self.open("depth=0")
        tab_to("depth")
        press(Keys.ARROW_DOWN)
        self.wait_for("trainer.run.plan.layers.length === 3")
        self.js("$('reset').focus()")
        tab_to("play")
        press(Keys.SPACE)
        self.wait_for_text("status", "Paused")
        tab_to("labels-cubes")
        press(*[Keys.PAGE_UP] * 24, *[Keys.ARROW_UP] * 24, *[Keys.ARROW_LEFT] * 24, Keys.PAGE_DOWN, Keys.ARROW_RIGHT)
        self.wait_for_text("voxel-values", "(1, 0, 1)")
        before = self.picture("labels-cubes")
        press(Keys.SHIFT, Keys.ARROW_LEFT)
        self.wait_for_other_picture("labels-cubes", before)
        tab_to("layer-conv2")
        press(Keys.ENTER)
        self.wait_for_text("features-title", "conv2")
        tab_to("tab-features")
        press(Keys.ARROW_LEFT)
        self.wait_for_text("program", "int main")
        tab_to("copy")
        press(Keys.ENTER)
        self.assertEqual(self.js("getSelection().toString()").strip(), self.js("$('program').textContent").strip())

    def test_it_fits_a_phone_and_a_laptop(self) -> None:
        self.open("depth=4")
        self.pause()
        for width, height, axes in ((320, 568, ["Width"]), (1366, 768, ["Width", "Height"])):
            self.set_window(width, height)
            for tab in TABS:
                self.find(f"tab-{tab}").click()
                self.js("new Promise((resolve) => setTimeout(resolve, 200))")
                for axis in axes:
                    root = "document.documentElement"
                    self.assertEqual(self.js(f"{root}.scroll{axis} - {root}.client{axis}"), 0, (width, tab, axis))
            self.assertLess(self.js("$('answer-slice').getBoundingClientRect().bottom + scrollY"), height)

    def test_a_wrong_address_is_explained_as_text(self) -> None:
        self.open("preset=<b>x</b>&depth=99&connections=OX")
        for part in ('no preset "<b>x</b>"', 'depth cannot be "99". It is one of 0, 1, 2, 3, 4', '"OX"'):
            self.assertIn(part, self.find("notice").text)
        self.wait_for("trainer.step > 0")

    def test_an_error_of_the_library_reaches_the_reader(self) -> None:
        self.open()
        self.js("trainer.start({...trainer.run.plan, rate: -1})")
        self.wait_for_text("notice", "The engine has stopped: SGD")


if __name__ == "__main__":
    unittest.main()
