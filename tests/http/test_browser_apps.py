"""Other sites' pages that call the API, and the API's own docs, in a real browser."""

import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from tests.browser import chromium
from tests.http.support import service_here
from tests.service.support import b64, needs
from tests.support import picture

pytestmark = needs("chromium")

POST = """async ([url, key, image]) => {
    const headers = { "Content-Type": "application/json", Authorization: `Bearer ${key}` };
    const options = { method: "POST", headers, body: JSON.stringify({ image }) };
    return fetch(url, options).then((reply) => reply.status, () => "blocked");
}"""


@pytest.fixture
def sites(tmp_path):
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    servers = [ThreadingHTTPServer(("127.0.0.1", 0), handler) for _ in range(2)]
    for server in servers:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
    yield [f"http://127.0.0.1:{server.server_port}" for server in servers]
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.mark.parametrize(("key", "with_wrong_key"), [(None, 200), ("open sesame", 401)])
def test_only_a_listed_origin_may_call(sites, tmp_path, key, with_wrong_key):
    listed, other = sites
    with (
        service_here(tmp_path / "data", api_key=key, allowed_origins=f"{listed}/") as service,
        chromium() as browser,
    ):

        def post(site, key):
            (page := browser.new_page()).goto(site)
            return page.evaluate(POST, [f"{service.url}/predict", key, b64(picture("red"))])

        assert post(listed, key) == 200
        assert post(listed, "wrong") == with_wrong_key
        assert post(other, key) == "blocked"


def test_the_docs_need_no_other_host_and_their_example_works(service):
    with chromium() as browser:
        page, asked = browser.new_page(), []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(f"{service.url}/docs")
        block = page.locator(".opblock-post").filter(has=page.locator('[data-path="/embed"]'))
        block.locator(".opblock-summary").click()
        block.get_by_label("Request content type").select_option("application/json")
        block.get_by_role("button", name="Try it out").click()
        expect(block.locator("textarea")).to_have_value(re.compile('"images"'))
        block.get_by_role("button", name="Execute").click()
        expect(block.locator(".live-responses-table")).to_contain_text('"embeddings"')
        assert [url for url in asked if not url.startswith((service.url, "data:", "blob:"))] == []
