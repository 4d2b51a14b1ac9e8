"""The console, in a real browser, on a service that has a key."""

import contextlib
import shutil
import uuid

import pytest

from dualnet import Client
from dualnet.stores import connect
from tests.browser import chromium
from tests.http.console.support import KEY
from tests.http.support import service_here
from tests.service.support import empty


@pytest.fixture(scope="package")
def service(tmp_path_factory):
    limits = {"max_request_bytes": 10 * 2**20}
    with service_here(tmp_path_factory.mktemp("console"), api_key=KEY, **limits) as running:
        yield running


@pytest.fixture(scope="package")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed.")
    with chromium() as launched:
        yield launched


@pytest.fixture
def client(service):
    """Each test starts with no samples, and none claimed."""
    with connect(service.settings.volatile_redis_url) as redis:
        redis.delete(redis.layout.claims)
    with Client(service.url, KEY) as connected:
        empty(connected)
        yield connected


@pytest.fixture
def visit(browser, service):
    """Opens a browser of its own. No page may raise an error or an alert, or call another host."""
    troubles, urls = [], []
    with contextlib.ExitStack() as contexts:

        def opened(key=KEY, base_url=service.url, **options):
            context = browser.new_context(base_url=base_url, **options)
            page = contexts.enter_context(context).new_page()
            page.on("pageerror", lambda error: troubles.append(error.message))
            page.on("dialog", lambda it: it.type == "beforeunload" or troubles.append(it.message))
            page.on("request", lambda request: urls.append(request.url.removeprefix("blob:")))
            if key:
                page.add_init_script(f"localStorage.setItem('dualnet key', {key!r})")
            return page

        yield opened
    assert troubles == []
    assert [url for url in urls if not url.startswith(service.url)] == []


@pytest.fixture
def project(service, visit):
    """Makes a project with some settings, and gives a client and a page for it."""
    with contextlib.ExitStack() as stack:

        def made(**settings):
            name = f"p-{uuid.uuid4().hex[:8]}"
            client = stack.enter_context(Client(service.url, KEY, project=name))
            client.projects.create(name, **{"slow_learning": False} | settings)
            stack.callback(client.projects.delete, name)
            return client, stack.enter_context(visit(base_url=f"{service.url}/projects/{name}/"))

        yield made


@pytest.fixture
def phone(visit):
    return visit(viewport={"width": 390, "height": 664}, has_touch=True, is_mobile=True)


@pytest.fixture
def stranger(visit):
    return visit(key=None)


@pytest.fixture
def page(visit):
    return visit()
