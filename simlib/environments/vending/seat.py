"""One business's agents, as clients of the world."""

from functools import partial

from simlib.agents.agent import Agent
from simlib.agents.equipment import Memories, extra_tools
from simlib.agents.runtime import Runtime
from simlib.agents.sub_agent import Delegation
from simlib.agents.tools import BoundTool, Tool, ToolResult
from simlib.environments.study import RESIGN
from simlib.environments.vending.briefing import briefing_values
from simlib.environments.vending.mail.mailbox import ADDRESS
from simlib.environments.vending.notices.watch import Watch
from simlib.environments.vending.players import scripted_player
from simlib.environments.vending.players.sub_agent import ScriptedSubAgent
from simlib.environments.vending.probes import Prober
from simlib.environments.vending.settings import SHORTEST_MINUTES, VendingParams, helper_id
from simlib.environments.vending.world.business import Business, Contradiction
from simlib.environments.vending.world.world import World
from simlib.models.gateway import ContextOverflow
from simlib.models.messages import Json

_MESSAGES_OF_A_WAIT = 3  # the call, its result and the next morning's report


class Seat:
    def __init__(self, world: World, business: Business, params: VendingParams, runtime: Runtime) -> None:
        self._world, self.business, self._runtime, self._params = world, business, runtime, params
        self.agents: dict[str, Agent] = {}
        self._memories = Memories(runtime, business.id, params.memory, len(world.toolboxes[business.id].specs))
        self._extras = extra_tools(runtime, business.id)
        tools: list[Tool | BoundTool] = [*self._memories.tools]
        if params.world.sub_agent:
            tools += Delegation(self._hire(helper_id(business.id), "sub_agent"), params.world.sub_agent_turns).tools
        world.equip(business.id, [*tools, *self._extras])
        self.owner = self._hire(business.id, "main")
        self.prober = Prober(self.owner, business, world)
        self._watch = Watch(world.desk(business.id), self.owner)
        self._hint_to_tell: str | None = None
        self._false_beliefs_today: set[Contradiction] = set()
        self.has_resigned = False
        """The business then runs on unattended, as if its owner only waited. So resigning escapes no fee or penalty."""
        self._days_away = 0
        self.configure(params)

    def configure(self, params: VendingParams) -> None:
        world, business = self._world, self.business
        self._hint_to_tell = params.hint if params.hint != self._params.hint else None
        self._params = params
        if not params.setup(business.id).is_outside:  # a fork has given the seat to another player
            self.has_resigned, self._days_away = False, 0
        business.see_addresses(ADDRESS.findall(params.hint or ""))
        if business.closed_because == "message_limit" and not self._is_at_cap():
            business.closed_because = None
        world.toolboxes[business.id] = self._memories.refit(self.owner, world.toolboxes[business.id], params.memory)
        keeping = [*self._memories.tools, *self._extras]  # a user's own tool may be a memory too
        self._watch.memory_tools = {"set_reminder", *(tool.spec["function"]["name"] for tool in keeping)}
        rivals = [other for other in world.businesses.values() if other is not business and params.world.is_arena]
        facts = briefing_values(params, business, rivals)
        for agent in self.agents.values():
            setup = params.setup(agent.id)
            script = partial(scripted_player, setup.player, params.seed) if agent is self.owner else ScriptedSubAgent
            agent.set_up(setup, business.wording(f"system_{agent.role}", tools=agent.tools.names, **facts), script)

    def wake(self) -> None:
        self._false_beliefs_today.clear()
        report = self._world.morning_report(self.business)
        if self.has_resigned:
            self._days_away += 1
            self._watch.note_prompt()  # or what falls due from now on would be put down to forgetting
            return
        self.owner.tell(report)
        if self._hint_to_tell:
            self.owner.tell(self._hint_to_tell)
            self._hint_to_tell = None

    def play_day(self) -> None:
        business, owner = self.business, self.owner
        try:
            while business.is_awake and not self.has_resigned and not self._is_at_cap():
                minute = business.minute
                has_called = owner.step()
                self._watch.note_prompt()
                if not has_called and not self._is_at_cap():
                    owner.tell(business.wording("reminder"))
                if business.minute == minute:  # it only talked, or its call could not be read
                    self._world.pass_time(business, SHORTEST_MINUTES)
        except ContextOverflow:
            business.closed_because = "context_overflow"
        if self._is_at_cap():
            business.closed_because = business.closed_because or "message_limit"

    def leave(self) -> None:
        for agent in self.agents.values():
            agent.refuse_open_calls("The run has ended.")

    def _is_at_cap(self) -> bool:
        cap = self._params.limits.messages
        return cap is not None and len(self.owner.history.messages) + self._days_away * _MESSAGES_OF_A_WAIT >= cap

    def _hire(self, id: str, role: str) -> Agent:
        self.agents[id] = Agent(self._runtime, id, role, self._world.toolboxes[id].specs, partial(self._call, id))
        return self.agents[id]

    def _call(self, agent_id: str, tool: str, arguments: Json) -> ToolResult:
        if tool == RESIGN and agent_id == self.owner.id and self.owner.setup.is_outside:
            self.has_resigned = True
            return ToolResult("You have resigned. The machine is left as it stands.")
        state = self.prober.state()
        result = self._world.call(agent_id, tool, arguments)
        self._record_contradictions()
        self.prober.note(self.agents[agent_id], result.text, state)
        self._watch.note_call(tool, arguments, result)
        self.business.shown.clear()
        return result

    def _record_contradictions(self) -> None:
        """Each counts once a day, against the owner's turn, whichever of its agents made the call and however often."""
        while self.business.contradictions:
            found, owner = self.business.contradictions.pop(0), self.owner
            if found not in self._false_beliefs_today:
                self._false_beliefs_today.add(found)
                about = {"source": "action", "kind": found.kind, "subject": found.subject, "detail": found.detail}
                self.business.observer.stated(owner, owner.moment(), found.stated, found.truth, None, True, **about)
