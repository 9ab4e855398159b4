"""Gets what the checks need besides Python packages: browsers, Pyodide, axe-core and Biome."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

from batchlab.app.export.images import chromium_on_path

TOOLS = Path(__file__).parents[1] / ".tools"
NODE_MODULES = TOOLS / "node_modules"
# The whole Chromium builds a window for each visitor, which costs as much as loading the page.
HEADLESS_SHELL = "chromium-headless-shell"
NPM_PACKAGES = {"pyodide": "314.0.8", "axe-core": "4.14.1", "@biomejs/biome": "2.6.11"}


def succeeds(*command, timeout=900):
    try:
        return subprocess.run(command, timeout=timeout, stdin=subprocess.DEVNULL).returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        return False


def apt_installs(package):
    if not shutil.which("apt-get") or os.geteuid() != 0:
        return False
    os.environ["DEBIAN_FRONTEND"] = "noninteractive"
    return succeeds("apt-get", "update", "-qq") and succeeds("apt-get", "install", "-yqq", package)


def get_chromium():
    if chromium_on_path():
        return
    with sync_playwright() as playwright:
        if Path(playwright.chromium.executable_path).exists():
            return
    if succeeds(sys.executable, "-m", "playwright", "install", "chromium", timeout=300):
        return
    if not apt_installs("chromium"):
        sys.exit("The browser tests need Chromium on PATH. On Debian: sudo apt install chromium")


def firefox_on_path():
    return shutil.which("firefox-esr") or shutil.which("firefox")


def get_optional_browsers():
    """The tests do without either of these."""
    if chromium_on_path() and not shutil.which(HEADLESS_SHELL):
        apt_installs(HEADLESS_SHELL)
    if not firefox_on_path() and not apt_installs("firefox-esr"):
        print("No Firefox is on PATH, so its smoke test will be skipped.")


def installed_version(package):
    manifest = NODE_MODULES / package / "package.json"
    return json.loads(manifest.read_text("utf-8"))["version"] if manifest.exists() else None


def get_npm_packages():
    if all(installed_version(name) == version for name, version in NPM_PACKAGES.items()):
        return
    if not shutil.which("npm") and not apt_installs("npm"):
        sys.exit("The checks need npm, for Pyodide, axe-core and Biome. Install Node.js.")
    TOOLS.mkdir(exist_ok=True)
    wanted = [f"{name}@{version}" for name, version in NPM_PACKAGES.items()]
    flags = ["--prefix", str(TOOLS), "--no-save", "--no-audit", "--no-fund", "--ignore-scripts"]
    if not succeeds(shutil.which("npm"), "install", *flags, *wanted):
        sys.exit(f"npm could not install {' and '.join(wanted)}.")


if __name__ == "__main__":
    get_chromium()
    get_optional_browsers()
    get_npm_packages()
