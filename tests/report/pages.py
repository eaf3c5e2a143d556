"""Uses the pages that report.sh has written into this folder, as a reader would."""
import unittest

from selenium.webdriver import ActionChains, Keys  # type: ignore
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin  # type: ignore
from selenium.webdriver.support.wait import WebDriverWait  # type: ignore

import browser
from rename import MARKUP

COUNT_RED_PIXELS = """
    const canvas = arguments[0];
    const {data} = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
    return data.filter((red, i) => i % 4 === 0 && red > 200 && data[i + 1] < 80).length"""


class Pages(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.driver = browser.start()
        cls.addClassCleanup(cls.driver.quit)

    def tearDown(self):
        self.assertEqual([line for line in self.driver.get_log("browser") if line["level"] == "SEVERE"], [])

    def load(self, name):
        browser.load(self.driver, name + ".html")

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def text(self, selector):
        return self.find(selector).text

    def texts(self, selector):
        return [found.text for found in self.driver.find_elements("css selector", selector)]

    def mouse(self):
        return ActionChains(self.driver, duration=0)

    def hover(self, selector, across, down):
        """At these parts of the way from the middle to the edges."""
        target = self.find(selector)
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", target)
        self.mouse().move_to_element_with_offset(target, across * target.size["width"] / 2,
                                                 down * target.size["height"] / 2).perform()
        browser.await_drawing(self.driver)
        return self.text("#tooltip")

    def picture(self):
        browser.await_drawing(self.driver)
        return hash(self.driver.execute_script("return arguments[0].toDataURL()", self.find("#lanes")))

    def view(self):
        """The first and the last microsecond that the timeline says it shows."""
        length, unit, _, start = self.text("#view").split()[:4]
        first = float(start) * 1e6
        return first, first + float(length) * {"ns": 1e-3, "µs": 1, "ms": 1e3, "s": 1e6}[unit]

    def test_deadlock(self):
        self.load("both-send-first")
        self.assertEqual(self.text("h1"), "hang 4 of 4 ranks are deadlocked")
        self.assertEqual(self.text(".blame"), "Application at fault")
        self.assertEqual(self.texts("#wait-graph .ranks"), ["ranks 0,2", "ranks 1,3"])
        self.assertEqual(len(self.texts("#wait-graph .edge")), 2)
        self.assertEqual(self.texts("#stacks summary"), ["ranks 0-3 (4)"])
        self.assertIn("send_then_receive", self.text("#stacks"))
        self.assertGreater(self.driver.execute_script(COUNT_RED_PIXELS, self.find("#lanes")), 5000)
        self.assertRegex(self.hover("#lanes", 0.65, 0.8),
                         r"(?s)^rank 3, call 4, at faults.c:27\nMPI_Send\(.*dest=2.*never returned$")
        self.assertEqual(self.hover("#matrix", -0.1, -0.5), "rank 0 to rank 1\n1 MiB in 1 transfer")

    def test_stall_shows_only_its_ranks(self):
        self.load("network-stall")
        self.assertEqual(self.texts("#wait-graph .ranks"), ["ranks 39,41,43", "ranks 40,42,44"])
        self.assertIn("ranks 0-38,45-59 (54)", self.texts("#stacks summary"))
        self.assertRegex(self.text("#run"), r"(?s)Open MPI 4\.1\.4.*1x60.*OMPI_MCA_btl=self,tcp")
        self.assertIn("buffer-overlap", self.text("#findings"))
        self.find("#findings button").click()
        self.assertRegex(self.text("#selection"), r"^rank 39, call 6, .*\nMPI_Send")
        self.find("#lanes").send_keys("p")
        self.assertRegex(self.text("#selection"), r"^rank 39, call 5, .*\nMPI_Irecv")

    def test_crash(self):
        self.load("short-buffer")
        self.assertEqual(self.text("h1"), "crash ranks 1,3,5,7 got SIGSEGV in MPI_Reduce_scatter")
        self.assertFalse(self.find("#waits").is_displayed())
        self.assertIn("ompi_datatype_sndrcv", self.text("#stacks"))

    def test_other_kinds_of_run(self):
        for name, selector, text in (("own-segfault", "h1", "in the application's own code"),
                                     ("flipped-bit", "h1", "wrong-answer"),
                                     ("file-deferred-open-set-view", "#wait-graph", "MPI_File_set_view"),
                                     ("rget-strided-completes-early", "#layer", "One-sided")):
            self.load(name)
            self.assertIn(text, self.text(selector))

    def test_excerpt_keeps_a_failure_in_mid_run(self):
        self.load("excerpt")
        self.assertIn("nearest the failure", self.text("#excerpt"))
        self.find("#failures button").click()
        self.assertRegex(self.text("#selection"), r"^rank 0, call 7, .*\nMPI_Start")
        for key, number in (("n", 8), ("p", 4)):
            self.find("#lanes").send_keys(key * 9)
            self.assertIn(f"call {number},", self.text("#selection"))

    def test_zooming_and_moving(self):
        self.load("grid")
        self.assertEqual(self.text("h1"), "clean No failure shows")
        lanes = self.find("#lanes")
        self.find("#show-all").click()
        (first, last), whole = self.view(), self.picture()
        self.assertAlmostEqual(last - first, 2 * 69, delta=2)

        self.find("#zoom-in").click()
        self.assertAlmostEqual(self.view()[0], first + (last - first) / 4, delta=2)
        self.assertAlmostEqual(self.view()[1], last - (last - first) / 4, delta=2)
        self.assertNotEqual(self.picture(), whole)
        before = self.view()
        self.mouse().drag_and_drop_by_offset(lanes, -100, 0).perform()
        self.assertGreater(self.view()[0], before[0])
        lanes.send_keys(Keys.ARROW_LEFT * 2)
        self.assertLess(self.view()[0], before[0])
        lanes.send_keys("-")
        self.assertEqual((self.view(), self.picture()), ((first, last), whole))

        self.mouse().scroll_from_origin(ScrollOrigin.from_element(lanes), 0, -300).perform()
        WebDriverWait(self.driver, 60, 0.02).until(lambda _: self.view()[0] > first)
        self.assertLess(self.view()[1], last)
        with_arrows = self.picture()
        self.find("#arrows").click()
        self.assertNotEqual(self.picture(), with_arrows)

    def test_large_trace_is_cut_and_binned(self):
        self.load("large")
        self.assertIn("Of 33,540 calls, the 5,200 nearest the end", self.text("#excerpt"))
        self.assertRegex(self.text("#traffic-note"), r"^5.08 MiB in 10,400 transfers.*stands for 3 ranks")
        self.assertRegex(self.text("#view"), "ranks 0-31$")
        self.find("#lanes").send_keys("[[[[")
        self.assertRegex(self.text("#view"), "ranks 0-259$")
        self.find("#lanes").send_keys("n")
        self.assertRegex(self.text("#selection"), r"^rank 0, call 129\nMPI_Finalize")
        self.find("#lanes").send_keys("p" * 7)
        self.assertRegex(self.text("#selection"), r"(?s)MPI_Waitall.*512 B from rank 240, tag 3")

    def test_hostile_names_stay_text(self):
        self.load("hostile")
        self.assertEqual(self.text("#verdict"), "hang")
        for word in ("host", "library", "program"):
            self.assertIn(word + MARKUP + "?[2J?", self.text("#run"))
        self.assertIn("function" + MARKUP, self.text("#stacks"))
        self.assertIn("file<script><img", self.text("#failures"))
        self.assertIn("file<script><img", self.text("#wait-graph"))
        self.assertIn("file<script><img", self.hover("#lanes", 0.65, 0.8))
        self.assertEqual((len(self.texts("script")), self.texts("img")), (2, []))

    def test_policy_refuses_what_is_not_the_pages_own(self):
        self.load("both-send-first")
        directive = self.driver.execute_async_script("""
            addEventListener('securitypolicyviolation', event => arguments[0](event.effectiveDirective));
            new Image().src = 'absent.png'""")
        self.assertEqual(directive, "img-src")
        WebDriverWait(self.driver, 60, 0.02).until(lambda driver: driver.get_log("browser"))


if __name__ == "__main__":
    unittest.main()
