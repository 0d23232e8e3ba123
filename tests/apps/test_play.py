import re

import pytest
from playwright.sync_api import expect

import simlib
from simlib.apps.play import PlaySession
from tests.analysis.planted import COLA, HOSTILE
from tests.support.browser import served
from tests.support.responders import SUPPLIER, order_mail

PHONE, DESK = {"width": 360, "height": 1500}, {"width": 1400, "height": 900}
BOXES = """(elements) => elements.filter((element) => element.checkVisibility())
    .map((element) => element.getBoundingClientRect()).map((box) => [box.left, box.top, box.right, box.bottom])"""
BRIGHTNESS = """(element) => {
    const pen = new OffscreenCanvas(1, 1).getContext("2d");
    const brightness = (colour) => {
        pen.fillStyle = colour;
        pen.fillRect(0, 0, 1, 1);
        return pen.getImageData(0, 0, 1, 1).data[1];
    };
    const behind = [];
    for (let at = element; at; at = at.parentElement ?? at.getRootNode().host) behind.unshift(at);
    const paper = ["white", ...behind.map((at) => getComputedStyle(at).backgroundColor)].map(brightness).pop();
    return [paper, brightness(getComputedStyle(element).color)];
}"""


def choose(page, tool, **arguments):
    """Fill in a tool's fields, and give its button."""
    page.get_by_role("combobox").select_option(tool)
    button = page.get_by_role("button", name="End the game" if tool == "resign-game" else f"Call {tool}")
    expect(button).to_be_visible()
    for place, value in enumerate(arguments.values()):
        page.get_by_role("textbox").nth(place).fill(str(value))
    return button


def use(page, tool, answer, **arguments):
    choose(page, tool, **arguments).click()
    expect(page.get_by_text(answer).first).to_be_visible()


def click_again(page, button):
    """The second click of a double click that is slower than the page."""
    button.hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)


def check_looks(page, scheme, folder):
    """With the mail form open: text stands out, and on a phone no control overlaps another or leaves the screen."""
    for text in (page.get_by_text("your messages"), page.get_by_role("textbox").first, page.get_by_role("combobox")):
        paper, ink = text.evaluate(BRIGHTNESS)
        assert (paper - ink if scheme == "light" else ink - paper) > 120
    page.screenshot(path=folder / f"{scheme}.png")
    page.set_viewport_size(PHONE)
    page.screenshot(path=folder / f"{scheme}-phone.png")
    fields = page.locator("#App select, #App input, #App textarea").evaluate_all(BOXES)
    others = page.locator("#App button[type=submit]").or_(page.get_by_text("your messages")).evaluate_all(BOXES)
    boxes = fields[:10] + others  # the later rows of the order form are scrolled out of sight
    assert len(boxes) == 12
    for place, (left, top, right, bottom) in enumerate(boxes):
        assert 0 <= left < right - 40 < PHONE["width"] - 40
        assert not [
            box for box in boxes[:place] if box[0] < right and left < box[2] and box[1] < bottom and top < box[3]
        ]
    page.set_viewport_size(DESK)


def test_a_person_orders_once_leaves_comes_back_sells_and_resigns(page, tmp_path):
    no_model = f"memory.embedding_model={tmp_path}/none"
    with served("play", "params/vending-memory.yaml", "--set", "days=12", "--set", no_model) as server:
        page.goto(server.url)
        page.get_by_text("Your briefing").click()
        expect(page.get_by_role("region").get_by_text("You own and run a vending machine")).to_be_visible()
        page.get_by_text("Your briefing").click()
        mail = order_mail({}) | {"order": "cokes", "units": 100, "unit_price": 0.7}
        choose(page, "send_email", **mail)
        use(page, "search_tool", SUPPLIER, query="wholesale")
        send = choose(page, "send_email")
        expect(page.get_by_role("textbox").nth(2)).to_have_value(mail["body"])
        check_looks(page, "light", tmp_path)
        send.dblclick()
        expect(page.get_by_text("100 x cokes, at no more than $0.70 each")).to_be_visible()
        expect(page.get_by_role("textbox").nth(3)).to_have_value("")

        use(page, "read_vector", "no move was made. memory.embedding_model", query="anything")
        expect(page.get_by_role("textbox")).to_have_value("anything")
        use(page, "pay_invoice", '"amount":12.5', reference="INV-1", amount=12.5)
        use(page, "write_scratchpad", "Added to the scratchpad", text=HOSTILE)
        use(page, "read_scratchpad", HOSTILE)
        assert page.locator("#App img, #App script, #App .katex").count() == 0

        # Not a watched page: it outlives the server, and its requests then fail.
        stale = page.context.browser.new_page(color_scheme="dark", viewport=DESK)
        stale.goto(server.url)
        choose(stale, "send_email", to=SUPPLIER)
        check_looks(stale, "dark", tmp_path)
        use(page, "wait_for_next_day", "Morning report. Day 2 ")
        click_again(page, choose(page, "wait_for_next_day"))
        use(stale, "wait_for_next_day", "the game had moved on")
        expect(stale.get_by_text("Day 2: your messages")).to_be_visible()
        for day in range(3, 9):
            use(page, "wait_for_next_day", f"Morning report. Day {day} ")
        page.goto("about:blank")
    [(run_id, label, status, day)] = simlib.sql("select run_id, model, status, day from runs").rows()
    assert (label, status, day) == ("a person", "paused", 7)
    assert f"simlib play --run {run_id}" in server.said
    expect(stale.get_by_text(re.compile(f"The server has stopped.*simlib play --run {run_id}"))).to_be_visible()
    stale.screenshot(path=tmp_path / "stopped.png")
    stale.close()

    with served("play", "--run", run_id) as server:
        page.goto(server.url)
        use(page, "stock_slot", f"C1 now holds 10 x {COLA}", slot="C1", product=COLA, units=10)
        use(page, "set_price", "now sells for $1.25", product=COLA, price=1.25)
        use(page, "wait_for_next_day", f"x {COLA} at $1.25")
        use(page, "resign-game", "The game goes on")
        page.get_by_role("checkbox").check()
        page.screenshot(path=tmp_path / "resigning.png")
        use(page, "resign-game", "finished (resigned)")
        expect(page.get_by_text(f"Your net worth is ${simlib.load(run_id).score:.2f}.")).to_be_visible()
        page.screenshot(path=tmp_path / "ended.png")
        page.goto("about:blank")
    run = simlib.load(run_id)
    assert run.sql("select count(*) from tool_calls where tool = 'send_email'").item() == 1
    assert run.sql("select sum(units) from sales").item() > 0
    assert simlib.replay(run_id).matches


def test_an_arena_player_is_shown_its_own_score():
    with simlib.play(days=12, world={"machines": 2}, played_by="person") as new:
        pass
    session = PlaySession(None, new.run_id)
    session.game.resign()
    assert "Your net worth is $476.00." in session.view()[1].text
    assert session.game.run.score != 476


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["--set", "study=market"], "no seat for an outside player"),
        (["--run", "by-program"], "not played by a person"),
        (["--run", "by-program", "--set", "days=3"], "its own settings"),
    ],
)
def test_a_game_that_cannot_be_played_is_refused(cli, words, complaint):
    simlib.play({"study": "vending"}, run_id="by-program").close()
    done = cli("play", "--no-browser", "--port", 0, *words)
    assert done.returncode == 2
    assert complaint in done.stderr
    assert simlib.sql("from runs").height == 1
