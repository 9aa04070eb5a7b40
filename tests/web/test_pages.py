"""What the pages do alike for every kind: filters, paging, themes, errors and hostile text."""

import json
import re

import pytest
from playwright.async_api import expect

from proctor.v1.agent_pb2 import Agent
from proctor.v1.review_pb2 import Review
from proctor.v1.trial_pb2 import OUTCOME_FAILED
from tests.support.provider import MINI, Say

HOSTILE = "\"'></textarea></pre><img src=x onerror=document.title=1><b id=planted>{{7*7}}&amp;"
CASES = [
    {"id": f"case-{n:02}", "input": f"Say word{n:02}", "expect": "yes", "tags": [f"third-{n % 3}"]}
    for n in range(60)
]
PHONE = {"width": 375, "height": 700}


def reply(request):
    """Everyone fails case 59, and an agent that is told to be lazy fails those from 50."""
    if not (found := re.fullmatch(r"Say word(\d+)", request.prompt)):
        return Say(request.prompt)
    return Say("no" if int(found[1]) >= (50 if "Be lazy" in str(request.body) else 59) else "yes")


def agent(name, prompt=""):
    return Agent(name=name, model=MINI, system_prompt=prompt)


async def finished(services, name, cases, agents, **more):
    spec = await services.suite(cases, agents, **more)
    spec.benchmark.name = name
    run, _ = await services.run(spec)
    return run.id


@pytest.fixture(scope="module")
async def hosted(with_pages, model):
    model.otherwise = reply
    async with with_pages() as (url, connect):
        yield url, connect()


@pytest.fixture(scope="module")
def url(hosted):
    return hosted[0]


@pytest.fixture(scope="module")
async def words(hosted):
    """Two runs. The agent `bot` gets lazy in the second, where `twin` joins it."""
    versions = {"1111111": [agent("bot")], "2222222": [agent("bot", "Be lazy."), agent("twin")]}
    return [
        await finished(hosted[1], "words", CASES, agents, labels={"commit": commit})
        for commit, agents in versions.items()
    ]


@pytest.fixture(scope="module")
async def hostile(hosted):
    case = {"id": HOSTILE, "input": HOSTILE + "x" * 300, "expect": "absent", "tags": [HOSTILE]}
    labels, services = {"commit": HOSTILE, "branch": HOSTILE, "team": HOSTILE}, hosted[1]
    runs = [
        await finished(services, "hostile", [case], [agent(HOSTILE)], labels=labels)
        for _ in range(2)
    ]
    reviews = [Review(trial=1, verdict=1, note=HOSTILE, author=HOSTILE)]
    await services.client.put_reviews(runs[1], reviews)
    return runs


def cases(page):
    return page.get_by_role("rowheader").get_by_role("link", name="case-")


def named(*numbers):
    return [f"case-{n:02}" for n in numbers]


async def test_runs_are_filtered_and_paged(hosted, visit, words, monkeypatch):
    monkeypatch.setattr("proctor.web.queries.PAGE_SIZE", 3)
    url, services = hosted
    case = [{"input": "Hi", "expect": "Hi"}]
    made = [
        await finished(services, "many", case, [agent("small")], labels={"batch": str(n // 3)})
        for n in range(4)
    ]
    page = await visit(url)
    rows = page.get_by_role("row").filter(has=page.get_by_role("checkbox"))
    await page.get_by_label("Benchmark").select_option("many")
    await page.wait_for_url("/?benchmark=many")
    await expect(rows).to_contain_text(made[:0:-1])
    await expect(rows).to_have_count(3)
    await page.get_by_role("link", name="Older").click()
    await expect(rows).to_contain_text(made[:1])
    await expect(rows).to_have_count(1)

    await page.wait_for_load_state()
    await page.get_by_label("Label", exact=True).fill("batch=1")
    await page.keyboard.press("Enter")
    await page.wait_for_url("/?benchmark=many&label=batch%3D1")  # from the first page again
    await expect(rows).to_have_count(1)
    await expect(rows).to_contain_text(made[3])
    for query, wanted in {
        "agent=twin": words[1:],
        "label=commit%3D111": words[:1],
        "benchmark=words&state=completed&since=1h": words[::-1],
        "state=cancelled": [],
        "until=1h": [],
    }.items():
        await page.goto(f"/?{query}")
        assert await rows.get_by_role("checkbox").evaluate_all("a => a.map(e => e.value)") == wanted
    await expect(page.get_by_text("No run fits these filters.")).to_be_visible()
    await page.goto("/?agent=twin")
    await expect(rows).to_contain_text(re.compile(r"bot\s*83(\.3)?%.*twin\s*98(\.3)?%", re.S))


async def test_the_grids_filters_are_in_its_address(url, visit, words):
    base = f"/runs/{words[1]}"
    page = await visit(url, base)
    await expect(page.get_by_role("columnheader", name="bot 50 passed, 10 failed")).to_be_visible()
    first = await cases(page).all_inner_texts()
    assert sorted(first[:10]) == named(*range(50, 60))  # the failures come first
    await page.get_by_role("link", name="Next").click()
    await expect(page.get_by_text("51 to 60 of 60 cases")).to_be_visible()
    assert sorted(first + await cases(page).all_inner_texts()) == named(*range(60))

    async def shows(query, *numbers):
        await page.wait_for_url(f"{base}?{query}")
        assert sorted(await cases(page).all_inner_texts()) == named(*numbers)

    await page.wait_for_load_state()
    await page.get_by_label("Failed", exact=True).check()
    await shows("failed=1", *range(50, 60))
    await page.get_by_label("Differs").check()
    await shows("failed=1&differs=1", *range(50, 59))
    await page.get_by_label("Tag", exact=True).select_option("third-0")
    await shows("failed=1&differs=1&tag=third-0", 51, 54, 57)
    await page.keyboard.press("/")
    await page.keyboard.type("WORD54\n")
    await shows("q=WORD54&failed=1&differs=1&tag=third-0", 54)
    await page.reload()
    await shows("q=WORD54&failed=1&differs=1&tag=third-0", 54)
    await expect(page.get_by_role("searchbox")).to_have_value("WORD54")
    await page.go_back()
    await shows("failed=1&differs=1&tag=third-0", 51, 54, 57)
    await expect(page.get_by_role("searchbox")).to_be_empty()
    await page.go_back()
    await shows("failed=1&differs=1", *range(50, 59))
    await expect(page.get_by_label("Tag", exact=True)).to_have_value("")
    await expect(page.get_by_label("Differs")).to_be_checked()


async def test_a_review_keeps_to_its_filters_and_can_be_undone(url, visit, words):
    grid = f"/runs/{words[1]}?agent=bot&tag=third-0&failed=1&unreviewed=1"
    page = await visit(url, grid)

    async def press(key, heading):
        async with page.expect_navigation():
            await page.keyboard.press(key)
        await expect(page.get_by_role("heading", level=1)).to_have_text(heading)

    async with page.expect_navigation():
        await page.get_by_role("link", name="Review these").click()
    await press("f", "case-54")
    await press("j", "case-57")
    await page.keyboard.press("s")
    await press("p", "case-57")  # a criterion's verdict does not finish the trial
    await expect(page.get_by_text("You marked it as wrong")).to_be_visible()
    await press("u", "case-57")
    await expect(page.get_by_text("You marked it as wrong")).to_have_count(0)
    await press("g", "words")
    assert sorted(await cases(page).all_inner_texts()) == named(54, 57)


async def test_a_note_that_is_not_saved_is_not_lost_without_a_question(url, visit, words):
    page, asked = await visit(url, f"/runs/{words[0]}/trials/1"), []
    page.on("dialog", lambda dialog: asked.append(dialog.type) or dialog.dismiss())
    await page.keyboard.type("nhalf a thought")
    await page.keyboard.press("Escape")
    async with page.expect_event("dialog"):
        await page.keyboard.press("j")
    assert asked == ["beforeunload"]
    await expect(page.get_by_label("Note").first).to_have_value("half a thought")


async def test_the_chart_flags_a_significant_fall_and_leads_to_its_cases(url, visit, words):
    page = await visit(url, "/trend?benchmark=words&agent=bot")
    await expect(page.locator("#history")).to_contain_text("9 cases began to fail")
    flag = page.get_by_role("figure").locator("a", has=page.locator("text"))
    await expect(flag.locator("text")).to_have_text("2222222")
    await flag.locator("circle").click()
    await page.wait_for_url(f"/runs/{words[1]}/compare?with={words[0]}")
    await page.get_by_label("Differs").check()
    await expect(cases(page)).to_have_text(named(*range(50, 59)))


async def test_a_short_name_leads_to_the_whole_id_and_the_report_is_saved(url, visit, words):
    page = await visit(url, f"/runs/{words[1][:-1]}/trials/3?failed=1")
    await page.wait_for_url(f"/runs/{words[1]}/trials/3?failed=1")
    await page.goto(f"/runs/{words[1]}")
    async with page.expect_download() as saving:
        await page.get_by_role("link", name="JSON").click()
    saved = await (await saving.value).path()
    assert len(json.loads(saved.read_text())["trials"]) == 120


@pytest.mark.parametrize("system", ["light", "dark"])
async def test_the_theme_follows_the_system_until_it_is_chosen(url, visit, system):
    page = await visit(url, color_scheme=system)

    async def is_dark():
        colour = await page.evaluate("getComputedStyle(document.body).color")
        return int(re.search(r"\d+", colour)[0]) > 128

    assert await is_dark() == (system == "dark")
    await page.get_by_role("button", name="Light or dark").click()
    assert await is_dark() != (system == "dark")
    await page.reload()
    assert await is_dark() != (system == "dark")


async def test_hostile_text_stays_text_and_fits_a_phone(url, visit, hostile):
    before, run = hostile
    page, wide = await visit(url, viewport=PHONE), {}
    for path, times in {
        "/?benchmark=hostile&": 8,
        f"/runs/{run}?": 8,
        f"/runs/{run}/trials/1?": 7,
        f"/runs/{run}/trials/1/next?": 3,
        f"/runs/{run}/trials/1/beside/{before}/1?": 7,
        f"/runs/{run}/agreement?": 4,
        f"/runs/{run}/compare?": 4,
        f"/runs/{run}/compare?with={before}&": 8,
        "/trend?benchmark=hostile&": 3,
        "/leaderboard?benchmark=hostile&": 1,
        "/sign-in?": 0,
    }.items():
        await page.goto(f"{path}wait=1")
        assert await page.locator("#planted, img[src=x]").count() == 0, path
        assert (await page.text_content("main")).count(HOSTILE) >= times, path
        if (width := await page.evaluate("document.documentElement.scrollWidth")) > 375:
            wide[path] = width
    assert not wide


async def test_hostile_text_works_as_a_filter_and_as_a_note(hosted, visit, hostile):
    url, services = hosted
    page = await visit(url, f"/runs/{hostile[0]}")
    async with page.expect_navigation():
        await page.get_by_role("rowheader").get_by_role("link").last.click()
    await expect(page.get_by_label("Tag", exact=True)).to_have_value(HOSTILE)
    async with page.expect_navigation():
        await page.get_by_role("searchbox").fill(HOSTILE)
        await page.keyboard.press("Enter")
    await expect(page.get_by_role("searchbox")).to_have_value(HOSTILE)
    await page.get_by_role("rowheader").get_by_role("link").first.click()
    async with page.expect_navigation():
        await page.get_by_label("Reviewing as").fill(f"é; {HOSTILE}")
        await page.keyboard.press("Enter")
    await page.wait_for_url(re.compile(r"/trials/1\?.*tag="))
    await page.get_by_label("Note").first.fill(f"{HOSTILE}\nand more")
    async with page.expect_navigation():
        await page.get_by_role("button", name="Fail", exact=True).first.click()
    await expect(page.get_by_label("Note").first).to_have_value(f"{HOSTILE}\nand more")
    (review,) = [each async for each in services.client.reviews(hostile[0])]
    assert (review.author, review.verdict) == (f"é; {HOSTILE}", OUTCOME_FAILED)
    assert review.note == f"{HOSTILE}\nand more"


async def test_an_agents_file_is_saved_and_never_runs(hosted, visit):
    url, services = hosted
    page = await visit(url)
    visit.expected += ["Refused to execute script"]
    for name, text in {
        "page.html": "<!doctype html><script>localStorage.ran = 1</script>",
        "image.svg": '<svg xmlns="http://www.w3.org/2000/svg" onload="localStorage.ran = 1"/>',
        "code.js": "localStorage.ran = 1",
    }.items():
        path = f"/artifacts/{await services.client.artifacts.put(text.encode())}/{name}"
        async with page.expect_download() as saving:
            await page.evaluate("path => { location = path }", path)
        assert (await (await saving.value).path()).read_text() == text
        # The policy allows scripts from this origin, so the type alone must keep it from running.
        with pytest.raises(Exception, match="Failed to load script"):
            await page.add_script_tag(url=path)
    assert await page.evaluate("localStorage.ran") is None


async def test_with_no_runs_the_pages_say_what_to_do_and_the_first_appears(with_pages, visit):
    async with with_pages() as (url, connect):
        page = await visit(url, "/trend")
        for tab in "Leaderboard", "Runs":
            await expect(page.get_by_role("heading", name="There are no runs yet")).to_be_visible()
            async with page.expect_navigation():
                await page.get_by_role("link", name=tab).click()
        await expect(page.locator("#runs")).to_contain_text("proctor run")
        run = await finished(connect(), "first", CASES[:1], [agent("bot")])
        await expect(page.get_by_role("row").filter(has_text=run)).to_contain_text("100%")
        await page.goto(f"/runs/{run}/compare")
        await expect(page.get_by_text("This is the only run of first.")).to_be_visible()


async def test_a_wrong_address_says_what_is_wrong(url, visit, words):
    visit.expected += ["status of 400", "status of 404"]
    page, base, found = await visit(url, viewport=PHONE), f"/runs/{words[1]}", {}
    wanted = {
        "/nowhere": (404, "There is no page at this address."),
        "/runs/zzz": (404, "zzz"),
        "/runs/%00%ff": (404, "no run"),
        f"{base}/trials/0": (404, "numbered from 1"),
        f"{base}/trials/121": (404, "has trials 1 to 120"),
        f"{base}/trials/121/beside/{words[0]}/1": (404, "has trials 1 to 120"),
        f"{base}/cancel": (404, "There is no page at this address."),
        f"{base}?from=-1": (400, "takes a whole number"),
        f"{base}?from=9999999": (200, "No case fits"),
        f"{base}?q=%25%00%ff&tag=%00&agent=nobody": (200, "No case fits"),
        f"{base}/review?tag=absent": (200, "There is nothing to review"),
        f"{base}/compare?with=zzz": (404, "zzz"),
        f"{base}/compare?with={words[0]}&pair=99": (200, "60 cases"),
        f"/compare?run={words[0]}": (400, "Tick exactly two runs"),
        "/?since=soon": (400, "'soon' is not a time"),
        "/?label=%ff": (400, "KEY=VALUE"),
        "/?before=%ff": (400, "page"),
        "/trend?benchmark=absent": (200, "There is no completed run of 'absent'"),
        "/trend?benchmark=words&last=999": (200, "1 to 200 runs"),
        "/leaderboard?benchmark=absent": (200, "absent"),
        f"/artifacts/{'0' * 64}/a": (404, "artifact"),
        "/static/..%2Fsite.py": (404, "There is no page at this address."),
    }
    for path, (_, words_shown) in wanted.items():
        response = await page.goto(f"{path}{'&' if '?' in path else '?'}wait=1")
        shown = await page.inner_text("body")
        found[path] = response.status, words_shown if words_shown in shown else shown
        assert await page.evaluate("document.documentElement.scrollWidth") <= 375, path
    assert found == wanted
