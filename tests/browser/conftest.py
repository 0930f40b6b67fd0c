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
    is_used = spare_pages and not is_own
    page = spare_pages.pop() if is_used else _new_page(context)
    lab, failures = (
        Lab(page, lab_server, Path(tempfile.mkdtemp(prefix="t", dir=lab_server.root))),
        request.session.testsfailed,
    )
    if is_used:
        lab.take_over()
    yield lab
    if not is_own and request.session.testsfailed == failures and _is_reusable(lab):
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


def _is_reusable(lab):
    page = lab.page
    if page.is_closed() or not page.url.startswith(f"{lab.server.url}/lab") or page.viewport_size != VIEWPORT:
        return False
    return not page.locator(".jp-Dialog, .lm-Menu").count()
