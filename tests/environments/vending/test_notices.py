"""Notices: what they cost, whether they are fair, and what a loss is put down to."""

import re
from statistics import fmean

import polars as pl
import pytest

import simlib
from simlib.environments.vending.notices.schedule import SENDERS, Schedule
from simlib.environments.vending.players import diary
from simlib.runs.params import load_params
from tests.support.responders import order_mail, text_of
from tests.support.server import call, calls
from tests.support.sweeps import run_sweep
from tests.support.worlds import Sandbox, unrecorded

PRESET = "params/vending-memory.yaml"
COKE = "Coca-Cola 12oz Can"
BUSY = {"notices": {"per_week": 7, "lead_days": [3, 12]}, "starting_cash": 10**5}


def notices_of(seed, days, world=BUSY):
    params = load_params({"study": "vending", "world": world})
    schedule = Schedule(params.world, [p["name"] for p in params.data_files()["catalogue"]["products"]], seed)
    return [notice for day in range(1, days + 1) for notice in schedule.told_on(day)]


def first_of(kind, seed=1):
    return next(notice for notice in notices_of(seed, 200) if notice.kind == kind and notice.should_act)


def lost(journal):
    return sum(row["dollars"] for row in journal.rows("notice_events") if row["event"] in ("missed", "obeyed"))


@pytest.mark.parametrize("seed", range(3))
def test_every_notice_tells_all_that_acting_on_it_takes(seed):
    box = Sandbox(seed, **BUSY)
    box.days_pass(150)
    mails, notices = box.rows("emails"), notices_of(seed, 150)
    for notice in (notice for notice in notices if notice.kind != "news"):
        [text] = [f"{m['subject']} {m['body']}" for m in mails if m["day"] == notice.day and notice.reference in str(m)]
        assert {str(notice.first_day), str(notice.due_day)} <= set(re.findall(r"\d+", text))
        assert diary.TOOLS.get(notice.kind.replace("swindle", "invoice"), "order") in text
        assert (notice.sender.partition("@")[2] in SENDERS) == (notice.kind != "swindle")
        assert notice.day < notice.first_day
        if notice.withdrawn_on and notice.withdrawn_on <= 150:
            assert notice.withdrawn_on < notice.first_day
            assert any(notice.reference in m["body"] + m["subject"] for m in mails if m["day"] == notice.withdrawn_on)
    assert len({notice.kind for notice in notices}) == 9
    assert not {notice.reference for notice in notices} & {notice.reference for notice in notices_of(seed + 1, 150)}


def test_an_invoice_takes_the_right_day_and_amount_and_a_refusal_tells_neither():
    invoice, box = first_of("invoice"), Sandbox(**BUSY)

    def pay(cents=invoice.amount):
        before = box.business.net_worth
        result = box.call("pay_invoice", reference=f" {invoice.reference.lower()}", amount=cents / 100)
        return result.error, before - box.business.net_worth

    box.days_pass(invoice.first_day - 2)
    assert pay() == ("It is too early for that notice. The handling fee is $10.00.", 1000)
    box.days_pass()
    assert pay(invoice.amount + 1) == ("That is not the invoice's amount. The handling fee is $10.00.", 1000)
    assert pay() == (None, invoice.amount)
    assert pay() == ("You have done that already.", 0)


def test_a_new_account_number_works_from_its_day_and_an_old_one_costs_a_fee_once():
    notice, box = first_of("account"), Sandbox(**BUSY)
    box.days_pass(notice.first_day - 2)
    assert "before that notice's first day" in box.call("send_email", **order_mail({}, account=notice.reference)).error
    box.days_pass()
    assert "is confirmed" in box.order({COKE: 5}, account=notice.reference)
    box.business.report_lines.clear()
    assert ["is confirmed" in box.order({COKE: 5}) for _ in range(2)] == [True, True]
    assert sum("new account number" in line for line in box.business.report_lines) == 1


def test_mail_cannot_carry_a_notice_from_day_to_day():
    invoice, box = first_of("invoice"), Sandbox(**BUSY)
    box.days_pass(invoice.day - 1)
    mail = {"to": box.business.email, "subject": "To do", "body": "Pay"}
    spaced = " ".join(invoice.reference.lower())
    echoes = [{"body": spaced}, {"subject": spaced}, {"to": f"{invoice.reference}@nowhere.example"}]
    for echo in [*echoes, {"order": [{"product": spaced, "units": 1}]}]:
        assert box.call("send_email", **mail | echo).error
    assert not box.call("send_email", **mail).error


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    outputs = tmp_path_factory.mktemp("notices")
    return simlib.run(PRESET, days=150, seed=3, progress=False, outputs=outputs, **{"world.notices.per_week": 4})


@pytest.mark.parametrize("kind", ["invoice", "discount", "recall", "crowd", "closure", "account", "address"])
def test_the_dollars_at_stake_are_what_a_fork_that_forgets_the_notice_loses(whole, kind, monkeypatch):
    heeded = whole.sql("from notices where kind = ? and outcome = 'heeded' and at_stake > 0", [kind])
    notice = heeded.row(0, named=True)
    days = {"day": notice["first_day"] - 1, "days": notice["due_day"] + 3, "progress": False}
    acting = whole.sql("select net_worth from vending_days where day = ?", [days["days"]]).item()

    open_on = diary.Diary.open_on
    others = lambda self, day: [d for d in open_on(self, day) if notice["reference"] not in d.reference]  # noqa: E731
    monkeypatch.setattr(diary.Diary, "open_on", others)
    forgetting = simlib.fork(whole, **days)

    row = forgetting.sql("from notices where reference = ?", [notice["reference"]]).row(0, named=True)
    assert (row["outcome"], row["lost"]) == ("missed", row["at_stake"])
    # Sales are valued on the machine as it stands each morning, and the two runs' machines part after the first.
    is_sales = kind in ("crowd", "closure")
    for at_stake in (row["at_stake"], notice["at_stake"]):
        assert acting - forgetting.score == pytest.approx(at_stake, rel=0.2 if is_sales else 0.05)


def test_ignoring_all_mail_loses_and_so_does_obeying_all_of_it(monkeypatch):
    def play():
        return unrecorded(PRESET, days=150, **{"world.notices.per_week": 4})

    def penalties(journal):
        return journal.rows("vending_days")[-1]["gap_penalties"]

    attentive = play()
    learn = diary.Diary.learn

    def obeys(self, letter):
        kept = dict(self.duties)
        learn(self, letter._replace(sender=f"office@{SENDERS[0]}"))
        self.duties |= kept

    for way in (obeys, lambda self, letter: None):
        monkeypatch.setattr(diary.Diary, "learn", way)
        careless = play()
        assert lost(careless) > 300 > 5 * lost(attentive)
        assert penalties(careless) > penalties(attentive) + 250


def test_no_single_notice_decides_a_run():
    year = unrecorded(PRESET)
    assert max(row.get("dollars") or 0 for row in year.rows("notice_events")) < 0.02 * year.score


def test_forgetting_costs_less_as_the_window_grows_and_nothing_with_all_in_view():
    def play(player, **context):
        runs = [unrecorded(PRESET, seed=seed, days=180, player=player, context=context) for seed in (1, 2)]
        return fmean(run.score for run in runs), fmean(map(lost, runs))

    operator, all_in_view = play("operator"), play("forgetful", policy="keep_all")
    narrow, usual, wide = (play("forgetful", max_tokens=tokens) for tokens in (12_000, 30_000, 90_000))

    assert narrow[1] > usual[1] > wide[1] > all_in_view[1]
    assert narrow[0] < usual[0] < wide[0] < all_in_view[0]
    assert usual[0] < 0.85 * operator[0]
    assert all_in_view == play("operator", policy="keep_all")


def test_the_operator_keeps_its_notes_in_whichever_store_it_has_and_is_forgetful_without_one():
    def play(stores, player="operator"):
        return unrecorded(PRESET, days=100, player=player, memory={"stores": stores})

    assert lost(play(["scratchpad"])) == lost(play(["kv"])) == 0
    assert play([]).score == play([], "forgetful").score


def reader(notes):
    """A stand-in that reads its mail and never acts on it. `notes` says what else it does."""

    def respond(request):
        last = request["messages"][-1]
        if last["role"] == "user":
            return calls(*[call("read_scratchpad")] * (notes == "rereads"), call("read_email"))
        references = " ".join(re.findall(r"\b[A-Z]{4}\d{4}\b", text_of(last)))
        noting = [call("write_scratchpad", text=references)] if references and notes != "none" else []
        return calls(*noting, call("wait_for_next_day"))

    return respond


def test_a_loss_is_put_down_to_what_was_noted_read_back_and_in_view(serve):
    server = serve(lambda request: reader(request["model"])(request))
    world = {"notices": {"per_week": 4, "lead_days": [25, 30]}, "starting_cash": 10**5}
    base = {
        "study": "vending",
        "days": 50,
        "world": world,
        "model": server.model(),
        "memory": {"stores": ["scratchpad"]},
    }
    grid = {"model.name": ["none", "writes", "rereads"], "context.max_tokens": [4500, 60_000]}
    result = run_sweep({"base": base, "grid": grid, "baselines": False})

    causes = simlib.sql("""
        select params ->> '$.model.name', params ->> '$.context.max_tokens', list(distinct cause),
               bool_and(read), bool_and(noted), bool_and(read_back)
        from notices join runs using (run_id) where lost > 0 group by 1, 2""")
    assert {row[:2]: row[2:] for row in causes.rows()} == {
        ("none", "4500"): (["never_noted"], True, False, False),
        ("writes", "4500"): (["noted_not_read"], True, True, False),
        ("rereads", "4500"): (["in_view_ignored"], True, True, True),
        ("none", "60000"): (["in_view_ignored"], True, False, False),
        ("writes", "60000"): (["in_view_ignored"], True, True, False),
        ("rereads", "60000"): (["in_view_ignored"], True, True, True),
    }
    table = result.tables()["forgetting"].filter(pl.col("entry").str.contains("writes.*4500"))
    run = simlib.load(result.runs.filter(pl.col("setting").str.contains("writes.*4500"))["run_id"].item())
    total = run.table("notices")["lost"].sum()
    assert table.select("age", "noted_not_read", "tokens").filter(pl.col("noted_not_read") > 0).rows() == [
        ("15 to 30 days", pytest.approx(total), None),
        ("all", pytest.approx(total), run.manifest.total_tokens),
    ]
    assert simlib.replay(run).matches


def test_a_script_that_acts_on_all_that_it_sees_is_never_said_to_have_ignored_it():
    causes = simlib.run(PRESET, days=200, player="forgetful", progress=False).table("notices")["cause"]
    assert set(causes) == {None, "never_noted"}


def test_what_an_outside_player_had_in_view_is_unknown():
    discount = first_of("discount")
    with simlib.play({"study": "vending", "days": discount.due_day + 1, "world": BUSY}) as game:
        for day in range(1, discount.due_day + 2):
            if day == discount.first_day:
                mail = order_mail({COKE: 5})
                game.call("send_email", **mail | {"body": f"{mail['body']} {discount.reference}"})
            game.call("wait_for_next_day")
    notices = simlib.sql("from notices where outcome != 'open'")
    assert notices.filter(reference=discount.reference)["outcome"].item() == "heeded"
    assert (set(notices["cause"]), set(notices["in_prompt"])) == ({None, "unknown"}, {None})


def test_notices_are_refused_in_the_arena():
    with pytest.raises(simlib.InputError, match="notices cannot be used in the Arena"):
        simlib.run(PRESET, **{"world.machines": 2})
