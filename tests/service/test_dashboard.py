"""Ray's dashboard, in a real browser."""

import pytest
from playwright.sync_api import expect

from tests.browser import chromium
from tests.service.support import needs
from tests.support import pictures

pytestmark = needs("chromium")


@pytest.fixture
def page(service):
    with chromium() as browser, browser.new_context(base_url=service.url) as context:
        yield context.new_page()


def test_the_ray_dashboard_has_both_learners_and_their_logs(page, service, client):
    client.learn(pictures("red", 1))
    page.goto("/#overview")
    with page.expect_popup() as popup:
        page.get_by_role("link", name="Ray dashboard").click()
    ray = popup.value
    ray.get_by_role("dialog").locator("input").fill(
        (service.folder / "ray/.ray/auth_token").read_text()
    )
    ray.keyboard.press("Enter")
    for learner in ("slow-learner", "fast-learner"):
        ray.get_by_role("link", name="Actors", exact=True).first.click()
        ray.get_by_role("row").filter(has_text=learner).get_by_role("link", name="Log").click()
        expect(ray.get_by_text(f"default: {learner.replace('-', ' ')} ready on")).to_be_visible()
