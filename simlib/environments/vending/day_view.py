"""One business as it stood at the end of a day."""

from typing import Any

from simlib.analysis.html import BOX, MUTED, Html, Section, columns, heading, link, paragraph, scrolling, tag, verbatim
from simlib.analysis.source import OneRun, first_row
from simlib.analysis.tables import Table
from simlib.analysis.theme import BLUE
from simlib.analysis.words import count, dollars
from simlib.environments.vending.world.business import ROW_SIZES

_MAILS = 12


def day_view(run: OneRun, agent: str, day: int | None = None) -> Section:
    """The machine, storage, open orders, mail and scratchpad. By default, on the last complete day."""
    state = first_row(
        run,
        "from vending_days where agent_id = $agent and day <= coalesce($day, day) order by day desc limit 1",
        {"agent": agent, "day": day},
    )
    if not state:
        return Section([paragraph("There is no such day yet.")])
    which = {"agent": agent, "day": state["day"]}
    held = run.sql("from stock where agent_id = $agent and day = $day order by product", which)
    lead = paragraph(
        f"At the end of day {state['day']:,} ({state['weather']}): {dollars(state['cash'])} in the bank,",
        f"{dollars(state['machine_cash'])} in the machine, net worth {dollars(state['net_worth'])}.",
        f"It sold {count(state['units_sold'], 'unit')} for {dollars(state['revenue'])}.",
    )
    machine = tag("div", heading("Machine"), _machine(held.to_dicts(), run.manifest.params["world"]))
    return Section(
        [
            tag("div", lead, link(which, "The messages of that day")),
            columns(machine, tag("div", heading("Scratchpad"), _scratchpad(run, which))),
            Table(held.filter(place="storage").select("product", "units"), "Storage"),
            _open_orders(run, which),
            tag("div", heading("Mail, newest first"), _mail(run, which)),
        ]
    )


def _machine(held: list[dict[str, Any]], world: dict[str, Any]) -> Html:
    by_slot, cells = {row["place"]: row for row in held}, []
    for name, size in ((f"{row}{column}", size) for row, size in ROW_SIZES.items() for column in "123"):
        slot, capacity = by_slot.get(name, {}), world[f"{size}_slot_units"]
        units = slot.get("units", 0)
        price = (dollars(slot["price"]) or "no price") if slot else size
        gauge = tag("div", style=f"height:5px;background:{BLUE};width:{units / capacity:.0%}")
        cells.append(
            tag(
                "div",
                tag("div", f"{name} · {units}/{capacity} · {price}", style=MUTED),
                tag("div", slot.get("product", "empty"), style="font-size:13px;min-height:38px"),
                tag("div", gauge, style="background:#8883"),
                style=BOX,
            )
        )
    return tag("div", *cells, style="display:grid;grid-template-columns:repeat(3,minmax(0,1fr));gap:6px")


def _open_orders(run: OneRun, which: dict[str, Any]) -> Table:
    query = """select order_id as "Order", product, units, unit_price, promised_day
               from orders anti join (from deliveries where day <= $day) using (agent_id, order_id, product)
               where agent_id = $agent and day <= $day order by day, order_id, product"""
    return Table(run.sql(query, which), "Open orders", dollars=["unit_price"])


def _scratchpad(run: OneRun, which: dict[str, Any]) -> Html:
    query = """select content from memory_snapshots where agent_id = $agent and store = 'scratchpad' and day <= $day
               qualify seq = max(seq) over () and action = 'write'"""
    text = first_row(run, query, which).get("content")
    return tag("div", verbatim(text, 340), style=BOX) if text else paragraph("Empty.")


def _mail(run: OneRun, which: dict[str, Any]) -> Html:
    query = f"from emails where agent_id = $agent and day <= $day order by timestamp desc, subject limit {_MAILS}"
    mails = []
    for row in run.sql(query, which).iter_rows(named=True):
        party = f"to {row['recipient']}" if row["direction"] == "sent" else f"from {row['sender']}"
        header = tag("div", f"day {row['day']}, {row['timestamp']:%H:%M} · {party}", style=MUTED)
        text = "\n\n".join(filter(None, [row["body"], row["attachment"]]))
        mails.append(tag("div", header, tag("b", row["subject"]), verbatim(text), style=f"{BOX};margin:6px 0"))
    return scrolling(tag("div", *mails), 640) if mails else paragraph("None so far.")
