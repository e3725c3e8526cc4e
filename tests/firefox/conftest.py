"""The Firefox that is on PATH. Playwright drives only its own build, so this uses Marionette."""

import shutil

import pytest
from marionette_driver import By, Wait, errors
from marionette_driver.marionette import Marionette

PATIENCE_SECONDS = 90

_WATCH = """
    window.faults = [];
    addEventListener("error", (event) => window.faults.push(event.message));
    addEventListener("unhandledrejection", (event) => window.faults.push(`${event.reason}`));
    addEventListener("securitypolicyviolation", (event) => window.faults.push(event.blockedURI));
"""


class Window:
    def __init__(self, driver):
        self.driver = driver
        # The page draws itself anew as answers come, so a step that meets that is done again.
        passing = (errors.NoSuchElementException, errors.StaleElementException)
        self._wait = Wait(driver, PATIENCE_SECONDS, 0.2, ignored_exceptions=passing)

    def open(self, url):
        self.driver.navigate(url)
        self.run(_WATCH)

    def run(self, script, *arguments):
        return self.driver.execute_script(script, arguments, sandbox=None)

    def find(self, selector):
        return self._wait.until(lambda _: self.driver.find_element(By.CSS_SELECTOR, selector))

    def click(self, text):
        path = f"(//a | //button)[normalize-space() = '{text}' or @aria-label = '{text}']"
        self._wait.until(lambda _: self.driver.find_element(By.XPATH, path).click() is None)

    def expect(self, selector, texts):
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
        self._wait.until(
            lambda _: self.run(script, selector) == texts, message=f"{selector}: {texts}"
        )


@pytest.fixture
def window(tmp_path):
    path = shutil.which("firefox-esr") or shutil.which("firefox")
    assert path, "Firefox is not on PATH. On Debian: apt-get install firefox-esr"
    driver = Marionette(bin=path, port=0, headless=True, gecko_log=str(tmp_path / "firefox.log"))
    try:
        driver.start_session({"strictFileInteractability": False})
        driver.set_window_rect(width=1280, height=900)
        opened = Window(driver)
        yield opened
        assert opened.run("return window.faults") == []
    finally:
        driver.cleanup()
