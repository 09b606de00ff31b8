"""What a module's tests share: a podfit, and a browser."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.async_api import async_playwright

from tests.harness.installation import Installation
from tests.harness.pages import WIDE


@pytest.fixture(scope="module")
async def browser():
    installed = shutil.which("chromium") or shutil.which("google-chrome")
    async with async_playwright() as playwright:
        yield await playwright.chromium.launch(executable_path=installed, args=["--disable-background-networking"])


@pytest.fixture
async def open_page(browser, tmp_path, request):
    """A page may log no error and ask for nothing. PODFIT_TEST_SCREENSHOTS names a directory for pictures."""
    troubles, pages = [], []

    async def open_html(html, viewport=WIDE, address="", **options):
        (file := tmp_path / "page.html").write_text(html, encoding="utf-8")
        page = await browser.new_page(
            viewport=viewport, offline=True, permissions=["clipboard-read", "clipboard-write"], **options
        )
        page.on("pageerror", lambda error: troubles.append(error))
        page.on("console", lambda message: message.type == "error" and troubles.append(message.text))
        page.on("request", lambda asked: asked.url.partition("#")[0] != file.as_uri() and troubles.append(asked.url))
        page.set_default_timeout(60_000)
        await page.goto(file.as_uri() + address)
        pages.append(page)
        return page

    yield open_html
    for page in pages:
        if directory := os.environ.get("PODFIT_TEST_SCREENSHOTS"):
            await page.screenshot(path=Path(directory) / f"{request.node.name}.png", full_page=True)
            await page.pdf(path=Path(directory) / f"{request.node.name}.pdf")
        await page.close()
    assert troubles == []


@pytest.fixture(scope="module")
async def installation(sandbox):
    """It serves every namespace, so such a module starts no other podfit."""
    async with Installation.start(sandbox) as installation:
        yield installation


@pytest.fixture
async def installed(installation, ns):
    async with installation.serving(ns) as installed:
        yield installed


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and call.when == "call" and "installed" in item.funcargs:
        installation, ns = item.funcargs["installation"], item.funcargs["ns"]
        for podfit in (installation.run, installation.webhook.process):
            log = podfit.log
            own = log[log.rfind("\n", 0, max(log.find(ns.name), 0)) + 1 :]
            report.sections.append((f"podfit {podfit.args[0]}", "\n".join(own.splitlines()[-200:])))
    return report
