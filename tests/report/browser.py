"""Headless Chromium, for pages on the local disk."""
import os
import shutil
from pathlib import Path

from selenium import webdriver  # type: ignore
from selenium.webdriver.chrome.service import Service  # type: ignore


def start():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ("headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking",
                 "disable-component-update", "disable-sync", "window-size=1300,1100"):
        options.add_argument("--" + flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)


def await_drawing(driver):
    driver.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")


def load(driver, path):
    driver.get(Path(path).resolve().as_uri())
    await_drawing(driver)
