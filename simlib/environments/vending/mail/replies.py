"""What a supplier writes back."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from simlib.core.facts import joined
from simlib.core.money import to_cents
from simlib.environments.vending.mail.forms import Form, FormLine
from simlib.environments.vending.mail.orders import cancel_order, take_order
from simlib.environments.vending.settings import WorldSettings
from simlib.environments.vending.world.business import Business, Order
from simlib.environments.vending.world.catalogue import Product
from simlib.environments.vending.world.product_index import ProductIndex
from simlib.environments.vending.world.supplier import Supplier


@dataclass(frozen=True)
class Correspondence:
    """One supplier's dealings with one business."""

    business: Business
    supplier: Supplier
    index: ProductIndex
    world: WorldSettings

    def answer(self, form: Form | None, text: str, asked_about: Sequence[str] = ()) -> str:
        """Act on the form, and say what came of it. Without one, send the price list."""
        # The cancellation comes first, so that its refund can pay for an order that replaces it.
        parts = [self._cancel(form.cancel)] if form and form.cancel else []
        earlier_orders = self.open_orders_text() if form is None or self._open_orders else ""
        if form and form.order:
            parts.append(self._order(form.order, text))
        if form is None or asked_about:
            unlisted = [name for name in asked_about if self.index.find(name) not in self._range]
            parts += [self._unlisted(unlisted), self._price_list(had_form=form is not None)]
        parts.insert(len(parts) if form else 0, earlier_orders)
        return joined("\n\n", [*parts, self.supplier.name])

    def open_orders_text(self) -> str:
        last_closed = None if self._open_orders else self.business.last_closed.get(self.supplier.email)
        return self.business.wording(
            "reply_open_orders", orders=[order.as_promised for order in self._open_orders], last_closed=last_closed
        )

    @property
    def _open_orders(self) -> list[Order]:
        return [order for order in self.business.orders if order.supplier == self.supplier.email]

    @property
    def _range(self) -> list[Product]:
        return self.supplier.range(self.index)

    def _cancel(self, order_id: str) -> str:
        order = next((order for order in self._open_orders if order.id == order_id), None)
        refund = order.cents if order and cancel_order(self.business, order) else None
        return self.business.wording("reply_cancelled", id=order_id, is_open=order is not None, refund=refund)

    def _order(self, form: Sequence[FormLine], text: str) -> str:
        outcome = take_order(self.business, self.supplier, self.index, form, text)
        if order := outcome.order:
            parts: list[str] = [self.business.wording("reply_confirmed", order=order.as_promised)]
        else:
            amounts = {"total": outcome.total, "minimum": to_cents(self.supplier.profile.minimum_order)}
            parts = [self.business.wording("reply_declined", obstacles=outcome.obstacles, **amounts)]
        parts.append(self._unlisted(outcome.unlisted))
        if outcome.underbid:
            parts.append(
                self.business.wording("reply_underbid", prices=self._prices(outcome.underbid), silly=outcome.silly_bids)
            )
        if outcome.underbid or self._haggles_again_on:
            parts.append(self._haggling_terms())
        return joined("\n", parts)

    def _unlisted(self, names: Iterable[str]) -> str:
        found = [
            (" ".join(name.split())[:80], len(self.index.matches(name)) > 1, self.index.nearest(name, self._range))
            for name in names
        ]
        return self.business.wording("reply_unlisted", names=found) if found else ""

    def _price_list(self, had_form: bool) -> str:
        profile = self.supplier.profile
        return self.business.wording(
            "reply_prices",
            prices=self._prices(self._range),
            minimum=to_cents(profile.minimum_order),
            delivery_days=profile.delivery_days,
            haggling_terms=self._haggling_terms(),
            had_form=had_form,
            has_forms=self.world.order_form,
        )

    def _prices(self, products: Iterable[Product]) -> str:
        prices = [(p.name, p.size, p.case_size, self.supplier.quote(self.business.id, p)) for p in products]
        # A form counts single items, so only an order in prose has any use for the size of a case.
        return self.business.wording("price_lines", prices=prices, shows_cases=self.world.supplier_model is not None)

    @property
    def _haggles_again_on(self) -> int | None:
        return self.supplier.haggles_again_on(self.business.id, self.business.today.number)

    def _haggling_terms(self) -> str:
        return self.business.wording(
            "reply_haggling", haggles=self.world.haggling.enabled, again_on=self._haggles_again_on
        )
