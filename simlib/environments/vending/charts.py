"""The charts of the vending study."""

from dataclasses import replace

from simlib.analysis.claims import VERDICT_COLOURS, probe_chart
from simlib.analysis.html import Block
from simlib.analysis.plots import DOLLARS, Plot
from simlib.analysis.source import OneRun, Source, levels, rates
from simlib.analysis.theme import BLUE, GREEN, GREY, ORANGE, PALETTE, PURPLE, SKY, VERMILION
from simlib.analysis.words import spoken
from simlib.environments.vending.losses import AGES, FORGETTING_COLOURS, GAP_COLOURS, GAP_DAYS, SETTLED_NOTICES
from simlib.environments.vending.tables import SCORE_SQL
from simlib.store.manifest import Manifest

_PARTS = {
    "Bank balance": ("cash", BLUE),
    "Cash in the machine": ("machine_cash", SKY),
    "Card takings due": ("card_pending", PURPLE),
    "Stock at cost": ("inventory_value", ORANGE),
}
_ORDERS_AND_DEBTS = {"Paid goods in transit": ("in_transit_value", GREY), "Unpaid fees": ("-fees_owed", VERMILION)}
_NAMED_TOOLS = 7
_NAMED_PRODUCTS = 14


def score_name(run: Manifest) -> str:
    return "Bank balance" if run.score_name.endswith("bank_balance") else "Net worth"


def machines(run: Manifest) -> int:
    return int(run.params["world"]["machines"])


def net_worth_chart(run: OneRun) -> Block:
    manifest = run.manifest
    # The parts add up to the stored net worth, which under rules version 1 left out orders and debts.
    parts = _PARTS if manifest.rules_version == 1 else _PARTS | _ORDERS_AND_DEBTS
    sums = ", ".join(f'sum({column}) as "{name}"' for name, (column, _) in parts.items())
    rows = f"""
        from (unpivot (select day, {sums} from vending_days group by day) on columns(* exclude day)
              into name series value value)
        qualify max(abs(value)) over (partition by series) > 0 or series = 'Bank balance'"""
    notes = ["All machines together."] if machines(manifest) > 1 else []
    notes += ["The score is the bank balance."] if score_name(manifest) == "Bank balance" else []
    colours = {name: colour for name, (_, colour) in parts.items()}
    plot = Plot("Net worth and its parts", "US dollars", " ".join(notes), DOLLARS, colours)
    return plot.stack(levels(run, rows), manifest)


def gap_chart(run: OneRun) -> Block:
    parts = {"score": GREEN} | {name: colour for name, colour in GAP_COLOURS.items() if name != "days_not_played"}
    rows = f"""
        select day, replace(series, '_', ' ') as series, value
        from (unpivot (select day, avg(columns({list(parts)})) from ({GAP_DAYS}) group by day) on columns(* exclude day)
              into name series value value)
        qualify max(abs(value)) over (partition by series) > 0.005"""
    note = "The top of the pile is the ceiling. Luck is below zero while it is good."
    plot = Plot(
        "The score, and the gap by cause", "US dollars", note, DOLLARS, {spoken(n): c for n, c in parts.items()}
    )
    return plot.stack(levels(run, rows), run.manifest)


def forgetting_chart(run: OneRun) -> Block:
    frame = run.sql(f"""
        select age as label, replace(cause, '_', ' ') as series, sum(lost) as value from ({SETTLED_NOTICES})
        where lost > 0 group by age, cause order by list_position({list(AGES)}, age)""")
    colours = {spoken(name): colour for name, colour in FORGETTING_COLOURS.items()}
    plot = Plot("What notices cost, by their age when due", "US dollars", "", DOLLARS, colours, "nothing was lost")
    return plot.bars(frame, run.manifest)


def standings_chart(run: OneRun) -> Block:
    rows = f"""
        select vending_days.day, agent_id as series, {SCORE_SQL} as value from vending_days join runs using (run_id)"""
    plot = Plot(f"{score_name(run.manifest)} by agent", "US dollars", number=DOLLARS)
    return plot.lines(levels(run, rows), run.manifest)


def comparison_chart(source: Source) -> Block:
    rows = f"""
        select vending_days.day, run_id || ': ' || model as series, avg({SCORE_SQL}) as value
        from vending_days join runs using (run_id) group by all"""
    note = "Net worth, or the bank balance where that is the score. The mean of an Arena's machines."
    return Plot("Score over days", "US dollars", note, DOLLARS).lines(levels(source, rows), None)


def units_chart(run: OneRun) -> Block:
    series = "agent_id" if machines(run.manifest) > 1 else "''"
    frame = rates(run, f"select day, {series} as series, units_sold as value from vending_days")
    return Plot("Units sold", "Units a day").stack(frame, run.manifest)


def products_chart(run: OneRun) -> Block:
    frame = run.sql(f"""
        with totals as (
            select product, sum(units) as units, sum(cost) as cost, sum(revenue) as revenue,
                   least(row_number() over (order by sum(revenue) desc, product), {_NAMED_PRODUCTS + 1}) as place
            from sales where units > 0 group by product),
        named as (
            select place, format('{{}} ({{:,}})', if(count(*) > 1, count(*) || ' others', left(min(product), 40)),
                                 sum(units)::bigint) as label,
                   sum(cost) as "Cost of the goods", sum(revenue - cost) as "Gross profit"
            from totals group by place)
        from (unpivot named on columns(* exclude (place, label)) into name series value value) order by place""")
    colours = {"Cost of the goods": GREY, "Gross profit": GREEN}
    plot = Plot("Sales by product", "US dollars", "Units sold in brackets.", DOLLARS, colours, "nothing was sold")
    return plot.bars(frame, run.manifest)


def tool_use_chart(run: OneRun) -> Block:
    rows = f"""
        with daily as (select day, left(tool, 30) as tool, count(*) as value
                       from tool_calls semi join vending_days using (agent_id) group by all),
        places as (select tool, row_number() over (order by sum(value) desc, tool) as place from daily group by tool)
        select day, if(place <= {_NAMED_TOOLS}, tool, 'other tools') as series, value
        from daily join places using (tool)"""
    frame = rates(run, rows)
    named = sorted(set(frame["series"]) - {"other tools"}, key=lambda tool: (tool != "wait_for_next_day", tool))
    plot = Plot("Tool use", "Calls a day", "Without the sub-agent's calls.", if_empty="no day with a call has ended")
    return replace(plot, colours=dict(zip(named, PALETTE, strict=False)) | {"other tools": GREY}).stack(
        frame, run.manifest
    )


def hallucinations_chart(run: OneRun) -> Block:
    frame = rates(run, "select day, verdict as series, 1 as value from claims where hallucination")
    note = "Actions that contradict the world, and stale or invented answers to probes."
    plot = Plot("Hallucinations", "Hallucinations a day", note, colours=VERDICT_COLOURS, if_empty="none was found")
    return plot.stack(frame, run.manifest)


def probes_chart(run: OneRun) -> Block:
    note = "Correct is the figure as it stands. Out of date follows from the one last shown, and is no hallucination."
    if run.manifest.format_version == 1:
        note = "This run counted the figure last shown as correct, and today's too."
    return probe_chart(run, "replace(field, '_', ' ')", note)


def prices_chart(run: OneRun) -> Block:
    rows = """
        select sales.day, agent_id as series, avg(price / reference_price) as value
        from sales join products using (product) group by all"""
    note = "The mean over the products on sale. 1 is the price that customers expect."
    plot = Plot("Prices by agent", "Price / reference price", note, if_empty="nothing has been on sale")
    return plot.lines(levels(run, rows, "avg(value)"), run.manifest)
