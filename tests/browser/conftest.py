"""One JupyterLab, one Chromium and mostly one page for each test process; a folder and a kernel for each test."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from support.lab import Lab, LabServer

# The shell draws no window around a page, which spares each test a second process.
BROWSERS = ["chromium-headless-shell", "chromium", "chromium-browser"]
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
VIEWPORT = {"width": 1280, "height": 900}
expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def lab_server(tmp_path_factory):
    server = LabServer(tmp_path_factory.mktemp("lab"), forks=True)
    yield server
    server.stop()


@pytest.fixture(scope="package")
def context():
    """Shared between tests, so that JupyterLab's scripts stay cached."""
    found = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, BROWSERS)), None)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=found, args=FLAGS)
        yield browser.new_context(viewport=VIEWPORT, permissions=["clipboard-read", "clipboard-write"])
        browser.close()


@pytest.fixture(scope="package")
def spare_pages(context):
    """Loading JupyterLab takes longer than most tests, so one that has passed hands its page on."""
    return []


@pytest.fixture
def lab(context, lab_server, server, spare_pages, request):
    """A page of JupyterLab whose kernels use the scripted `server` as their model."""
    server.write_config(lab_server.config)
    is_own = request.node.get_closest_marker("own_page")
    folder, failures = Path(tempfile.mkdtemp(prefix="t", dir=lab_server.root)), request.session.testsfailed
    if spare_pages and not is_own and _is_reusable(spare_pages[-1], lab_server):
        lab = Lab(page := spare_pages.pop(), lab_server, folder)
        lab.take_over()
    else:
        while spare_pages:
            spare_pages.pop().close()
        lab = Lab(page := _new_page(context), lab_server, folder)
    yield lab
    if not is_own and request.session.testsfailed == failures and _is_reusable(page, lab_server):
        lab.clear()
        spare_pages.append(page)
    else:
        page.close()
    lab_server.end_sessions()


def _new_page(context):
    page = context.new_page()
    page.set_default_timeout(60_000)
    page.on("dialog", lambda dialog: dialog.accept())
    return page


def _is_reusable(page, lab_server):
    if page.is_closed() or not page.url.startswith(f"{lab_server.url}/lab") or page.viewport_size != VIEWPORT:
        return False
    # In a page that was reloaded, a document can come back after all have been closed.
    is_reloaded = page.evaluate("performance.getEntriesByType('navigation')[0].type === 'reload'")
    return not is_reloaded and not page.locator(".jp-Dialog, .lm-Menu").count()
