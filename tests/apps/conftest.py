import pytest

from tests.support.browser import CHROMIUM, chromium, watched_page


@pytest.fixture
def page(need):
    need(CHROMIUM, "chromium is not on PATH")
    with chromium() as browser, watched_page(browser) as watched:
        yield watched
