"""Who may see and change what, and the commands that serve the pages."""

import asyncio
import json
import re
import socket
import ssl
import subprocess
import threading

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from playwright.async_api import expect

from proctor.v1.agent_pb2 import Agent
from tests.support.command import eventually
from tests.support.provider import MINI, Say

ROLES = {"boss": "admin", "reader": "read", "red/writer": "submit", "blue/writer": "submit"}
SECRETS = {name: f"the-secret;of=%20{name}" for name in ROLES}
CASES = [{"id": "first", "input": "Hi", "expect": "Hello"}]
OWN = {"Sec-Fetch-Site": "same-origin"}
TOKEN = "the-operators-token"


async def start(services, question="Hi"):
    cases = [*CASES, {"id": "second", "input": question, "expect": "Hello"}]
    return await services.client.create_run(await services.suite(cases, [Agent(model=MINI)]))


@pytest.fixture(scope="module")
def go(model):
    """The model answers "Wait" only when this is set."""
    event = threading.Event()

    def reply(request):
        if request.prompt == "Wait":
            event.wait(120)
        return Say()

    model.otherwise = reply
    yield event
    event.set()


@pytest.fixture(scope="module")
async def guarded(with_pages, go):
    """The address of pages that need a sign-in, a run of the project red, and its services."""
    tokens = ",".join(f"{name}:{role}:{SECRETS[name]}" for name, role in ROLES.items())
    async with with_pages(tokens=tokens) as (url, connect):
        red = connect(SECRETS["red/writer"])
        run = await start(red, "Wait")
        async for event in red.client.watch(run.id):
            if event.HasField("trial_finished"):
                break
        yield url, run, red


@pytest.fixture(scope="module")
async def unguarded(with_pages, go):
    async with with_pages() as (url, connect):
        run, _ = await (services := connect()).finish(await start(services))
        yield url, run.id, services.client


@pytest.fixture
async def send():
    async def sent(method, url, **options):
        async with session.request(method, url, allow_redirects=False, **options) as response:
            await response.read()
            return response

    async with aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()) as session:
        yield sent


@pytest.fixture
def taken():
    """A port that cannot be listened on, so no test can open one to the network."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


async def sign_in(page, token):
    await page.get_by_label("Access token").fill(token)
    async with page.expect_navigation():
        await page.get_by_role("button", name="Sign in").click()
    return page


def bearer(name):
    return {"Authorization": f"Bearer {SECRETS[name]}"}


async def view(proctor, *arguments, http="127.0.0.1:0", **variables):
    viewer = proctor.start("view", *arguments, "--http", http, **variables)
    found = await asyncio.to_thread(viewer.wait_for, r"the pages are at ((\w+://[^/]+)\S*) ")
    viewer.link, viewer.origin = found.groups()
    return viewer


async def stop(process):
    process.terminate()
    await asyncio.to_thread(process.wait, 30)


async def test_a_link_asks_for_a_sign_in_and_then_opens(guarded, visit):
    url, run, _ = guarded
    visit.expected += ["status of 401"]
    page = await visit(url, path := f"/runs/{run.id}/trials/1?q=a+b%26c")
    await sign_in(page, "wrong-é")
    await expect(page.get_by_role("alert")).to_have_text("That token is wrong.")
    assert await page.context.cookies() == []

    await sign_in(page, SECRETS["red/writer"])
    await page.wait_for_url(path)
    (cookie,) = await page.context.cookies()
    assert cookie["name"].startswith("__Host-")
    assert (cookie["secure"], cookie["httpOnly"], cookie["sameSite"]) == (True, True, "Lax")
    await page.get_by_role("button", name="Fail", exact=True).first.click()
    await expect(page.get_by_text("You marked it as wrong")).to_be_visible()
    (review,) = [each async for each in guarded[2].client.reviews(run.id)]
    assert (review.author, review.submitter) == ("red/writer", "red/writer")

    live = await page.context.new_page()
    await live.goto(f"/runs/{run.id}")
    await page.get_by_role("button", name="Sign out").click()
    await page.wait_for_url("/sign-in")
    assert await page.context.cookies() == []
    await expect(live.get_by_role("heading", name="Sign in")).to_be_visible()


async def test_nothing_is_shown_or_changed_without_a_token(guarded, send):
    url, run, _ = guarded
    base = f"/runs/{run.id}"
    for method, path in [
        *(("GET", path) for path in ("/", "/trend", "/leaderboard", base, f"{base}/report.json")),
        ("GET", f"{base}/trials/1"),
        ("GET", f"/artifacts/{run.spec.benchmark.digest}/a"),
        ("POST", f"{base}/cancel"),
        ("POST", f"{base}/trials/1"),
    ]:
        response = await send(method, url + path, headers=OWN)
        # A form is not redirected, because its visitor must learn that nothing was saved.
        expected = (303, "/sign-in?") if method == "GET" else (401, "")
        assert (response.status, response.headers.get("Location", "")[:9]) == expected, path
    assert (await send("GET", f"{url}/healthz")).status == 200


async def test_a_reader_can_neither_review_nor_cancel(guarded, visit, send):
    url, run, red = guarded
    page = await sign_in(await visit(url, base := f"/runs/{run.id}"), SECRETS["reader"])
    await expect(page.get_by_text("1 of 2 trials")).to_be_visible()
    await expect(page.get_by_role("button", name="Cancel run")).to_have_count(0)
    await page.goto(f"{base}/trials/1")
    await expect(page.get_by_text("Your token can only read.")).to_be_visible()
    await expect(page.get_by_role("button", name="Pass")).to_have_count(0)
    for path in "cancel", "trials/1":
        options = {"headers": OWN | bearer("reader"), "data": {"verdict": "PASSED"}}
        response = await send("POST", f"{url}{base}/{path}", **options)
        assert response.status == 403
        assert "needs the role" in await response.text()
    assert not (await red.client.get_run(run.id)).HasField("end_time")


async def test_a_projects_token_sees_only_that_project(guarded, visit, send):
    url, run, _ = guarded
    page = await sign_in(await visit(url), SECRETS["blue/writer"])
    await expect(page.get_by_role("heading", name="There are no runs yet")).to_be_visible()
    assert "greeter" not in await page.content()
    base = f"/runs/{run.id}"
    paths = base, f"{base}/trials/1", f"{base}/agreement", f"{base}/report.csv"
    for path in *paths, f"/artifacts/{run.spec.benchmark.digest}/a":
        statuses = {n: (await send("GET", url + path, headers=bearer(n))).status for n in ROLES}
        assert statuses == dict.fromkeys(ROLES, 200) | {"blue/writer": 404}, path
    cancel = await send("POST", f"{url}{base}/cancel", headers=OWN | bearer("blue/writer"))
    assert cancel.status == 404


async def test_a_sign_in_never_leads_to_another_site(guarded, send, taken):
    other, found = f"127.0.0.1:{taken}", {}
    starts = "http://", "//", "/\\", "/\t/", " //", "\\/", "javascript:", "/\r\nLocation: //"
    for place in "/runs?agent=a", *(start + other for start in starts):
        options = {"params": {"next": place}, "data": {"token": SECRETS["boss"]}, "headers": OWN}
        found[place] = (await send("POST", f"{guarded[0]}/sign-in", **options)).headers["Location"]
    assert found == dict.fromkeys(found, "/") | {"/runs?agent=a": "/runs?agent=a"}


async def test_a_form_on_another_local_port_cannot_post_here(unguarded, visit):
    url, run, client = unguarded
    form = f"<form method=post action={url}/runs/{run}/trials/2><button name=verdict value=FAILED>"

    async def handle(request):
        return web.Response(text=form, content_type="text/html")

    visit.expected += [url, "status of 403", "status of 404"]
    async with RawTestServer(handle) as server:
        page = await visit(str(server.make_url("")))
        await page.get_by_role("button").click()
        await expect(page.get_by_text("did not come from one of these pages")).to_be_visible()
    assert [each async for each in client.reviews(run) if each.trial == 2] == []


async def test_a_post_must_show_that_it_is_from_these_pages(unguarded, send, taken):
    url, run, _ = unguarded
    for headers, status in [
        ({}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": f"http://127.0.0.1:{taken}"}, 403),
        ({"Origin": url, "Sec-Fetch-Site": "cross-site"}, 403),
        ({"Origin": url}, 303),
    ]:
        options = {"headers": headers, "data": {"verdict": "PASSED"}}
        assert (await send("POST", f"{url}/runs/{run}/trials/1", **options)).status == status


async def test_a_broken_form_is_refused(unguarded, send):
    url, run, _ = unguarded
    plain = "application/x-www-form-urlencoded"
    for content_type, data in [
        (plain, b"verdict=MAYBE"),
        (plain, b"verdict=PASSED&criterion=absent"),
        (plain, b"verdict=PASSED&note=" + b"x" * 4001),
        (plain, b"verdict=\xff"),
        (f"{plain}; charset=absent", b"verdict=PASSED"),
        ("multipart/form-data", b"verdict=PASSED"),
    ]:
        options = {"headers": OWN | {"Content-Type": content_type}, "data": data}
        response = await send("POST", f"{url}/runs/{run}/trials/1", **options)
        assert response.status in (400, 415), (content_type, data)


async def test_only_the_pages_own_names_are_answered(with_pages, send):
    own = "localhost:1", "127.0.0.1", "[::1]:80", "Proctor.Example.com"
    foreign = "example.com", "localhost.example.com", "127.0.0.1.example.com", "a@localhost", "[::1"
    async with with_pages(http_hosts=("proctor.example.com",)) as (url, _):
        found = {name: await send("GET", url, headers={"Host": name}) for name in own + foreign}
    statuses = {name: response.status for name, response in found.items()}
    assert statuses == dict.fromkeys(own, 200) | dict.fromkeys(foreign, 403)
    for response in found.values():
        policy = response.headers["Content-Security-Policy"]
        assert re.match("default-src 'none'.*frame-ancestors 'none'", policy)
        assert "unsafe" not in policy


@pytest.mark.parametrize("command", [["view"], ["serve", "--listen", "127.0.0.1:0"]])
def test_a_network_needs_tokens_and_a_port_must_be_free(proctor, command, taken):
    everywhere = *command, "--http", f"0.0.0.0:{taken}"
    # Had it tried to listen first, it would have found the port in use.
    assert "could read and cancel runs" in proctor(*everywhere, status=2).stderr
    assert "is in use" in proctor(*everywhere, status=2, PROCTOR_TOKEN=TOKEN).stderr
    assert "is in use" in proctor(*everywhere, "--allow-unauthenticated", status=2).stderr
    assert "--http takes HOST:PORT" in proctor(*command, "--http", "8780", status=2).stderr


async def test_the_printed_link_signs_in_one_browser(proctor, visit):
    viewer = await view(proctor, PROCTOR_TOKEN=TOKEN)
    assert TOKEN not in viewer.link
    page = await visit(viewer.origin, viewer.link)
    await expect(page.get_by_role("button", name="Sign out")).to_be_visible()
    await page.goto(viewer.link)
    await page.wait_for_url("/")
    second = await visit(viewer.origin, viewer.link)
    await expect(second.get_by_role("heading", name="Sign in")).to_be_visible()


async def test_a_terminals_run_is_watched_across_a_restart_and_cancelled(proctor, visit, model, go):
    cases = [*CASES, {"input": "Wait", "expect": "Hello"}]
    (proctor.folder / "cases.json").write_text(json.dumps(cases))
    asked = len(model.requests)
    running = proctor.start("run", "cases.json", "--agent", "openai:gpt-5.4-mini")
    await asyncio.to_thread(eventually, lambda: len(model.requests) == asked + 2)
    viewer = await view(proctor, "latest")
    page, loads = await visit(viewer.origin, viewer.link), []
    page.on("load", loads.append)
    await expect(page.get_by_text("1 of 2 trials")).to_be_visible()

    visit.expected += ["net::ERR_", "status of 503"]
    await stop(viewer)
    assert viewer.returncode == 0, viewer.log.read_text()
    offline = page.get_by_text("The server cannot be reached.")
    await expect(offline).to_be_visible()
    await view(proctor, http=viewer.origin.removeprefix("http://"))
    await expect(offline).to_be_hidden()
    assert not loads

    second = await visit(viewer.origin, page.url)
    second.once("dialog", lambda dialog: dialog.accept())
    await second.get_by_role("button", name="Cancel run").hover()
    await second.mouse.down()
    for _ in range(2):  # the page changes in the middle of the click
        await second.wait_for_event("requestfinished")
    await second.mouse.up()
    await expect(page.locator("#heading")).to_contain_text("cancelled")
    await asyncio.to_thread(running.wait, 30)
    assert not loads


async def test_pages_wait_for_a_server_that_is_away(proctor, visit):
    address = f"unix:{proctor.folder}/s"
    viewer = await view(proctor, "--server", address)
    visit.expected += ["status of 503"]
    page = await visit(viewer.origin)
    await expect(page.get_by_role("heading", name="The server cannot be reached")).to_be_visible()
    await asyncio.to_thread(proctor.serve, listen=address)
    await expect(page.get_by_role("heading", name="There are no runs yet")).to_be_visible()
    await page.close()


async def test_a_server_serves_its_pages_with_its_tls_and_tokens(proctor, visit, send):
    recipe = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=proctor "
        "-addext subjectAltName=IP:127.0.0.1 -keyout tls.key -out tls.crt"
    )
    options = {"cwd": proctor.folder, "check": True, "capture_output": True}
    await asyncio.to_thread(subprocess.run, recipe.split(), **options)
    own = {"PROCTOR_TLS_CERT": "tls.crt", "PROCTOR_TLS_KEY": "tls.key", "PROCTOR_TOKEN": TOKEN}
    server = await asyncio.to_thread(proctor.serve, "--http", "127.0.0.1:0", **own)
    url = server.wait_for(r'"url": "(https://.*?)"')[1]
    trust = ssl.create_default_context(cafile=proctor.folder / "tls.crt")
    assert (await send("GET", f"{url}/healthz", ssl=trust)).status == 200
    page = await sign_in(await visit(url, ignore_https_errors=True), TOKEN)
    await expect(page.get_by_role("heading", name="There are no runs yet")).to_be_visible()
    await page.close()
