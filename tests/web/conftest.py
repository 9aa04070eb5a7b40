import contextlib

import pytest
from playwright.async_api import async_playwright, expect

from proctor import host
from proctor.client import AsyncClient
from proctor.rpc.channels import open_channel
from proctor.settings import SERVICES, Settings
from proctor.web import serve_pages
from tests.support.provider import scripted_provider
from tests.support.services import Services

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
async def browser():
    async with async_playwright() as playwright:
        yield await playwright.chromium.launch(executable_path=await host.find_chromium(Settings()))


class Visitors:
    """Each call opens a page in a browser context of its own, as another person would."""

    def __init__(self, browser):
        self.browser, self.contexts, self.problems = browser, [], []
        self.expected = []  # parts of the console's messages that the test causes on purpose

    async def __call__(self, origin, path="/", **options):
        context = await self.browser.new_context(base_url=origin, **options)
        self.contexts.append(context)
        note = self.problems.append
        # Chromium reports a breach of the content security policy on the console.
        context.on("console", lambda message: note(message.text))
        context.on("weberror", lambda error: note(str(error.error)))
        context.on("request", lambda sent: sent.url.startswith(f"{origin}/") or note(sent.url))
        page = await context.new_page()
        await page.goto(path)
        return page


@pytest.fixture
async def visit(browser):
    yield (visitors := Visitors(browser))
    for context in visitors.contexts:
        await context.close()
    expected = visitors.expected
    assert [each for each in visitors.problems if not any(part in each for part in expected)] == []


@pytest.fixture(scope="module")
def model():
    """Like `provider`, for runs that tests share."""
    with scripted_provider() as server, pytest.MonkeyPatch.context() as patch:
        for name, value in server.variables.items():
            patch.setenv(name, value)
        yield server


@pytest.fixture(scope="module")
def with_pages(tmp_path_factory, model):
    """Hosts the services and their pages. Yields the pages' address and a way to connect."""

    @contextlib.asynccontextmanager
    async def hosted(**settings):
        settings = Settings(home=tmp_path_factory.mktemp("home"), **settings)
        async with contextlib.AsyncExitStack() as stack:
            enter = stack.enter_async_context
            address = await enter(host.embedded(settings, SERVICES, with_tokens=True))
            site = await enter(serve_pages(settings, address, ("127.0.0.1", 0)))

            def connect(token=""):
                channel = open_channel(address, token)
                stack.push_async_callback(channel.close)
                return Services(AsyncClient(channel), channel)

            yield str(site.url), connect

    return hosted
