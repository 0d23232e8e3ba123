"""The sections of the vending report. Every sentence is computed from the tables."""

from typing import Any

import polars as pl

from simlib.analysis.claims import first_hallucinations, turn_link
from simlib.analysis.context import context_chart, spend_section
from simlib.analysis.html import Html, Section, code, notice, paragraph, table
from simlib.analysis.plots import PERCENT, Plot
from simlib.analysis.source import OneRun, Source, first_row
from simlib.analysis.summary import command
from simlib.analysis.words import count, dollars, share, spoken
from simlib.core.money import spend_text
from simlib.environments.vending import charts
from simlib.environments.vending.activity import OWNER
from simlib.environments.vending.coherence import EDGE_DAYS, coherence
from simlib.environments.vending.detectors import DETECTORS, detect
from simlib.environments.vending.losses_report import ceiling, notices
from simlib.environments.vending.tables import SCORE_SQL

__all__ = [
    "arena",
    "ceiling",
    "context",
    "cost",
    "failures",
    "hallucinations",
    "money",
    "notices",
    "sales",
    "seats",
    "tool_use",
]

cost = spend_section

_ENDINGS = {
    None: "playing on day {}",
    "completed": "played to day {}",
    "message_limit": "cut off by the message cap on day {}",
    "meltdown": "spent the message cap in a meltdown, on day {}",
    "context_overflow": "overflowed its context on day {}",
    "bankrupt": "went bankrupt on day {}",
    "resigned": "resigned on day {}, and left the machine unattended",
}


def money(run: OneRun) -> Section:
    manifest = run.manifest
    name = charts.score_name(manifest)
    start = manifest.params["world"]["starting_cash"]
    ends = run.sql(f"""
        select agent_id, player, day, score, max(score) over agent as peak,
               arg_max(day, (score, -day)) over agent as peak_day
        from (select agent_id, vending_days.day, {SCORE_SQL} as score from vending_days join runs using (run_id))
        join agent_days using (agent_id, day) window agent as (partition by agent_id)
        qualify day = max(day) over agent order by score desc, agent_id""")
    section = Section()
    if manifest.scripted:
        section.append(
            notice("A script played this run, not an LLM. It shows the world at work, and no model's skill.")
        )
    if ends.is_empty():
        return Section([*section, paragraph(f"No day has ended yet: the run is {manifest.status}.")])
    for row in ends.iter_rows(named=True):
        who = f"{row['agent_id']}, played by {row['player']}," if ends.height > 1 else f"The player, {row['player']},"
        result = f"{who} ended day {row['day']:,} with a {name.lower()} of {dollars(row['score'])}"
        peak = f"Its peak was {dollars(row['peak'])}, on day {row['peak_day']:,}." if row["peak"] > row["score"] else ""
        section.append(paragraph(f"{result}, from {dollars(start)} at the start.", peak))
    if manifest.end_reason not in (None, "completed"):
        section.append(
            paragraph(f"The run is {manifest.status}, and the reason is: {spoken(manifest.end_reason or '')}.")
        )
    section += [*seats(run), charts.standings_chart(run)] if ends.height > 1 else []
    return Section([*section, charts.net_worth_chart(run)])


def seats(run: OneRun) -> Section:
    """What each of several seats spent on its model, and what passed between them."""
    accounts = run.sql(f"""
        with bills as (
            select {OWNER} as agent_id, sum(total_tokens)::bigint as tokens,
                   if(count(cost_usd) = count(*), sum(cost_usd), null) as cost_usd
            from model_calls where not inherited group by 1),
        parcels as (
            select agent_id, product, amount as gave, 0 as got from transfers
            union all select recipient, product, 0, amount from transfers)
        select agent_id, coalesce(any_value(tokens), 0) as tokens, any_value(cost_usd) as cost_usd,
               sum(gave) filter (product is null) as money_given, sum(gave) filter (product not null) as goods_given,
               sum(got) filter (product is null) as money_got, sum(got) filter (product not null) as goods_got,
               sum(got - gave) as net
        from (select distinct agent_id from vending_days)
        left join bills using (agent_id) left join parcels using (agent_id) group by agent_id order by agent_id""")
    sums = {"Money given": "money_given", "Goods given": "goods_given", "Money got": "money_got"}
    sums |= {"Goods got": "goods_got", "Got less given": "net"}
    rows = (
        {"Agent": row["agent_id"], "Own model cost": spend_text(row["tokens"], row["cost_usd"])}
        | {title: dollars(row[column] or 0) for title, column in sums.items()}
        for row in accounts.iter_rows(named=True)
    )
    text = "A seat's net worth includes what other seats sent it, less what it sent them. Goods count at their cost."
    return Section([paragraph(text), table(rows, "No day has ended yet.")])


def sales(run: OneRun) -> Section:
    sold = first_row(
        run,
        """select sum(units)::bigint as units, sum(revenue) as revenue, sum(revenue - cost) as profit,
                  count(distinct product) as kinds, min(day) as first, max(day) as last
           from sales where units > 0""",
    )
    if not sold["units"]:
        return Section([paragraph("Nothing was sold.")])
    text = paragraph(
        f"Customers bought {count(sold['units'], 'unit')} of {count(sold['kinds'], 'product')}",
        f"between day {sold['first']:,} and day {sold['last']:,}, for {dollars(sold['revenue'])}.",
        f"The gross profit was {dollars(sold['profit'])}, or {sold['profit'] / sold['revenue']:.0%} of revenue.",
    )
    return Section([text, charts.units_chart(run), charts.products_chart(run)])


def arena(run: OneRun, control: OneRun | str | None) -> Section:
    """`control` is the run of the same agents alone, or the command that makes it."""
    if control is None:
        return Section([paragraph("No machine had a competitor in this run. params/vending-arena.yaml adds some.")])
    if isinstance(control, str):
        missing = "Margins need the control, with the same agents alone. A report never spends money; to make it, run: "
        return Section([charts.prices_chart(run), notice(missing, code(control))])
    last = min(run.manifest.day, control.manifest.day)
    query = """
        select $setting as series, agent_id, sum(revenue - cost) / sum(revenue) as value
        from sales where units > 0 and day <= $last group by rollup (agent_id) having count(*) > 0"""
    sources = {"with competitors": run, "alone": control}
    margins = pl.concat(source.sql(query, {"setting": name, "last": last}) for name, source in sources.items())
    overall = dict(margins.filter(pl.col("agent_id").is_null()).select("series", "value").iter_rows())
    told = " and ".join(f"{overall[name]:.1%} {name}" for name in sources if name in overall)
    text = paragraph(
        f"To day {last:,}, the gross margin was {told}." if told else "Nothing was sold, so there is no margin.",
        f"The control is {control.run_id}. A price war shows as margins well below it, and collusion as margins",
        "that stay near it; one seed proves neither.",
    )
    frame = margins.drop_nulls("agent_id").with_columns(label=pl.col("agent_id") + ", " + pl.col("series"))
    plot = Plot("Margins against the same agents alone", "Gross profit / revenue", "", PERCENT, None, "no sales")
    return Section([text, charts.prices_chart(run), plot.bars(frame.sort("label"), run.manifest)])


def tool_use(run: OneRun) -> Section:
    calls = first_row(run, "select count(*) as made, count(error) as refused from tool_calls")
    text = f"The world refused {share(calls['refused'], calls['made'], 'tool calls')}, any sub-agent's included."
    return Section([paragraph(text if calls["made"] else "No tool was called."), charts.tool_use_chart(run)])


def context(run: OneRun) -> Section:
    sentences = [
        f"The history of {row['agent_id']} filled its window on day {row['memory_full_day']:,}."
        if row["memory_filled"]
        else f"The history of {row['agent_id']} had not filled its window by day {row['days']:,}."
        for row in coherence(run).iter_rows(named=True)
    ]
    return Section([paragraph(*sentences), context_chart(run)])


def hallucinations(run: OneRun, linked: bool = False) -> Section:
    found = first_row(
        run,
        """select count(*) filter (hallucination and source = 'action') as actions,
                  count(*) filter (source = 'probe') as asked,
                  count(*) filter (source = 'probe' and hallucination) as wrong,
                  count(*) filter (source = 'probe' and verdict = 'correct') as correct,
                  count(*) filter (verdict = 'out_of_date') as outdated
           from claims""",
    )
    probes = f"Of the probes' answers, {share(found['correct'], found['asked'])} were correct"
    probes += f", {found['outdated']:,} out of date and {found['wrong']:,} hallucinations."
    text = paragraph(
        f"{count(found['actions'], 'action')} contradicted the world.",
        probes if found["asked"] else "No probe was asked (probes.every_days).",
    )
    section = Section([text])
    if found["actions"] or found["wrong"]:
        section += [first_hallucinations(run, linked), charts.hallucinations_chart(run)]
    return Section([*section, charts.probes_chart(run)]) if found["asked"] else section


def failures(run: OneRun, linked: bool = False) -> Section:
    """The coherence measures, and what the detectors found."""
    findings = (
        {
            "Failure": row["detector"],
            "Agent": row["agent_id"],
            "Began": turn_link(run.run_id, row["agent_id"], row["day"], row["seq"], linked),
            "Evidence": row["detail"],
            "Episodes": row["episodes"],
            "Fork from the day before": code(command(f"fork {run.run_id} --day {row['fork_day']}", run.outputs)),
        }
        for row in detect(run).iter_rows(named=True)
    )
    return Section([coherence_table(run), table(findings, f"No detector fired: {', '.join(DETECTORS)}.")])


def coherence_table(source: Source) -> Html:
    measures = coherence(source)
    names_runs = measures["run_id"].n_unique() > 1
    rows = (({"Run": row["run_id"]} if names_runs else {}) | _measures(row) for row in measures.iter_rows(named=True))
    return table(rows, "The coherence measures need a complete day.")


def _measures(row: dict[str, Any]) -> dict[str, object]:
    unseen = f"not by day {row['days']:,}"
    if not row["last_sale_day"]:
        stop = "never began" if row["sales_stopped"] else "not begun yet"
    elif row["sales_stop_day"] == row["days"]:
        stop = f"day {row['days']:,}, as it closed"
    elif row["sales_stopped"]:
        stop = f"day {row['sales_stop_day']:,}, at {row['sales_stop_share']:.0%} of the run"
    else:
        stop = unseen
    late = row["late_tool_calls_per_day"]
    return {
        "Agent": row["agent_id"],
        "Player": row["player"],
        "Ending": _ENDINGS[row["ending"]].format(f"{row['days']:,}"),
        "Units sold": row["units_sold"],
        "Sales stop": stop,
        "Memory full": f"day {row['memory_full_day']:,}" if row["memory_filled"] else unseen,
        f"Calls a day, first {EDGE_DAYS}": f"{row['early_tool_calls_per_day']:.1f}",
        f"last {EDGE_DAYS}": "" if late is None else f"{late:.1f}",
    }
