"""A sheet and a solution each print on two pages, and fetch nothing."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from batchlab.app.course.roster import Student
from batchlab.app.homework import homework_files

playwright = pytest.importorskip("playwright.sync_api")


def printed(documents, chromium):
    """The page count of each document on each paper, and the addresses that any asked for."""
    counts, fetched = [], []
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page()
        page.route("**/*", lambda route: (fetched.append(route.request.url), route.abort()))
        for document in documents:
            page.set_content(document)
            pdfs = [page.pdf(format=paper) for paper in ("A4", "Letter")]
            counts += [len(re.findall(rb"/Type /Page\b", pdf)) for pdf in pdfs]
    return counts, fetched


def test_two_pages_on_a4_and_on_letter():
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("Chromium is not installed")
    student = Student("Fernández de la Torre y Santamaría, María de los Ángeles", "20240001234")
    files = homework_files("Systems for machine learning: homework 3", [student])
    documents = [content.decode() for name, content in files.items() if name.endswith(".html")]
    # Playwright allows one driver a thread, and other tests may hold the main thread's.
    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(printed, documents, chromium).result() == ([2, 2, 2, 2], [])
