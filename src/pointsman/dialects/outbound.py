"""From a caller's request to the bytes of one attempt: fit it to the target, then let the codec shape it."""

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from pointsman.dialects import gaps, instructions
from pointsman.dialects.book import SealBook
from pointsman.dialects.caching import fit_markers
from pointsman.dialects.codecs import CODECS
from pointsman.dialects.history import fit_turns, survey
from pointsman.dialects.intake import too_deep
from pointsman.dialects.parsing import OWN_FIELDS, STR, field
from pointsman.dialects.request import Request, Tool, ToolChoice
from pointsman.dialects.settings import fit_settings
from pointsman.dialects.target import Target
from pointsman.dialects.thoughts import Thoughts
from pointsman.dialects.tools import Origin, Toolbox
from pointsman.errors import Untranslatable
from pointsman.terms import AUTO, Dialect, Effort

_encode = msgspec.json.Encoder().encode


class Outbound(Struct, frozen=True):
    path: str
    body: bytes
    dialect: Dialect
    stream: bool
    notes: list[str]
    """Each change that could affect the answer."""
    effort: Effort | None
    max_output: int | None
    target: Target
    tools: list[Tool]
    """Those that the model may call, as it knows them."""
    origins: dict[str, Origin]


def prepare(request: Request, target: Target, book: SealBook) -> Outbound:
    """Raises `Untranslatable` when the target cannot be asked for what the request needs."""
    try:
        return _prepare(request, target, book)
    except RecursionError:  # Intake only samples a large body for depth.
        raise too_deep() from None


def _prepare(request: Request, target: Target, book: SealBook) -> Outbound:
    notes: list[str] = []
    toolbox = Toolbox(request, target)
    fitted = _fit(request, target, book, toolbox, notes)
    codec = CODECS[target.dialect]
    if request.dialect == target.dialect and not fitted.edited:
        body = codec.forward_request(fitted, request, target.quirks)
    else:
        body = codec.encode_request(fitted, target.quirks)
    for name in OWN_FIELDS:
        body.pop(name, None)
    if not target.quirks.stream_options:
        body.pop("stream_options", None)
    if target.billing and target.model.provider.gateway:
        body["pointsman_billing"] = target.billing
    callable_tools = [] if fitted.tool_choice and fitted.tool_choice.mode == "none" else fitted.tools
    return Outbound(
        codec.path(fitted),
        _encode(body),
        target.dialect,
        fitted.stream,
        notes,
        fitted.effort,
        fitted.max_output,
        target,
        callable_tools,
        toolbox.origins,
    )


def _fit(request: Request, target: Target, book: SealBook, toolbox: Toolbox, notes: list[str]) -> Request:
    own = request.dialect == target.dialect
    extras = _extras(request, target, book, notes)
    tools, choice = _offer(request, target, toolbox)
    if request.hosted_tools and not own:
        notes.append(f"hosted tools dropped: {gaps.listed(tool.type for tool in request.hosted_tools)}")

    found = survey(request.turns)
    turns = fit_turns(request, target, found, toolbox, Thoughts(request, target, book), notes)
    turns, tools = fit_markers(request, target, turns, tools, found.marked)
    if target.note:
        turns = instructions.with_note(turns, target.note)
    turns = instructions.placed(turns, request, target)

    fitted = replace(
        request,
        model=target.model.id,
        turns=turns if own and turns == request.turns else [turn for turn in turns if turn.parts],
        tools=tools,
        hosted_tools=request.hosted_tools if own else [],
        tool_choice=choice,
        parallel_calls=request.parallel_calls if own or tools else None,
        extras=extras,
        json_array=False,
        stream_usage=True,
        edited=request.edited or (own and (turns != request.turns or tools != request.tools)),
    )
    return replace(fitted, **fit_settings(fitted, target, notes))


def _extras(request: Request, target: Target, book: SealBook, notes: list[str]) -> dict[str, Raw]:
    if not request.extras and not request.tool_choice:
        return request.extras
    if request.dialect == target.dialect:
        _check_stored(request, target, book)
        kept = {name: raw for name, raw in request.extras.items() if name not in gaps.ROUTING}
    else:
        gaps.check_settings(request, target.dialect)
        kept = {}
    if dropped := [name for name in request.extras if name not in kept and name not in gaps.UNSPOKEN]:
        notes.append(f"settings dropped: {gaps.listed(dropped)}")
    return kept


def _check_stored(request: Request, target: Target, book: SealBook) -> None:
    """What a provider stores can be used only where it is known to be, or where the caller says that it is."""
    for name in gaps.STORED.intersection(gaps.demands(request)):
        holder = book.issuer(field(request.extras, name, STR, "")) if name == "previous_response_id" else None
        if holder != target.issuer and (holder or request.model in AUTO):
            raise Untranslatable(
                f"`{name}` points at something that this model's provider is not known to hold. "
                "Send the whole conversation, or name the model that holds it."
            )


def _offer(request: Request, target: Target, toolbox: Toolbox) -> tuple[list[Tool], ToolChoice | None]:
    tools, choice = toolbox.tools(), request.tool_choice
    if choice and choice.names and toolbox.origins:
        choice = replace(choice, names=tuple(map(toolbox.chosen, choice.names)))
    if request.dialect == target.dialect:
        return tools, choice
    if choice and choice.names and (choice.mode != "required" or len(choice.names) > 1):
        # Few servers know a list of allowed tools, and offering only those means the same.
        allowed = set(choice.names)
        tools, choice = [tool for tool in tools if tool.name in allowed], ToolChoice(choice.mode)
    return tools, choice if tools else None
