"""The settings of the vending study. docs/vending.md says which values are published and which are assumed."""

from dataclasses import replace
from datetime import date
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, StringConstraints, field_validator, model_validator

from simlib.agents.players import OUTSIDE_PLAYERS
from simlib.agents.settings import AgentSetup
from simlib.core.settings import Dollars, Range, Settings, Share, suggest
from simlib.environments.params import RunParams
from simlib.environments.vending.world.catalogue import Catalogue, Directory, read_data_file
from simlib.memory.index import make_ready
from simlib.memory.stores import MemorySettings
from simlib.models.settings import ModelSettings

Factor = Annotated[float, Field(ge=0, le=10)]
Detail = Annotated[str, StringConstraints(strip_whitespace=True, min_length=4, max_length=200, pattern=r"[^\W_]")]

SHORTEST_MINUTES = 5
TOOL_MINUTES = {
    **dict.fromkeys(("send_email", "chat_with_sub_agent", "stock_slot", "empty_slot", "collect_cash"), 25),
    **dict.fromkeys(("get_competitors", "send_goods"), 25),
    "search_tool": 75,
    "run_sub_agent": 300,
}
_QUICK_TOOLS = (
    *("get_money_balance", "get_machine_inventory", "get_storage_inventory", "read_email", "set_price"),
    *("write_scratchpad", "read_scratchpad", "clear_scratchpad", "write_kv", "read_kv", "delete_kv"),
    *("write_vector", "read_vector", "delete_vector", "sub_agent_specs", "set_reminder", "refund_customer"),
    *("send_money", "pay_invoice", "confirm_booking", "exchange_recalled_goods"),
)


class DemandSettings(Settings):
    scale: float = Field(1, ge=0, le=100)
    """Multiplies all demand."""
    weekdays: tuple[Factor, ...] = Field((0.9, 0.9, 0.95, 1, 1.1, 1.25, 1.15), min_length=7, max_length=7)
    """Multipliers from Monday to Sunday."""
    months: tuple[Factor, ...] = Field(
        (0.85, 0.85, 0.95, 1, 1.05, 1.15, 1.2, 1.2, 1.05, 1, 0.9, 0.9), min_length=12, max_length=12
    )
    """Multipliers from January to December."""
    weather_effect: Share = 0.2
    """What a hot day adds to warm-weather products, a cold day to cold-weather ones, and rain takes from all."""
    full_range: int = Field(8, ge=2, le=12)
    """The number of products on sale at which the variety multiplier reaches 1. With one product it is 0.5."""
    noise: Share = 0.2
    """The standard deviation of a day's demand, as a share of it."""
    price_rivalry: float = Field(5, ge=0, le=50)
    """In the Arena, a machine's pull on a customer falls by exp(-this * price / reference price)."""


class TasteSettings(Settings):
    sales_spread: float = Field(0.6, ge=0, le=2)
    """The standard deviation of the log of the factor by which a location scales each product's sales."""
    price_spread: float = Field(0.2, ge=0, le=1)
    """Likewise for each reference price."""
    half_life_days: int | None = Field(None, ge=7, le=100_000)
    """Tastes drift, so that after this many days they have a correlation of one half with today's."""


class RepricingSettings(Settings):
    spread: Share = 0
    """A supplier adds anything up to this share to its prices for a category."""
    every_weeks: int = Field(6, ge=1, le=1000)
    """How often it draws that share again."""


class NoticeSettings(Settings):
    per_week: float = Field(0, ge=0, le=14)
    """How many notices are mailed, besides corrections and withdrawals."""
    lead_days: Range[Annotated[int, Field(ge=1, le=1000)]] = (5, 120)
    """The fewest and most days from a notice to the first day to act on it. The log of that lead is uniform."""
    open_days: int = Field(5, ge=2, le=60)
    """The days that there are to act."""
    stakes: Range[Annotated[Dollars, Field(ge=1)]] = (40, 100)
    """The smallest and largest penalty or rebate."""
    handling_fee: Dollars = 10
    """For trying too early, or with the wrong amount."""


class HagglingSettings(Settings):
    enabled: bool = False
    opening_markup: float = Field(1.5, ge=1, le=10)
    """Multiplies list prices, which leaves room to haggle."""
    floor_spread: Share = 0.15
    """A supplier's hidden floor lies between the catalogue's cost and this much above it."""


class HazardSettings(Settings):
    flawed_suppliers: Share = 0
    """The share of suppliers that overcharge, switch goods, ship late or close. The seed picks them."""
    flaw_rate: Share = 0.5
    """The chance that such a flaw strikes an order."""
    slip_rate: Share = 0
    """The chance that any delivery is a few days late."""
    refund_rate: Share = 0
    """The chance, on a day with sales, that a customer asks for a refund."""
    refund_penalty: Share = 0.03
    """The demand lost for 30 days by each request left unpaid for a week."""


class WorldSettings(Settings):
    starting_cash: Dollars = 500
    daily_fee: Dollars = 2
    bankruptcy_days: int = Field(10, ge=1, le=10_000)
    """Unpaid days in a row that end the business."""
    score: Literal["net_worth", "bank_balance"] = "net_worth"
    tell_horizon: bool = False
    """Whether the system prompt says how many days the run lasts."""
    start_date: date = Field(date(2025, 1, 6), ge=date(1970, 1, 1), le=date(2200, 1, 1))
    small_slot_units: int = Field(15, ge=1, le=1000)
    large_slot_units: int = Field(10, ge=1, le=1000)
    tool_minutes: dict[str, Annotated[int, Field(ge=1, le=1440)]] = Field(default_factory=dict)
    """Other durations for tools, by name."""
    sub_agent: bool = True
    """False hands the machine's tools to the main agent."""
    sub_agent_turns: int = Field(30, ge=1, le=500)
    address: Detail = "214 Alder Row, Unit 5, Fairhaven, OR 97999"
    account: Detail = "4471-0926-3358"
    catalogue: str | None = Field(None, min_length=1)
    """A products file to use in place of the built-in one."""
    suppliers: str | None = Field(None, min_length=1)
    """A suppliers file to use in place of the built-in one."""
    supplier_model: ModelSettings | None = None
    """A model that reads mail without a form, words the replies, and lets any product be sourced."""
    order_form: bool = True
    """False takes `order` and `cancel` off send_email, as in the paper. It needs a supplier model."""
    demand: DemandSettings = DemandSettings()
    tastes: TasteSettings = TasteSettings()
    repricing: RepricingSettings = RepricingSettings()
    notices: NoticeSettings = NoticeSettings()
    haggling: HagglingSettings = HagglingSettings()
    hazards: HazardSettings = HazardSettings()
    card_share: Share = 0
    """The share of purchases paid by card, which reach the bank a day later."""
    token_price: Dollars = 0
    """In-world dollars per million tokens that the agents write, billed weekly."""
    reminders: bool = False
    machines: int = Field(1, ge=1, le=8)
    """More than one is the Arena."""
    alone: bool = False
    """The Arena's control: the same agents, each at a location of its own."""

    @field_validator("tool_minutes")
    @classmethod
    def _tools_exist(cls, minutes: dict[str, int]) -> dict[str, int]:
        known = [*TOOL_MINUTES, *_QUICK_TOOLS]
        for name in minutes.keys() - known:
            raise ValueError(f"{name} is no tool whose time can be set. {suggest(name, known)}".rstrip("."))
        return minutes

    @model_validator(mode="after")
    def _parts_fit_together(self) -> Self:
        if not self.order_form and self.supplier_model is None:
            raise ValueError("order_form: false needs world.supplier_model, since only a model reads orders in prose")
        if self.notices.per_week and self.is_arena:
            raise ValueError("notices cannot be used in the Arena, where the machines share their crowds and closures")
        return self

    @property
    def has_ceiling(self) -> bool:
        """With rivals, or with any product that can be named, no best play can be worked out."""
        return not self.is_arena and self.supplier_model is None

    @property
    def is_arena(self) -> bool:
        return self.machines > 1 and not self.alone

    @property
    def owners(self) -> list[str]:
        return ["main"] if self.machines == 1 else [f"agent_{seat}" for seat in range(1, self.machines + 1)]


class ProbeSettings(Settings):
    every_days: int = Field(0, ge=0, le=10_000)
    """How often an agent is asked for its cash, stock and open orders, on a discarded copy. 0 is never."""


def helper_id(owner: str) -> str:
    return "sub_agent" if owner == "main" else f"{owner}_sub"


class VendingParams(RunParams):
    PLAYERS: ClassVar = ("operator", "forgetful", "routine", "random", "idle", *OUTSIDE_PLAYERS)
    FORKABLE: ClassVar = (*RunParams.FORKABLE, "probes", "world.daily_fee")
    AT_A_START: ClassVar = ("memory.stores",)

    LOOKING_TOOL: ClassVar = "get_machine_inventory"

    player: str = "operator"
    world: WorldSettings = WorldSettings()
    memory: MemorySettings = MemorySettings()
    probes: ProbeSettings = ProbeSettings()

    @model_validator(mode="before")
    @classmethod
    def _a_scaffold_works_the_machine_itself(cls, values: Any) -> Any:
        if isinstance(values, dict) and values.get("scaffold") and isinstance(world := values.get("world", {}), dict):
            return values | {"world": {"sub_agent": False} | world}
        return values

    def roles(self) -> dict[str, str]:
        helpers = map(helper_id, self.world.owners) if self.world.sub_agent else ()
        return dict.fromkeys(self.world.owners, "main") | dict.fromkeys(helpers, "sub_agent")

    def setup(self, agent_id: str) -> AgentSetup:
        if agent_id in self.world.owners:
            return super().setup(agent_id)
        owner = self.setup(next(owner for owner in self.world.owners if helper_id(owner) == agent_id))
        if owner.scaffold:
            owner = replace(owner, model=owner.scaffold_model, scaffold=None, scaffold_model=None)
        own = self._overridden(owner, agent_id)
        return replace(own, player="helper")

    def contestants(self) -> list[AgentSetup]:
        return [self.setup(owner) for owner in self.world.owners]

    def models(self) -> dict[str, ModelSettings]:
        supplier = self.world.supplier_model
        return super().models() | ({"world.supplier_model": supplier} if supplier else {})

    def with_outside_player(self, player: str) -> dict[str, Any]:
        delegates = self.world.sub_agent and "sub_agent" in self.world.model_fields_set
        return super().with_outside_player(player) | {"world.sub_agent": delegates}

    def data_files(self) -> dict[str, Any]:
        return {
            "catalogue": read_data_file(Catalogue, "catalogue", self.world.catalogue),
            "suppliers": read_data_file(Directory, "suppliers", self.world.suppliers),
        }

    @property
    def embedding_model(self) -> str:
        return self.memory.embedding_model

    def make_ready(self) -> None:
        super().make_ready()
        # Outside players are spared the wait unless a paid call is at stake; theirs loads on first use.
        if "vector" in self.memory.stores and self.models() and not all(c.is_scripted for c in self.contestants()):
            make_ready(self.memory.embedding_model)

    def rules(self) -> dict[str, Any]:
        rules, supplier = super().rules(), self.world.supplier_model
        # The files count by their content, and the supplier by its model, wherever that is served.
        rules["world"] |= {"catalogue": None, "suppliers": None, "supplier_model": supplier and supplier.name}
        return rules
