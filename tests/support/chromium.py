"""Headless Chromium, for the tests of the project's pages."""

from selenium import webdriver
from selenium.webdriver.chrome.service import Service


def start() -> webdriver.Chrome:
    options = webdriver.ChromeOptions()
    # Chromium's sandbox does not start for root, which CI is. The browser opens nothing but our own pages.
    for argument in ("--headless", "--no-sandbox", "--disable-dev-shm-usage", "--disable-background-networking"):
        options.add_argument(argument)
    return webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options)
