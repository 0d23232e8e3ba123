"""Which model to call and how, and how much a run may spend."""

import os
import re
from typing import ClassVar, Literal
from urllib.parse import urlsplit

from pydantic import Field, JsonValue, field_validator

from simlib.core.errors import InputError
from simlib.core.settings import Settings

OPENAI_URL = "https://api.openai.com/v1"
Api = Literal["chat", "responses", "anthropic"]

# How a model is reached, as opposed to what it is asked. A resume may change these.
CONNECTION_FIELDS = frozenset(
    {"base_url", "api_key_env", "prices", "reports_cost", "timeout_seconds", "retry_seconds", "backoff_seconds"}
    | {"strip", "cache_markers", "check_prompt_size", "check_replies"}
)


def origin(url: str) -> str:
    """The server that an address leads to."""
    parts = urlsplit(url.strip().lower())
    return f"{parts.scheme}://{parts.netloc}"


class Prices(Settings):
    """Dollars per million tokens."""

    input: float = Field(ge=0, le=1e6)
    output: float = Field(ge=0, le=1e6)
    cached: float | None = Field(None, ge=0, le=1e6)
    """For input read from the provider's cache; the input price if left out."""
    cache_write: float | None = Field(None, ge=0, le=1e6)
    """For input written to that cache, where it costs more; the input price if left out."""

    def cost(self, prompt: float, cached: float, completion: float, written: float = 0) -> float:
        special = ((cached, self.cached), (written, self.cache_write))
        difference = sum(tokens * (price - self.input) for tokens, price in special if price is not None)
        return (prompt * self.input + difference + completion * self.output) / 1e6


class ModelSettings(Settings):
    name: str = Field(min_length=1, max_length=200)
    """The model's name at the endpoint."""
    label: str | None = Field(None, min_length=1, max_length=100)
    """What results call it. Two blocks with different labels are different entries, whatever else they share."""
    api: Api | None = None
    """The provider's API; chosen from the address if left out."""
    base_url: str | None = None
    """Any OpenAI-compatible endpoint; OpenAI's own if left out."""
    api_key_env: str | None = None
    """The name of the variable that holds the key. OPENAI_API_KEY is the default for OpenAI alone."""
    prices: Prices | None = None
    """Used when the provider does not report a cost."""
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
    """How instructor asks for a typed answer. `auto` is `md_json` for Claude and `json_schema` for the rest."""
    cache_markers: bool | None = None
    """Mark the prompt for Anthropic's cache. On for Claude unless set."""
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
        return url.strip().rstrip("/").removesuffix("/chat/completions")

    @field_validator("api_key_env")
    @classmethod
    def _name_not_key(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]{0,63}|[a-z_]{1,32}", name):
            raise ValueError("takes the name of an environment variable, such as OPENROUTER_API_KEY, never the key")
        return name

    @field_validator("extra_body")
    @classmethod
    def _leaves_the_request_alone(cls, body: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if taken := body.keys() & {"model", "messages", "tools", "tool_choice", "response_format", "stream", "n"}:
            raise ValueError(f"cannot hold {', '.join(sorted(taken))}, which simlib sets")
        return body

    @property
    def url(self) -> str:
        return self.base_url or OPENAI_URL

    @property
    def chosen_api(self) -> Api:
        return self.api or "chat"

    @property
    def shown_name(self) -> str:
        return self.label or self.name

    @property
    def key_variable(self) -> str | None:
        return self.api_key_env or ("OPENAI_API_KEY" if self.url == OPENAI_URL else None)

    @property
    def output_cap(self) -> int | None:
        return self.max_completion_tokens or self.max_tokens

    @property
    def output_cap_key(self) -> str:
        return "model.max_completion_tokens" if self.max_completion_tokens else "model.max_tokens"

    @property
    def is_claude(self) -> bool:
        return "claude" in self.name.lower()

    @property
    def is_openrouter(self) -> bool:
        return urlsplit(self.url).hostname == "openrouter.ai"

    @property
    def has_known_cost(self) -> bool:
        reports = self.is_openrouter if self.reports_cost is None else self.reports_cost
        return reports or self.prices is not None

    def api_key(self, setting: str = "model") -> str | None:
        """The key from the environment; None for an endpoint that was given none."""
        if self.base_url is None and os.environ.get("OPENAI_BASE_URL", OPENAI_URL).rstrip("/") not in ("", OPENAI_URL):
            raise InputError(
                f"OPENAI_BASE_URL is set, but a run must name its own endpoint: set {setting}.base_url "
                f"(and {setting}.api_key_env if it needs a key)."
            )
        if (variable := self.key_variable) is None:
            return None
        if self.base_url is None and not variable.upper().startswith("OPENAI_"):
            raise InputError(
                f"{setting} names the key in {variable}, but no address for it. Set {setting}.base_url; "
                f"for OpenAI itself, that is {OPENAI_URL}."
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
