"""Embeddings and plain completions in the router. Nothing is chosen, but fences, pools and budgets apply."""

from difflib import get_close_matches

from msgspec.structs import replace

from pointsman import policy, signals
from pointsman.catalog.registry import Registry
from pointsman.dialects import ReasoningCache, ReplyMeta, Target
from pointsman.dialects.nonchat.embeddings import EmbeddingProgress
from pointsman.dialects.nonchat.request import CompletionRequest, EmbeddingRequest, NonChatRequest
from pointsman.dialects.request import Request
from pointsman.errors import RequestError
from pointsman.money import Usage
from pointsman.policy import pins
from pointsman.router.retry_loop import RetryLoop
from pointsman.router.routed_request import RoutedRequest
from pointsman.upstream import Attempt
from pointsman.upstream.nonchat import BATCHES_AT_ONCE, CompletionAttempt, EmbeddingAttempt

_MOST_LISTED = 20


class RoutedNonChat(RoutedRequest):
    """An embedding or a completion on its way to the model that it names, or to a member of that pool."""

    _progress: EmbeddingProgress | None = None

    async def _route(self) -> RetryLoop:
        request = self._request
        assert isinstance(request, NonChatRequest)
        context = self._context
        registry = context.settings.registry.with_embeddings
        context.settings = replace(context.settings, registry=registry)
        found, context.judge_input = signals.read(request, self._headers)
        # A few hundred names spread calls over a pool, and cannot crowd real conversations out of any table.
        conversation = f"{found.session or found.conversation[:2]}/{request.purpose}"
        context.signals = replace(found, purpose=request.purpose, conversation=conversation, tokens=request.tokens)
        self.session = found.session
        _check_model(found.model, registry, embeds=isinstance(request, EmbeddingRequest))
        rules = replace(context.settings.policy, overflow="move", vendor_leads=False)
        decision = policy.decide(context.signals, None, registry, rules, context.take_snapshot())
        context.decision = replace(decision, effort=None)
        context.snapshot = None  # Replay passes over a row without one, and no other setting would move this call.
        if isinstance(request, EmbeddingRequest):
            self._progress = EmbeddingProgress(request)
        retry_loop = RetryLoop(context, request, request.tokens, context.decision, rules, new_attempt=self._new_attempt)
        await retry_loop.reserve()
        return retry_loop

    def _new_attempt(
        self, request: Request, target: Target, meta: ReplyMeta, reasoning_cache: ReasoningCache
    ) -> Attempt:
        if isinstance(request, CompletionRequest):
            return CompletionAttempt(request, target, meta, reasoning_cache)
        assert self._progress
        at_once = 1 if target.model.name in self._context.settings.max_calls else BATCHES_AT_ONCE
        return EmbeddingAttempt(self._progress, target, meta, reasoning_cache, at_once=at_once)

    def _record_served(self, retry_loop: RetryLoop, usage: Usage, error: BaseException | None) -> None:
        model = retry_loop.model
        on_credits = model.provider.gateway and self._context.signals.billing == "credits"
        self._record(
            error,
            model=model.name,
            payer="credits" if on_credits else model.payer,
            usage=self._progress.usage if self._progress else usage,
            first_token=self._first_token,
        )


def _check_model(name: str, registry: Registry, *, embeds: bool) -> None:
    """Refuses a name that is not that of a model of the right kind, and lists those that are."""
    model = pins.resolve(name, registry)
    if model and model.embedding == embeds:
        return
    fit = [one.name for one in registry.models.values() if one.embedding == embeds]
    fit += [pool for pool, members in registry.pools.items() if members[0].model in fit]
    kind = "embedding" if embeds else "completion"
    if model and embeds:
        problem = f'{model.name} is not an embedding model. If it is one, set `"embedding": true` in its `model_info`.'
    elif model:
        problem = f"{model.name} is an embedding model, and is served only at /v1/embeddings."
    elif pins.is_automatic(name, registry):
        why = "vectors of different models cannot be mixed" if embeds else "a prompt is written for one model"
        problem = f"The router never chooses the {kind} model, because {why}."
    else:
        near = get_close_matches(name[: pins.NAME_SHOWN], fit, n=1)
        problem = f"The model {pins.quoted(name)} is not registered.{f' Did you mean {near[0]}?' if near else ''}"
    marked = ', with `"embedding": true` in its `model_info`' if embeds else ""
    advice = f"Name one of: {', '.join(fit[:_MOST_LISTED])}." if fit else f"Add one to `models` in config.json{marked}."
    raise RequestError(f"{problem} {advice}", code="model_capability" if model else "unknown_model")
