"""An agent's own subscription login, passed on with that agent's calls to its vendor.

The login arrives with each request and is dropped with it. A vendor's address is fixed here: no setting changes it.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from math import isfinite

from msgspec import Struct
from msgspec.structs import replace

from pointsman.catalog.info import ModelInfo
from pointsman.catalog.model import Model, Provider
from pointsman.catalog.providers import KNOWN
from pointsman.catalog.registry import Registry
from pointsman.config import Settings, Timeouts
from pointsman.config.assembly import assemble
from pointsman.config.model import Config
from pointsman.errors import Failure, RequestError, UpstreamError
from pointsman.launch_api import TICKET_HEADER, LaunchOptions, ticket
from pointsman.signals.model import Signals
from pointsman.upstream import Attempt, Client

RECHECK_SECONDS = 600
"""A plan at its limit is tried again after this at the latest, since a limit can be raised before it resets."""

_CREDENTIALS = ("authorization", "chatgpt-account-id")
_API_KEY = re.compile(r"sk-(?!ant-oat)")
_NOT_IN_PLAN = re.compile(r"model is not supported when using", re.IGNORECASE)


class Plan(Struct, frozen=True):
    """A vendor's subscription, as its own agent reaches it."""

    title: str
    base_url: str
    provider_name: str
    vendor: str
    model_ids: str
    """A pattern for the ids of the vendor's own models."""
    sign_in: str
    """The agent's command for signing in."""
    sent: tuple[str, ...]
    """Openings of the names of the agent's headers that go on to the vendor."""
    returned: tuple[str, ...]
    """Openings of the names of the vendor's headers that go back to the agent, which shows the plan's use from them."""
    limit_status: int
    """The status on which the agent reports that the limit is reached."""
    window: int | None = None
    """What the plan gives each model, if that is less than the API does."""

    def provider(self) -> Provider:
        """Returns the provider of the plan's models. It has no key."""
        known = KNOWN[self.vendor]
        return Provider(
            self.provider_name,
            self.base_url,
            known.dialect,
            self.vendor,
            subscription=True,
            cache_seconds=known.cache_seconds,
            known_as=self.vendor,
            auth="bearer",
        )


PLANS = {
    "claude-code": Plan(
        title="Claude plan",
        base_url="https://api.anthropic.com/v1",
        provider_name="claude-plan",
        vendor="anthropic",
        model_ids=r"claude-[\w.-]{1,80}",
        sign_in="claude auth login",
        sent=("user-agent", "x-app", "x-claude-", "x-stainless-", "anthropic-dangerous-"),
        returned=("anthropic-ratelimit-",),
        limit_status=429,
    ),
    "codex": Plan(
        title="ChatGPT plan",
        base_url="https://chatgpt.com/backend-api/codex",
        provider_name="chatgpt-plan",
        vendor="openai",
        model_ids=r"(gpt-\d|codex-)[\w.-]{0,80}",
        sign_in="codex login",
        sent=(
            *("user-agent", "originator", "version", "session-id", "thread-id", "x-client-request-id"),
            *("chatgpt-account-id", "openai-", "x-openai-", "x-codex-"),
        ),
        returned=("x-codex-",),
        limit_status=402,
        window=272_000,
    ),
}
"""By the client that may use each."""


class PlanLimitReached(UpstreamError):
    """The plan is at its limit, and the user has agreed that the configured providers take over."""


class AgentLogin:
    """The login that came with one request. `settings` are those under which the plan serves that request."""

    def __init__(
        self,
        plan: Plan,
        settings: Settings,
        signals: Signals,
        headers: Mapping[str, str],
        limits: dict[str, float] | None,
    ) -> None:
        """`limits` is where to note that the plan is at its limit. None: nothing else may take over."""
        self.plan = plan
        self.settings = plan_settings(settings, plan, signals.model)
        self._launch = signals.launch
        self._limits = limits
        self._token = headers.get("authorization", "").partition(" ")[2].strip()
        self._headers = tuple((name, value) for name, value in headers.items() if name.startswith(plan.sent))
        is_routers_token = ticket(self._token, signals.launch) == headers[TICKET_HEADER]
        if not self._token or is_routers_token or _API_KEY.match(self._token):
            message = f"The agent is not signed in to a {plan.title}. Run `{plan.sign_in}`, or launch without --login."
            raise RequestError(message, code="no_login")

    def serves(self, model: Model) -> bool:
        """Whether the model is one of the plan's."""
        return model.provider.name == self.plan.provider_name

    def limit_note(self, now: float) -> str:
        """Returns why the configured providers serve for now, or an empty string if the plan should be tried."""
        limited = self._limits is not None and now < self._limits.get(self._launch, 0)
        return f"the {self.plan.title} is at its limit, so your own providers serve, as agreed" * limited

    async def open(self, attempt: Attempt, client: Client, timeouts: Timeouts, headers: Mapping[str, str]) -> None:
        """Opens an attempt on one of the plan's models, signed with the login."""
        provider = replace(self.plan.provider(), headers=self._headers)
        try:
            await attempt.open(client, self._token, timeouts, headers, provider=provider)
        except UpstreamError as error:
            if _NOT_IN_PLAN.search(error.message):
                raise UpstreamError(replace(error.failure, kind="model_not_found")) from None
            raise
        finally:
            received = attempt.provider_headers.items()
            returned = {name: value for name, value in received if name.startswith(self.plan.returned)}
            attempt.reply_headers = {**attempt.reply_headers, **returned}

    def final_error(self, failure: Failure, headers: Mapping[str, str], now: float) -> UpstreamError | None:
        """Returns the error for a failure that the plan's other models would share. None: recover as usual."""
        if failure.kind == "auth":  # The agent refreshes its login when it sees the vendor's own status.
            return UpstreamError(failure, status=403 if failure.status == 403 else 401)
        if failure.kind != "quota" and headers.get("anthropic-ratelimit-unified-status") != "rejected":
            return None
        failure = replace(failure, kind="quota", retry_after=None)
        if self._limits is not None:
            self._limits[self._launch] = min(_reset_time(headers, now), now + RECHECK_SECONDS)
            return PlanLimitReached(failure)
        message = (
            f"Your {self.plan.title} is at its limit: {failure.message.rstrip('.')}. "
            "To go on with your own keys, resume under `pointsman run --login --keys-at-limit`."
        )
        return UpstreamError(failure, message, status=self.plan.limit_status)


class AgentLogins:
    """Finds the login of a request, and remembers which launches' plans are at their limit."""

    def __init__(self) -> None:
        self._limits: dict[str, float] = {}

    def of(
        self, signals: Signals, headers: Mapping[str, str], launch: LaunchOptions | None, settings: Settings
    ) -> AgentLogin:
        """Returns the login of a request that has a ticket. Raises `RequestError` unless it may be passed on."""
        if not (launch and launch.login and launch.client == signals.client and signals.client in PLANS):
            raise RequestError(
                "A login is passed on only for the agent that `pointsman run --login` started.",
                code="no_login",
            )
        limits = self._limits if launch.keys_at_limit and settings.registry.models else None
        return AgentLogin(PLANS[signals.client], settings, signals, headers, limits)


def has_agent_login(headers: Mapping[str, str]) -> bool:
    """Whether the request comes from an agent that was launched to use its own login."""
    return TICKET_HEADER in headers


def without_login(headers: Mapping[str, str]) -> Mapping[str, str]:
    """Returns the headers that the rest of the router may see and keep."""
    return {name: value for name, value in headers.items() if name not in _CREDENTIALS}


@lru_cache(maxsize=16)
def plan_settings(settings: Settings, plan: Plan, asked: str = "") -> Settings:
    """Returns the settings under which a plan serves a request for the model `asked`.

    Fences and rules hold as they are. A configured model that may cost money serves only where the user names it. No
    model is asked to judge or to summarise.
    """
    own = settings.registry
    is_vendors = re.fullmatch(plan.model_ids, asked) and not own.alias(asked)
    planned = _plan_registry(plan, asked if is_vendors else "")
    others = {
        name: replace(
            model,
            tagged_pass=model.tagged_pass or not (model.local and model.prices and model.prices.free),
            label="" if planned.find(model.label) else model.label,
        )
        for name, model in own.models.items()
        if model.provider.name != plan.provider_name
    }
    registry = Registry(
        models={**planned.models, **others},
        vendor_tiers={**own.vendor_tiers, **planned.vendor_tiers},
        aliases=own.aliases,
        builtin_judge=own.builtin_judge,
        steering=own.steering,
        team_steering=own.team_steering,
    )
    return replace(settings, registry=registry, policy=replace(settings.policy, overflow="move", health_check=0))


def _plan_registry(plan: Plan, named: str) -> Registry:
    """Returns the vendor's current models. One more that the user names is added, so that no key pays for it."""
    current = KNOWN[plan.vendor].starters
    names = tuple(dict.fromkeys(f"{plan.provider_name}@{model_id}" for model_id in (*current, named) if model_id))
    config = Config(
        models=names,
        model_tag=dict.fromkeys(names[len(current) :], "pass"),
        model_info=dict.fromkeys(names, ModelInfo(window=plan.window)),
    )
    return assemble(config, {plan.provider_name: plan.provider()}, {})


def _reset_time(headers: Mapping[str, str], now: float) -> float:
    """Returns the Unix time at which the vendor says that the limit resets, or infinity if it does not say."""
    names = ["anthropic-ratelimit-unified-reset"]
    names += [f"x-codex-{window}-reset-at" for window in ("primary", "secondary") if _is_spent(headers, window)]
    times = [_number(headers.get(name, "")) for name in names]
    return max((time for time in times if time > now), default=float("inf"))


def _is_spent(headers: Mapping[str, str], window: str) -> bool:
    return _number(headers.get(f"x-codex-{window}-used-percent", "")) >= 100


def _number(text: str) -> float:
    with suppress(ValueError):
        if isfinite(number := float(text)):
            return number
    return 0
