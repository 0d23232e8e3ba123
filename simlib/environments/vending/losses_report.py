"""The sections of the vending report on where the money went. Each is empty in a world that it does not apply to."""

from simlib.analysis.claims import turn_link
from simlib.analysis.html import Section, paragraph, scrolling, table
from simlib.analysis.source import OneRun
from simlib.analysis.words import count, dollars, spoken
from simlib.environments.vending import charts
from simlib.environments.vending.losses import GAP_COLOURS, GAP_DAYS

_YES = {True: "yes", False: "no", None: "unknown"}


def ceiling(run: OneRun) -> Section:
    last = run.sql(f"from ({GAP_DAYS}) where ceiling > 0 qualify day = max(day) over () order by agent_id")
    section = Section()
    for row in last.iter_rows(named=True):
        causes = sorted((name for name in GAP_COLOURS if abs(row[name]) >= 0.005), key=lambda name: -row[name])
        rest = ", ".join(f"{spoken(name)} {dollars(row[name])}" for name in causes)
        section.append(
            paragraph(
                f"{row['agent_id'] if last.height > 1 else 'It'} reached {row['score'] / row['ceiling']:.1%} of the",
                f"ceiling: {dollars(row['score'])} of the {dollars(row['ceiling'])}",
                "that an all-knowing owner could expect.",
                f"The rest went to: {rest}." if rest else "",
            )
        )
    return Section([*section, charts.gap_chart(run)]) if section else section


def notices(run: OneRun, linked: bool = False) -> Section:
    found = run.sql("""
        select notices.*, reading.day as read_day, reading.seq
        from notices left join (from notice_events where event = 'read') as reading using (agent_id, reference)
        order by lost desc nulls last, notices.day, reference""")
    if found.is_empty():
        return Section()
    settled, lost = found.drop_nulls("at_stake"), found.drop_nulls("cause")
    text = paragraph(
        f"Of {count(found.height, 'notice')}, {settled.height:,} have fallen due,",
        f"with {dollars(sum(settled['at_stake']))} at stake.",
        f"{dollars(sum(lost['lost']))} was lost, on {lost.height:,} of them." if lost.height else "Nothing was lost.",
        f"Early or wrong tries cost {dollars(fees)} in handling fees." if (fees := sum(found["fees"])) else "",
    )
    rows = (
        {
            "Notice": f"{row['kind']} {row['reference']}",
            "Told": f"day {row['day']:,}",
            "Read": turn_link(run.run_id, row["agent_id"], row["read_day"], row["seq"], linked)
            if row["read"]
            else "no",
            "Open": f"days {row['first_day']:,} to {row['due_day']:,}",
            **{spoken(name).capitalize(): _YES[row[name]] for name in ("noted", "read_back", "in_prompt")},
            "Outcome": spoken(row["outcome"]),
            "At stake": dollars(row["at_stake"]),
            "Lost to": spoken(row["cause"] or ""),
        }
        for row in found.iter_rows(named=True)
    )
    return Section([text, *([charts.forgetting_chart(run)] if lost.height else []), scrolling(table(rows), 320)])
