"""Real Chromium, driven by Playwright."""

import contextlib

from playwright.sync_api import sync_playwright

from tests.support.programs import program

_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextlib.contextmanager
def browser_page(**options):
    """Yield a page; `options` are those of Playwright's `new_context`. A script error or a breach of the CSP fails."""
    chromium = program("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=_QUIET)
        try:
            page = browser.new_context(**options).new_page()
            page.set_default_timeout(20_000)
            messages, errors = [], []
            page.on("console", lambda message: messages.append(message.text))
            page.on("pageerror", lambda error: errors.append(error))
            yield page
            assert errors + [each for each in messages if "Content Security Policy" in each] == []
        finally:
            browser.close()
