"""Which model to call and how, and how much a run may spend."""

import os
import re
from typing import ClassVar, Literal
from urllib.parse import urlsplit

from pydantic import Field, JsonValue, field_validator

from simlib.core.errors import InputError
from simlib.core.settings import Settings
from simlib.models.prices import Prices, listed_prices

OPENAI_URL = "https://api.openai.com/v1"
ANTHROPIC_URL = "https://api.anthropic.com/v1"
# The providers that need no address, with the word that their variables start with.
OWN_ADDRESSES = {OPENAI_URL: "OPENAI", ANTHROPIC_URL: "ANTHROPIC"}
# Anthropic's API needs a cap, which includes thinking. Every current model allows this one.
ANTHROPIC_CAP = 32_000

Api = Literal["chat", "responses", "anthropic"]

# How a model is reached, as opposed to what it is asked. A resume may change these.
CONNECTION_FIELDS = frozenset(
    {"base_url", "api_key_env", "prices", "reports_cost", "timeout_seconds", "retry_seconds", "backoff_seconds"}
    | {"stream", "strip", "cache_markers", "check_prompt_size", "check_replies"}
)


def origin(url: str) -> str:
    """The server that an address leads to."""
    parts = urlsplit(url.strip().lower())
    return f"{parts.scheme}://{parts.netloc}"


class ModelSettings(Settings):
    name: str = Field(min_length=1, max_length=200)
    """The model's name at the endpoint."""
    label: str | None = Field(None, min_length=1, max_length=100)
    """What results call it. Two blocks with different labels are different entries, whatever else they share."""
    api: Api | None = None
    """The provider's API; chosen from the address if left out."""
    base_url: str | None = None
    """Any endpoint of one of those APIs. Left out, it is Anthropic's for Claude, and otherwise OpenAI's."""
    api_key_env: str | None = None
    """The name of the variable that holds the key. Only OpenAI's and Anthropic's own addresses have a default."""
    prices: Prices | None = None
    """Used when the provider does not report a cost, in place of the built-in ones."""
    reports_cost: bool | None = None
    """Whether replies carry `usage.cost`, which lets a cost limit work without prices. True for OpenRouter."""
    temperature: float | None = Field(None, ge=0, le=2)
    """Like the next four, sent only if set."""
    max_tokens: int | None = Field(None, ge=1, le=10**7)
    max_completion_tokens: int | None = Field(None, ge=1, le=10**7)
    reasoning_effort: str | None = None
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)
    """Further fields for every request."""
    structured_mode: Literal["auto", "json_schema", "tools", "json", "md_json"] = "auto"
    """How instructor asks for a typed answer. `auto` is `json_schema`, or `md_json` where that loses the cache."""
    stream: bool | None = None
    """Have replies streamed. On unless set, but for chat completions."""
    cache_markers: bool | None = None
    """Mark the prompt for Anthropic's cache. On for Claude and for Anthropic's API, unless set."""
    strip: list[str] = Field(default_factory=list)
    """Reasoning fields that this server refuses to have sent back."""
    check_prompt_size: bool = True
    """Pause if the reported prompt size shows that the server cut the prompt."""
    check_replies: bool = True
    """Ask again, then pause, when an output cap, a content filter or the tool-call parser spoils replies."""
    timeout_seconds: float = Field(300, gt=0, le=86_400)
    """The deadline for one attempt."""
    retry_seconds: float = Field(600, ge=0, le=86_400)
    """How long passing failures are retried before the run pauses."""
    backoff_seconds: float = Field(0.5, ge=0, le=60)
    """The first wait between attempts. It doubles, up to a minute."""

    @field_validator("base_url")
    @classmethod
    def _plain_http_url(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url.strip())
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or " " in parts.netloc:
            raise ValueError("must be an address such as http://127.0.0.1:8080/v1")
        if "api-version" in parts.query:
            raise ValueError(
                f"on Azure, use https://{parts.hostname}/openai/v1, with the deployment as the model's name"
            )
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise ValueError("is stored with the run, so it cannot hold a password or a query; use api_key_env")
        url = url.strip().rstrip("/").removesuffix("/chat/completions")
        if url.endswith(("/responses", "/messages")):
            raise ValueError("must stop before the route, at /v1; `api` chooses responses or anthropic")
        return ANTHROPIC_URL if url == origin(ANTHROPIC_URL) else url  # as Anthropic's own SDK spells it

    @field_validator("api_key_env")
    @classmethod
    def _name_not_key(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]{0,63}|[a-z_]{1,32}", name):
            raise ValueError("takes the name of an environment variable, such as OPENROUTER_API_KEY, never the key")
        return name

    @field_validator("extra_body")
    @classmethod
    def _leaves_the_request_alone(cls, body: dict[str, JsonValue]) -> dict[str, JsonValue]:
        prompt = {"messages", "input", "instructions", "system", "previous_response_id", "conversation"}
        if taken := body.keys() & {"model", "tools", "tool_choice", "response_format", "stream", "n", *prompt}:
            raise ValueError(f"cannot hold {', '.join(sorted(taken))}, which simlib sets")
        return body

    @property
    def url(self) -> str:
        is_anthropics = self.api == "anthropic" or self.name.lower().startswith("claude")
        return self.base_url or (ANTHROPIC_URL if is_anthropics else OPENAI_URL)

    @property
    def chosen_api(self) -> Api:
        if self.api:
            return self.api
        return "responses" if self._is_at_openai else "anthropic" if self._host == "api.anthropic.com" else "chat"

    @property
    def chosen_mode(self) -> str:
        """OpenAI and Anthropic put a schema at the head of the prompt, so each schema would have a cache of its own."""
        is_in_the_way = self.chosen_api != "chat" or self.is_claude or self.is_gpt
        return (
            ("md_json" if is_in_the_way else "json_schema") if self.structured_mode == "auto" else self.structured_mode
        )

    @property
    def is_streamed(self) -> bool:
        return self.chosen_api != "chat" if self.stream is None else self.stream

    @property
    def needs_strict_turns(self) -> bool:
        """Claude and GPT, on their own APIs, take a user's turn straight after a tool's result. A template may not."""
        return self.chosen_api == "chat" or not (self.is_claude or self.is_gpt)

    @property
    def shown_name(self) -> str:
        return self.label or self.name

    @property
    def key_variable(self) -> str | None:
        return self.api_key_env or (f"{OWN_ADDRESSES[self.url]}_API_KEY" if self.url in OWN_ADDRESSES else None)

    @property
    def output_cap(self) -> int | None:
        return self.max_completion_tokens or self.max_tokens

    @property
    def sent_cap(self) -> int | None:
        return self.output_cap or (ANTHROPIC_CAP if self.chosen_api == "anthropic" else None)

    @property
    def output_cap_key(self) -> str:
        return "model.max_completion_tokens" if self.max_completion_tokens else "model.max_tokens"

    @property
    def is_claude(self) -> bool:
        return "claude" in self.name.lower()

    @property
    def is_gpt(self) -> bool:
        return self._is_at_openai or re.match(r"(openai/)?(gpt-|o)\d", self.name.lower()) is not None

    @property
    def is_openrouter(self) -> bool:
        return self._host == "openrouter.ai"

    @property
    def _host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def _is_at_openai(self) -> bool:
        is_azure = self._host.endswith(".azure.com") and self.url.endswith("/openai/v1")
        return is_azure or f".{self._host}".endswith(".api.openai.com")

    @property
    def known_prices(self) -> Prices | None:
        return self.prices or listed_prices(self.url, self.name, self.extra_body)

    @property
    def has_known_cost(self) -> bool:
        reports = self.is_openrouter if self.reports_cost is None else self.reports_cost
        return reports or self.known_prices is not None

    def api_key(self, setting: str = "model") -> str | None:
        """The key from the environment; None for an endpoint that was given none."""
        provider = OWN_ADDRESSES.get(self.url)
        elsewhere = os.environ.get(f"{provider}_BASE_URL", "").rstrip("/") not in ("", self.url, origin(self.url))
        if self.base_url is None and elsewhere:
            raise InputError(
                f"{provider}_BASE_URL is set, but a run must name its own endpoint: set {setting}.base_url "
                f"(and {setting}.api_key_env if it needs a key)."
            )
        if (variable := self.key_variable) is None:
            return None
        owner = variable.upper().partition("_")[0]
        if provider and owner != provider and (self.base_url is None or owner in OWN_ADDRESSES.values()):
            raise InputError(
                f"{setting} would send the key in {variable} to {self.url}. Set {setting}.base_url to the address "
                f"that it is for, or {setting}.api_key_env to a variable whose name starts with {provider}_."
            )
        key = os.environ.get(variable, "").strip()
        if not key:
            raise InputError(
                f"{setting}.api_key_env: the environment variable {variable} is not set. Export it, name another "
                f"variable, or set {setting}.base_url for a local server that needs no key."
            )
        if not re.fullmatch(r"[!-~]+", key):
            raise InputError(f"{setting}.api_key_env: {variable} holds spaces or characters that no key has.")
        return key


class Limits(Settings):
    MAY_BE_BLANK: ClassVar = False

    tokens: int | None = Field(50_000_000, ge=1, le=10**15)
    """Input plus output tokens of the run's own model calls. Reaching it pauses the run."""
    cost_usd: float | None = Field(None, gt=0)
    """Dollars of the run's own model calls. Reaching it pauses the run."""
    wall_minutes: float | None = Field(None, gt=0)
    """Wall time since the run was started or last resumed. Reaching it pauses the run."""
    messages: int | None = Field(None, ge=1, le=10**15)
    """Messages in an agent's history. Reaching it ends the run by its rules."""
