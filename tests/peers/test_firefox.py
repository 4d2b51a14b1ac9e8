"""The console's main flows in the system's Firefox, with no route out. Run `make test-peers`.

Playwright drives only its own build of Firefox, so this uses Selenium.
"""

import contextlib
import os
import shutil
import subprocess

import pytest
from selenium import webdriver
from selenium.common import WebDriverException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

from dualnet import Client
from dualnet_cli.launch import conda_forge
from tests.http.console.support import KEY, add_unlabelled
from tests.http.support import service_here
from tests.support import picture

DRIVER = conda_forge.install("geckodriver") / "geckodriver"


class Person:
    def __init__(self, browser):
        self.browser = browser

    def does(self, selector, action=lambda element: None, text=""):
        """As soon as there is such an element, and it can be done."""

        def attempt(browser):
            for element in browser.find_elements("css selector", selector):
                if text in element.get_property("textContent") and element.is_enabled():
                    action(element)
                    return element
            return None

        waiting = WebDriverWait(self.browser, 60, 0.1, [WebDriverException])
        return waiting.until(attempt, f"No {selector} with {text!r}")

    def reads(self, text, selector="body"):
        return self.does(selector, text=text)

    def clicks(self, selector, text=""):
        self.does(selector, lambda element: element.click(), text)

    def fills(self, selector, text):
        self.does(selector, lambda element: element.send_keys(text))

    def types(self, keys):
        ActionChains(self.browser).send_keys(keys).perform()

    def opens(self, address):
        self.browser.execute_script("location.hash = arguments[0]", address)


@contextlib.contextmanager
def firefox(home):
    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr")
    options.add_argument("--headless")
    options.set_preference("media.navigator.streams.fake", True)
    options.set_preference("media.navigator.permission.disabled", True)
    driver = webdriver.FirefoxService(str(DRIVER), env=os.environ | {"HOME": str(home)})
    with webdriver.Firefox(options, driver) as browser:
        yield browser


@pytest.mark.own_network
def test_photos_are_added_labelled_predicted_and_fixed(tmp_path):
    def files(colour, seeds):
        for seed in seeds:
            (path := tmp_path / f"{colour}-{seed}.png").write_bytes(picture(colour, seed))
            yield str(path)

    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    with (
        service_here(tmp_path / "service", api_key=KEY) as service,
        Client(service.url, KEY) as client,
        firefox(tmp_path) as browser,
    ):
        person = Person(browser)
        browser.get(service.url)
        person.fills(".gate input", KEY + Keys.ENTER)
        for colour in ("red", "blue"):
            person.fills(".adder input[list]", colour)
            person.fills(".adder input[type=file]", "\n".join(files(colour, range(8))))
            person.reads(f"8 files added to “{colour}”")

        add_unlabelled(client, green=20)
        person.opens("review/groups")
        size = int(person.reads("photos", ".field .primary").text.split()[1])
        person.fills(".field input", "green" + Keys.ENTER)
        person.reads(f"{size} photos done")
        assert client.classes() == {"blue": 8, "green": size, "red": 8}

        person.opens("review/unlabelled")
        first = person.does(".stage").get_attribute("data-id")
        person.types("/lime" + Keys.ENTER)
        person.reads(f"{size + 1} photos done")
        assert client.sample(first).label == "lime"
        person.clicks("button", "Undo")
        person.does(f".stage[data-id='{first}']")

        person.opens("predict")
        person.fills("input[type=file]", next(files("red", [99])))
        person.reads("red", ".bars bdi:first-child")
        person.clicks("button", "Camera")
        person.does(".desk:has(video) .answer")

        person.opens("class/red")
        person.clicks(".tile")
        third = person.does(".cell:nth-child(3) .tile")
        ActionChains(browser).key_down(Keys.SHIFT).click(third).key_up(Keys.SHIFT).perform()
        person.clicks("button", "Remove label")
        person.reads("Removed the label of 3 photos")
        person.clicks("button", "Undo")
        person.reads("Put 3 photos back")
        assert client.classes() == {"blue": 8, "green": size, "red": 8}

        person.opens("overview")
        person.reads("blue", "table")
        person.opens("versions")
        person.clicks("button", "Pin")
        person.reads("pinned", ".model")
