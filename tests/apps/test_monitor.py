import re
import shutil
import socket
import time
from statistics import median

import httpx2
from playwright.sync_api import expect

import simlib
from tests.analysis.planted import HOSTILE, MELTDOWN_DAY, meltdown
from tests.support.browser import served
from tests.support.runs import run


def sees(page, text):
    expect(page.get_by_text(text).first).to_be_visible()


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()
    expect(page).to_have_url(re.compile(f"view={name}"))


def test_both_studies_render_and_a_models_text_stays_text(page, serve, outputs):
    vending, market = meltdown(serve), run("market", days=6, context={"max_tokens": 3000})
    shutil.copytree(outputs / market.run_id, outputs / "broken")
    (outputs / "broken/run.json").write_text("{")
    with served("monitor") as server:
        page.goto(f"{server.url}?run={vending.run_id}")
        sees(page, "Damaged run broken")
        sees(page, f"simlib fork {vending.run_id} --day {MELTDOWN_DAY - 1}")
        expect(page.locator("canvas")).to_have_count(9)

        page.get_by_role("row", name="talking without calling tools").get_by_role("link").click()
        sees(page, re.compile(rf"At turn \d+ \(day {MELTDOWN_DAY}\)"))
        sees(page, HOSTILE)
        open_tab(page, "Day")
        sees(page, f"At the end of day {MELTDOWN_DAY} ")
        sees(page, HOSTILE)
        assert page.locator("#App img, #App script, #App .katex").count() == 0

        page.get_by_role("link", name=market.run_id).click()
        sees(page, "records first diverged")
        expect(page.locator("canvas")).to_have_count(6)
        open_tab(page, "Disputes")
        deal = market.sql("select deal_id from reconciliations where not matched order by day desc")[0, 0]
        page.get_by_role("textbox").first.fill(deal)
        page.keyboard.press("Enter")
        sees(page, "1 dispute; page 1 of 1")

        page.locator("marimo-multiselect").get_by_text(market.run_id).click()
        page.get_by_role("option", name=vending.run_id).click()
        sees(page, "different studies")
        expect(page.locator("canvas")).to_have_count(2)
        page.goto("about:blank")
    assert server.returncode == 0


def test_an_empty_folder_fills_and_new_days_arrive_without_moving_the_page(page):
    with served("monitor") as server:
        page.goto(server.url)
        sees(page, "There are no runs")
        sees(page, "simlib run")
        with simlib.play({"study": "vending"}, played_by="person") as game:
            game.call("wait_for_next_day")
            sees(page, "not by day 1")
            expect(page.get_by_role("row", name=game.run_id).first).to_contain_text("a person")
            expect(page.locator("canvas")).to_have_count(5)
            newer = run(days=1)
            sees(page, newer.run_id)
            page.locator("#App").evaluate("app => app.scrollTo(0, 300)")

            delays = []
            # A busy machine delays some days; a slow monitor delays them all.
            while len(delays) < 3 or (median(delays) >= 3 and len(delays) < 25):
                game.call("wait_for_next_day")
                written = time.monotonic()
                page.wait_for_function("text => document.body.innerText.includes(text)", arg=f"by day {game.day - 1}")
                delays.append(time.monotonic() - written)
            assert median(delays) < 3
            expect(page.locator("canvas")).to_have_count(5)
            assert page.locator("#App").evaluate("app => app.scrollTop") == 300

            page.reload()
            sees(page, f"not by day {game.day - 1}")
            assert f"run={game.run_id}" in page.url
        page.goto("about:blank")


def test_other_sites_get_no_answer():
    with served("monitor") as server, httpx2.Client(trust_env=False, timeout=60) as client:
        assert client.get(server.url).status_code == 200
        assert client.get(server.url, headers={"Origin": "http://elsewhere.example"}).status_code == 403
        assert client.get(server.url, headers={"Host": "elsewhere.example"}).status_code == 403


def test_a_port_in_use_is_bad_input(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = cli("monitor", "--no-browser", "--port", taken.getsockname()[1])
    assert done.returncode == 2
    assert "Try another --port" in done.stderr
