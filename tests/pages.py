"""Making reports of planted images, and using them in a browser as a person would."""

import base64
import io
import re

import numpy as np
import PIL.Image
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from sparsr.api import Options, restore
from sparsr.report.entry import Entry
from sparsr.report.findings import findings
from sparsr.report.run import write_run
from sparsr.report.scene.building import Subject, write_scene
from sparsr.report.store import Store

SETTLED = """
const done = arguments[0];
const isBusy = () => document.querySelector("[aria-busy=true]");
const look = () => (isBusy() ? requestAnimationFrame(look) : done());
requestAnimationFrame(look);
"""
SNAPSHOT = "return document.querySelector(arguments[0]).toDataURL()"


def interpolated(image, **options):
    result = restore(image, Options(method="bicubic", threads=1, **options))
    return Subject(image, result.image, result.record)


def report_of(subject, folder):
    store = Store(folder / "report.html")
    entry = Entry("in", "out", subject.record, findings(subject, "in"), "0" * 64)
    with store.replacing(entry) as parts:
        write_scene(subject, parts)
    write_run(store, [entry], [])
    return store.page


class Page:
    """Every action waits until the viewer has drawn its outcome."""

    def __init__(self, browser, path):
        self.browser = browser
        browser.get(path.as_uri())
        self.settle()

    def settle(self):
        self.browser.execute_async_script(SETTLED)

    def all(self, selector):
        return self.browser.find_elements(By.CSS_SELECTOR, selector)

    def one(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
        return [text.strip() for text in self.browser.execute_script(script, selector)]

    def click(self, *selectors):
        for selector in selectors:
            self.one(selector).click()
            self.settle()

    def choose(self, control, text):
        Select(self.one(f"[data-control={control}]")).select_by_visible_text(text)
        self.settle()

    def press(self, *keys, on=None):
        (self.one(on) if on else self.browser.switch_to.active_element).send_keys(*keys)
        self.settle()

    def pointer(self, selector, x=0, y=0):
        """Actions that begin so far from the middle of an element."""
        actions = ActionChains(self.browser, duration=0)
        return actions.move_to_element_with_offset(self.one(selector), round(x), round(y))

    def do(self, actions):
        actions.perform()
        self.settle()

    def reads(self, name):
        """The numbers in one item of the readout."""
        return [float(n) for n in re.findall(r"-?[\d.]+", self.texts(f"[data-reads={name}]")[0])]

    def position(self):
        """In RAS+."""
        found = re.findall(r"([RLAPSI]) ([\d.]+)", self.texts("[data-reads=position]")[0])
        return np.array([float(n) * (1 if side in "RAS" else -1) for side, n in found])

    def pixels(self, selector="canvas"):
        """What a pane shows, as RGBA."""
        address = self.browser.execute_script(SNAPSHOT, selector)
        return np.asarray(PIL.Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))))

    def drawn(self, selector="canvas"):
        """The same, without the pane's margins."""
        pixels = self.pixels(selector)
        return pixels[np.ix_(pixels[..., 3].any(axis=1), pixels[..., 3].any(axis=0))]

    def brightest(self, selector):
        """From the middle of a pane to that of its brightest spot, as (x, y)."""
        grey = self.pixels(selector)[..., 0].astype(int)
        middle = np.argwhere(grey > 0.9 * grey.max()).mean(axis=0) + 0.5
        return (middle - np.divide(grey.shape, 2))[::-1]
