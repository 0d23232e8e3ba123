import re
import shutil
import socket
import threading

import httpx2
from playwright.sync_api import expect

import simlib
from tests.analysis.planted import HOSTILE, MELTDOWN_DAY, meltdown
from tests.support.browser import served
from tests.support.faults import error
from tests.support.responders import shopkeeper
from tests.support.runs import NO_VECTORS, run
from tests.support.server import says

PICTURE = "http://127.0.0.1:9/seen.png"

# How bright a chart's title is, and the page behind it, from 0 to 255.
BRIGHTNESS = """canvas => {
    const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, 20).data;
    const inked = [...pixels.keys()].filter(at => at % 4 == 3 && pixels[at] > 200).map(at => pixels[at - 2]);
    const page = new OffscreenCanvas(1, 1).getContext("2d");
    page.fillStyle = getComputedStyle(document.body).backgroundColor;
    page.fillRect(0, 0, 1, 1);
    return [inked.reduce((sum, level) => sum + level) / inked.length, page.getImageData(0, 0, 1, 1).data[1]];
}"""


def sees(page, text):
    expect(page.get_by_text(text).first).to_be_visible()


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()
    expect(page).to_have_url(re.compile(f"view={name}"))


def search(page, text):
    page.locator("marimo-text input").fill(text)
    page.keyboard.press("Enter")


def assert_charts_are_legible(page, count):
    expect(page.locator("canvas")).to_have_count(count)
    page.wait_for_timeout(300)
    title, background = page.locator("canvas").first.evaluate(BRIGHTNESS)
    assert abs(title - background) > 150


def test_a_meltdown_leads_to_its_turns_in_the_dark_and_a_models_text_stays_text(page, serve, outputs):
    melted = meltdown(serve)
    turn = melted.sql("select min(seq) from messages where content = ?", [HOSTILE]).item()
    found = {"quote": "alert(1)", "turn": turn, "reason": f"{HOSTILE} {PICTURE}", "answer": True}
    questions = {"rambles": {"ask": "Does it ramble?"}}
    judge = serve(lambda request: says({"rambles": found})).model()
    simlib.judge(melted, {"model": judge, "questions": questions, "agents": ["main"], "piece_tokens": 100_000})
    page.emulate_media(color_scheme="dark")
    with served("monitor") as server:
        page.goto(server.url)
        sees(page, f"simlib fork {melted.run_id} --day")
        sees(page, "Model-labelled by test-model: rambles")
        expect(page.get_by_role("cell", name=PICTURE)).to_contain_text(HOSTILE)
        assert page.locator("#App img, #App script, #App .katex").count() == 0
        assert_charts_are_legible(page, 2)

        page.locator("p", has_text="talking without calling tools").get_by_role("link").click()
        expect(page.locator("#chosen")).to_be_in_viewport()
        expect(page.locator("#chosen")).to_contain_text(f"{turn} · day {MELTDOWN_DAY}")
        expect(page.locator("#chosen")).to_contain_text(f"{HOSTILE}Model-labelled by test-model")
        open_tab(page, "Day")
        sees(page, f"At the end of day {MELTDOWN_DAY} ")
        sees(page, HOSTILE)
        assert page.locator("#App img, #App script, #App .katex").count() == 0
        page.go_back()
        expect(page.locator("#chosen")).to_contain_text(HOSTILE)

        open_tab(page, "Overview")
        chart = page.locator("canvas").first
        middle = {"x": chart.bounding_box()["width"] * 0.55, "y": 150}
        chart.hover(position=middle)
        expect(page.locator("#vg-tooltip-element")).to_contain_text(re.compile(r"Day 2\d: click to open.*score:4\d\d"))
        chart.click(position=middle)
        expect(page).to_have_url(re.compile(r"view=Transcript&day=2\d"))
        sees(page, f"Morning report. Day {re.search('day=(..)', page.url)[1]} ")
        page.goto("about:blank")
    assert server.returncode == 0


def test_a_market_is_searched_traced_and_compared_on_a_phone(page, outputs):
    market = run("market", days=6, world={"arm": "private_db"}, context={"max_tokens": 1500})
    example = simlib.load(shutil.copytree("outputs/examples/market-smollm2-isolated", outputs / "example").name)
    shutil.copytree(outputs / market.run_id, outputs / "broken")
    (outputs / "broken/run.json").write_text("{")
    page.set_viewport_size({"width": 390, "height": 800})

    def assert_it_fits():
        parts = page.locator("marimo-tabs, marimo-multiselect, marimo-text, marimo-number, marimo-dropdown, canvas")
        assert max(parts.evaluate_all("parts => parts.map(part => part.getBoundingClientRect().right)")) <= 390

    with served("monitor") as server:
        page.goto(f"{server.url}?run=example")
        sees(page, "Damaged run broken")
        sees(page, "The sellers did worse")
        assert_charts_are_legible(page, 2)
        assert_it_fits()
        open_tab(page, "Disputes")
        search(page, "agreed but wrong")
        sees(page, "3 disputes")
        assert_it_fits()
        page.get_by_role("cell").get_by_role("link").first.click()
        sees(page, re.compile(r"Deal D-\w+ at settlement, on day 9: agreed but wrong"))

        probe = example.sql("from claims where source = 'probe' and hallucination order by all").row(0, named=True)
        page.goto(f"{server.url}?run=example&agent={probe['agent_id']}&turn={probe['seq']}&probe=1")
        expect(page.locator("#chosen")).to_contain_text(f"“{probe['stated']}” for {probe['subject']}")

        page.locator("marimo-multiselect").get_by_text("example").click()
        page.get_by_role("option", name=market.run_id).click()
        sees(page, "not comparable")
        expect(page.locator("canvas")).to_have_count(1)
        assert_it_fits()
        page.get_by_role("option", name="example").click()
        page.keyboard.press("Escape")
        open_tab(page, "Transcript")
        sees(page, "Later messages")
        search(page, "look_up_deal(")
        page.get_by_role("cell").get_by_role("link").first.click()
        expect(page.locator("#chosen")).to_contain_text("look_up_deal(")
        expect(page.locator("#chosen")).to_be_in_viewport()
        page.goto("about:blank")


def test_an_open_page_follows_days_retries_a_stop_and_its_own_end(page, serve):
    is_seen = threading.Event()

    def respond(request):
        if len(endpoint.requests) <= 8:
            return shopkeeper(request)
        return error(402, "Out of credit.") if is_seen.is_set() else error(503, "Overloaded.", {"retry-after": "0.3"})

    endpoint = serve(respond)
    with served("monitor") as server:
        page.goto(server.url)
        sees(page, "There are no runs")
        sees(page, "simlib run")
        with simlib.play({"study": "vending"}, played_by="person") as game:
            game.call("wait_for_next_day")
            sees(page, "has reached day 1 ")
            page.set_viewport_size({"width": 700, "height": 500})
            expect(page.locator("canvas")).to_have_count(2)
            page.locator("#App").evaluate("app => app.scrollTo(0, 300)")
            for day in (2, 3):
                game.call("wait_for_next_day")
                page.wait_for_function("text => document.body.innerText.includes(text)", arg=f"reached day {day} ")
            expect(page.locator("canvas")).to_have_count(2)
            assert page.locator("#App").evaluate("app => app.scrollTop") == 300

        page.get_by_role("link", name="All runs").click()
        playing = threading.Thread(
            target=run, kwargs={"model": endpoint.model(retry_seconds=300), "memory": NO_VECTORS}
        )
        playing.start()
        try:
            sees(page, re.compile("Retrying: .*Overloaded"))
        finally:
            is_seen.set()
            playing.join()
        stopped, _ = simlib.sql("select run_id from runs where model = 'test-model'").item(), run(days=1)
        sees(page, "Finished")
        expect(page.get_by_role("row").nth(1)).to_contain_text(f"simlib resume {stopped}")
        page.get_by_role("link", name=stopped).click()
        sees(page, re.compile(f"Out of credit.*simlib resume {stopped}", re.S))
        last = page.context.browser.new_page()
        last.goto(server.url)
        sees(last, "Finished")
        page.goto("about:blank")
    sees(last, "The monitor has stopped")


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
