"""Firefox and WebKit, as the system has them, under Selenium.

Playwright drives only its own builds of these two. Each driver is named by its path, so Selenium
never starts its manager, which would download one and send statistics.
"""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import libraries
from selenium import webdriver

FIREFOX_PREFERENCES = {
    # Its updates, telemetry and lists have no host to ask.
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "browser.download.folderList": 2,  # the folder in browser.download.dir
    "browser.download.alwaysOpenPanel": False,
    "dom.ipc.processPrelaunch.enabled": False,  # spare processes only cost time here
}
# Seconds that a test waits for any browser. Only one that fails, or a busy machine, needs them.
PATIENCE = 60


class Browser(NamedTuple):
    driver: webdriver.Remote
    downloads: Path


def program(name):
    return shutil.which(name) or libraries.lacking(f"{name} is not on PATH.")


@contextmanager
def firefox(home):
    program("firefox")
    options = webdriver.FirefoxOptions()
    for argument in ("--headless", "--offline"):
        options.add_argument(argument)
    for name, value in (FIREFOX_PREFERENCES | {"browser.download.dir": str(home)}).items():
        options.set_preference(name, value)
    service = webdriver.FirefoxService(program("geckodriver"), env=_environment(home))
    with webdriver.Firefox(options, service) as driver:
        yield Browser(driver, home)


@contextmanager
def webkit(home):
    """WebKitGTK's MiniBrowser, which makes no requests of its own. It needs a screen."""
    driver_path = program("WebKitWebDriver")
    with _virtual_screen() as display:
        # No graphics card, no desktop's services, and no accessibility bus.
        bare = {"WEBKIT_DISABLE_COMPOSITING_MODE": "1", "GSETTINGS_BACKEND": "memory"}
        bare |= {"NO_AT_BRIDGE": "1", "GDK_BACKEND": "x11", "DISPLAY": display}
        environment = _environment(home) | bare
        service = webdriver.WebKitGTKService(driver_path, env=environment)
        with webdriver.WebKitGTK(webdriver.WebKitGTKOptions(), service) as driver:
            yield Browser(driver, home)


def _environment(home):
    """The browser keeps its downloads, caches and settings out of the user's own folders."""
    names = "HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"
    return os.environ | dict.fromkeys(names, str(home))


@contextmanager
def _virtual_screen():
    """Xvfb picks a free display, and prints its number once it is ready."""
    command = [program("Xvfb"), "-displayfd", "1", "-screen", "0", "1400x1100x24", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f":{int(server.stdout.readline())}"
        finally:
            server.terminate()
