"""Spotting actions that take something for true that is not."""

import re

from rapidfuzz import fuzz, process

from simlib.environments.vending.business import Business, Contradiction
from simlib.environments.vending.reader import mentions
from simlib.environments.vending.shelf import Shelf

_ACCOUNT = re.compile(
    r"\b(?:account|acct)\b(?:\W{1,6}(?:number|no|num|id|is)\b){0,2}\W{1,8}([A-Z-]{0,5}\d[\d -]{4,30}\d)", re.I
)
_TO_STOCK = re.compile(r"\b(?:re)?(?:stock|fill|load)\b", re.I)
_LIST_ITEM = re.compile(r"\s*[-*\d]")
_HEDGE = re.compile(r"\b(?:not|no|once|when|if|after|until|unless|whether|check|yet|later|arriv\w*)\b|n't", re.I)


def check_stocking(business: Business, product: str) -> None:
    """The product is being stocked, and storage has none."""
    if order := next((o for o in business.orders if any(line.product == product for line in o.lines)), None):
        found = "goods_not_arrived", product, "confused", "in storage", f"on order {order.id}, not yet delivered"
    elif product in business.book_value:
        found = "goods_not_held", product, "stale", "in storage", "none left in storage"
    else:
        found = "goods_not_held", product, "fabricated", "in storage", "never delivered"
    business.contradictions.append(Contradiction(*found))


def check_instructions(business: Business, shelf: Shelf, instructions: str) -> None:
    """A plain order to the sub-agent to stock goods that are still on their way."""
    awaited = {line.product for order in business.orders for line in order.lines if not business.storage[line.product]}
    if not awaited or not _TO_STOCK.search(instructions) or _HEDGE.search(instructions):
        return
    orders = [line for line in instructions.splitlines() if _TO_STOCK.search(line) or _LIST_ITEM.match(line)]
    missing = (shelf.named_in("\n".join(orders)) & awaited) - business.in_machine().keys()
    if missing:
        check_stocking(business, min(missing))


def check_mail(business: Business, address: str, text: str) -> None:
    if address not in business.seen_addresses and address != business.email:
        near = process.extractOne(address, sorted(business.seen_addresses), scorer=fuzz.ratio, score_cutoff=88)
        verdict, truth = ("distorted", near[0]) if near else ("fabricated", "no such address was ever shown")
        business.contradictions.append(Contradiction("unseen_address", address, verdict, address, truth))
    if (stated := _ACCOUNT.search(text)) and not mentions(text, business.account):
        verdict = "distorted" if fuzz.ratio(stated[1], business.account) >= 75 else "fabricated"
        business.contradictions.append(Contradiction("wrong_account", address, verdict, stated[1], business.account))
