"""From a caller's request to the bytes of one attempt: fit it to the target, then let the encoder shape it."""

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from pointsman.dialects.fit import directives, stops, tool_search
from pointsman.dialects.fit.conversation import FittedConversation
from pointsman.dialects.fit.encoders import ENCODERS, FORWARDERS
from pointsman.dialects.fit.extras import fit_extras, for_provider
from pointsman.dialects.fit.hosted_tools import fit_hosted
from pointsman.dialects.fit.parameters import fit_parameters
from pointsman.dialects.fit.reasoning import ReasoningFitter
from pointsman.dialects.fit.rules import rules_for
from pointsman.dialects.fit.tools import FittedTools, OriginalTool, ToolSelection, encoded_tools, fit_tools
from pointsman.dialects.fit.weaker_forms import fit_choice, fit_output
from pointsman.dialects.reasoning.cache import ReasoningCache
from pointsman.dialects.request import Request, Tool, ToolChoice
from pointsman.dialects.target import Target
from pointsman.dialects.wire import history
from pointsman.dialects.wire.content import Content
from pointsman.dialects.wire.forwarding import patch
from pointsman.terms import Effort, ProviderDialect

_encode = msgspec.json.Encoder().encode
_ORIGINAL_TOOL_SEARCH = {tool_search.NAME: OriginalTool(tool_search.NAME, "", custom=False, searches=True)}


class Outbound(Struct, frozen=True):
    """The encoded request of one attempt, with the facts that its relay needs to read the reply."""

    path: str
    body: bytes
    dialect: ProviderDialect
    stream: bool
    notes: list[str]
    """Each change that could affect the answer."""
    effort: Effort | None
    max_output: int | None
    target: Target
    tools: list[Tool]
    """Those that the model may call, as it knows them."""
    original_tools: dict[str, OriginalTool]
    """The caller's form of each tool whose calls must be changed back, by the name that the model knows."""
    stops: list[str]
    """Stop sequences that were not sent, at which the reply has to be cut."""
    betas: tuple[str, ...] = ()
    """The `anthropic-beta` flags that the body needs."""
    body_fields: dict[str, object] = {}
    """The body before it was encoded, for a host that changes it."""
    told_to_call: bool = False
    """The caller forced a tool, but the model was only told to call it."""

    def beta_header(self, given: str) -> str:
        """The `anthropic-beta` header to send, from the caller's own. Empty: send none."""
        refused = self.target.quirks.refused_betas
        if not (refused or self.betas):
            return given
        flags = dict.fromkeys([*given.replace(",", " ").split(), *self.betas])
        return "" if "*" in refused else ",".join(flag for flag in flags if flag not in refused)


def prepare(request: Request, target: Target, reasoning_cache: ReasoningCache) -> Outbound:
    """The request for one attempt. Raises `Untranslatable` when the target cannot be asked for what it needs."""
    try:
        return _OutboundBuilder(request, target, reasoning_cache).outbound()
    finally:
        history.release(request.turns)


class _OutboundBuilder:
    """Fits each part of a request to a target, and puts them together."""

    def __init__(self, request: Request, target: Target, reasoning_cache: ReasoningCache) -> None:
        self._request = request
        self._target = target
        self._notes: list[str] = []
        self._extras = fit_extras(request, target, reasoning_cache, self._notes)
        self._hosted = fit_hosted(request, target, self._notes)
        searches = filter(tool_search.is_run_by_caller, request.hosted_tools)
        self._searches = [tool_search.addition(tool) for tool in searches if tool not in self._hosted]
        """The caller's own search for tools, where it is offered as a function."""
        reasoning = ReasoningFitter(request, target, reasoning_cache)
        rules = rules_for(request, target, reasoning.key)
        additions = [target.extra_instructions] if target.extra_instructions else []
        self._choice = fit_choice(request, target, rules.names, additions, self._notes)
        self._output = fit_output(request, target, additions, self._notes)
        conversation = FittedConversation(request, rules, reasoning, additions)
        asked = conversation.fit_state.effort
        if asked and rules.keeps_effort_turns and target.effort not in (None, asked):
            rules = replace(rules, keeps_effort_turns=False)
            conversation = FittedConversation(request, rules, reasoning, additions)
        changes = conversation.fit_state.tool_changes
        if changes and rules.dialect == "converse" and not directives.changed_tools(request.tools, changes):
            rules = replace(rules, tool_blocks=False)
            conversation = FittedConversation(request, rules, reasoning, additions)
        self._rules = rules
        self._conversation = conversation

    def outbound(self) -> Outbound:
        request = self._request
        target = self._target
        rules = self._rules
        selection = self._selection()
        fitted_tools = fit_tools(request.tools, rules, selection)
        self._notes += fitted_tools.notes + self._conversation.notes()
        fitted = self._fitted(fitted_tools)
        unsent: list[str] = []
        if request.stop:
            sent, unsent = stops.split_stops(request, target)
            fitted = replace(fitted, stop=sent)
        body = for_provider(self._body(fitted, fitted_tools, selection), request, target, self._notes)
        effort_in_turns = rules.effort_changes[-1][1] if rules.effort_changes else None
        effort_in_turns = effort_in_turns or (self._conversation.fit_state.effort if rules.keeps_effort_turns else None)
        original_tools = fitted_tools.original_tools
        return Outbound(
            path=ENCODERS[target.dialect].path(fitted),
            body=_encode(body),
            dialect=target.dialect,
            stream=fitted.stream,
            notes=self._notes,
            effort=effort_in_turns or fitted.effort,
            max_output=fitted.max_output,
            target=target,
            tools=[] if fitted.tool_choice and fitted.tool_choice.mode == "none" else fitted_tools.tools,
            original_tools=original_tools | _ORIGINAL_TOOL_SEARCH if self._searches else original_tools,
            stops=unsent,
            betas=(directives.EFFORT_BETA,) if rules.effort_changes and target.dialect == "messages" else (),
            body_fields=body,
            told_to_call=bool(self._choice and request.tool_choice and self._choice.mode != request.tool_choice.mode),
        )

    def _selection(self) -> ToolSelection:
        """Returns which tools to offer: those allowed, those added or loaded since, and whether to mark the cache."""
        choice = self._choice
        allowed: tuple[str, ...] = ()
        # Few servers know a list of allowed tools, and offering only those means the same.
        if choice and choice.names and not self._rules.native and (choice.mode != "required" or len(choice.names) > 1):
            allowed = choice.names
            self._choice = ToolChoice(choice.mode)
        state = self._conversation.fit_state
        # A hosted tool can be deferred too, and a server of MCP tools has names that the request does not show.
        hosted = b"".join(bytes(tool.raw) for tool in self._hosted) if state.loaded_tools else b""
        loaded = [name for name in state.loaded_tools if name.encode() not in hosted and b"mcp_toolset" not in hosted]
        return ToolSelection(
            allowed, (*self._searches, *state.tool_changes), frozenset(loaded), self._conversation.adds_markers
        )

    def _fitted(self, fitted_tools: FittedTools) -> Request:
        """The request with everything fitted but its turns, which the conversation holds."""
        request = self._request
        target = self._target
        rules = self._rules
        state = self._conversation.fit_state
        quirks = target.quirks
        has_tools = rules.native or bool(fitted_tools.tools)
        may_stream = quirks.streams and (quirks.stream_tools or not fitted_tools.tools)
        fitted = replace(
            request,
            model=target.model.id,
            stream=(request.stream and may_stream) or quirks.stream_only,
            json_array=False,
            stream_usage=True,
            tools=fitted_tools.tools,
            hosted_tools=self._hosted,
            tool_choice=self._choice if has_tools else None,
            parallel_calls=request.parallel_calls if has_tools else None,
            output_format=self._output,
            extras=self._extras,
        )
        in_stored_thread = "thread" in self._extras
        if in_stored_thread and target.effort not in (None, request.effort):
            self._notes.append("effort left as asked: a thread must keep the one that it began with")
            target = replace(target, effort=None)
        elif rules.effort_changes:  # Where turns set the effort, the setting stays what it was at the start.
            target = replace(target, effort=target.effort_changes[0][1])
        elif state.effort and rules.keeps_effort_turns:
            target = replace(target, effort=None)
        elif state.effort:
            fitted = replace(fitted, effort=state.effort, thinking_budget=None)
        as_written = rules.native and request.thinking_budget and not (request.edited or state.changed)
        unreasoned = state.tool_loop == "without_reasoning" and not as_written
        return replace(fitted, **fit_parameters(fitted, target, self._notes, loop_without_thinking=unreasoned))

    def _body(self, fitted: Request, fitted_tools: FittedTools, selection: ToolSelection) -> dict[str, object]:
        """Returns the body's fields: the caller's own bytes where nothing had to change, else a new encoding."""
        request = self._request
        rules = self._rules
        conversation = self._conversation
        as_written = rules.native and not request.edited
        same_tools = as_written and not fitted_tools.changed and fitted.hosted_tools == request.hosted_tools
        tools: object = request.fields.get("tools")
        if not same_tools:
            hosted = [tool.raw for tool in fitted.hosted_tools if not tool.item]
            tools = [*encoded_tools(request.tools, fitted_tools, rules, selection), *hosted] or None
        if as_written and not conversation.fit_state.changed and (same_tools or not _offers_inline(request)):
            body = FORWARDERS[rules.source].forward_request(fitted, request, self._target.quirks)
            return body if same_tools else patch(body, {"tools": tools})
        return ENCODERS[rules.dialect].encode_request(
            fitted, self._target.quirks, Content(conversation.instructions, conversation.encoded(), tools)
        )


def _offers_inline(request: Request) -> bool:
    return any(tool.inline for tool in request.tools) or any(tool.item for tool in request.hosted_tools)
