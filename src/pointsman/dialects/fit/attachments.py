"""Media and foreign blocks, fitted to one target: sent, moved, retold as text, or replaced by a note."""

import re

from msgspec.structs import replace

from pointsman.dialects.fit.rules import FitRules
from pointsman.dialects.fit.survey import mapped
from pointsman.dialects.request import Foreign, Media, Part, Text, ToolResult, Turn
from pointsman.dialects.wire import unsupported
from pointsman.dialects.wire.converse_media import format_of
from pointsman.dialects.wire.tool_output import ToolOutput
from pointsman.terms import Capability, ProviderDialect

Notes = set[tuple[str, str]]
"""Changes, each as a heading and one thing that it applies to, or none."""

_NEEDS: dict[str, Capability] = {"image": "vision", "pdf": "pdf"}
_SIGNATURES = {"iVBORw0KGgo": "image/png", "/9j/": "image/jpeg", "R0lGOD": "image/gif", "UklGR": "image/webp"}
"""How each format's base64 begins."""
_USUAL_IMAGES = frozenset({*_SIGNATURES.values(), "image/jpg"})
_IMAGES: dict[ProviderDialect, frozenset[str]] = {"gemini": _USUAL_IMAGES | {"image/heic", "image/heif"}}
_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9()\[\]-]+")
_SHOWS_MEDIA = ("responses", "gemini")
"""The dialects in which the media of an assistant's turn can be shown to the model."""


def fit_attachments(turn: Turn, rules: FitRules, notes: Notes, *, newest: bool) -> Turn:
    """Returns `turn` as the target can read it.

    Raises `Untranslatable` for what it cannot be sent and may not go without.

    The media that a user attached to the `newest` turn are what the call is about, so they never become a note.
    """
    attached = turn.role == "user" and not any(type(part) is ToolResult for part in turn.parts)

    def fit(part: Part) -> Part:
        if (
            not rules.native
            and isinstance(part, Text | Media)
            and part.origin
            and unsupported.asks_citations(part.origin)
        ):
            notes.add((f"citations dropped: {rules.dialect} cannot cite a document", ""))
        if type(part) is Foreign and not _reads(part, rules):
            notes.add(("sent as text", part.type))
            return unsupported.retell(part, rules.dialect)
        if type(part) is not Media:
            return part
        part = _with_true_type(part)
        worth_moving = rules.may_hop and not (_is_refused(part, rules) or _is_odd_image(part, rules))
        if attached and not rules.native and (newest or worth_moving):
            unsupported.check_media(part, rules.dialect)
        if (attached and newest) or ((newest or rules.quirks.old_media) and _takes(part, turn.role, rules)):
            return part
        notes.add(("replaced by a note, as the model cannot take it", part.kind))
        source = part.name or part.url[:200]
        return Text(f"[{part.kind} left out: this model cannot take it{source and f' ({source})'}]", part.cache)

    turn = mapped(turn, fit)
    text_only = rules.dialect == "chat" or (rules.dialect == "converse" and rules.quirks.converse_family != "claude")
    return _with_media_after_results(turn) if text_only else turn


def with_document_names(turns: list[Turn], count: int) -> tuple[list[Turn], int]:
    """`turns` with a name that Converse accepts on each document, numbered on from `count`, and the new count."""

    def named(part: Part) -> Part:
        nonlocal count
        if type(part) is not Media or part.kind not in ("pdf", "file"):
            return part
        count += 1
        words = _NOT_IN_A_NAME.sub(" ", part.name[:100]).strip() or "Document"
        # Its format may have been known only by the old name's extension.
        return replace(part, name=f"{words} ({count})", mime=f"application/{format_of(part)}")

    return [mapped(turn, named) for turn in turns], count


def _reads(part: Foreign, rules: FitRules) -> bool:
    """Whether the target knows a block that has no neutral form."""
    if not rules.native or f"blocks.{part.type}" in rules.quirks.refuses:
        return False
    if part.type in ("tool_reference", "tool_addition", "tool_removal"):
        return not rules.quirks.plain_tools
    # Other makers' Messages servers record their searches under ids that Anthropic refuses.
    searched = part.type in ("server_tool_use", "web_search_tool_result")
    return not (searched and rules.quirks.hosted and b'"srvtoolu_' not in bytes(part.raw))


def _with_true_type(media: Media) -> Media:
    """Clients often guess an image's type from its name, and Claude refuses a wrong one."""
    if media.kind != "image":
        return media
    mime = next((mime for start, mime in _SIGNATURES.items() if media.data.startswith(start)), media.mime)
    return media if mime == media.mime else replace(media, mime=mime)


def _is_refused(media: Media, rules: FitRules) -> bool:
    return media.kind in rules.quirks.omit_media or _NEEDS.get(media.kind) in rules.lacks


def _is_odd_image(media: Media, rules: FitRules) -> bool:
    return media.kind == "image" and bool(media.data) and media.mime not in _IMAGES.get(rules.dialect, _USUAL_IMAGES)


def _takes(media: Media, role: str, rules: FitRules) -> bool:
    if _is_refused(media, rules):
        return False
    if rules.native and rules.dialect != "messages":
        return media.mime != "image/svg+xml"  # Servers read other formats than the usual ones, but none reads this.
    if role == "assistant" and rules.dialect not in _SHOWS_MEDIA:
        return False
    return not _is_odd_image(media, rules) and (rules.native or unsupported.carries(media, rules.dialect))


def _with_media_after_results(turn: Turn) -> Turn:
    """Moves a tool's media after the results, as the user's, for a target whose results hold only text."""
    parts: list[Part] = []
    moved: list[Part] = []
    end = 0
    for part in turn.parts:
        if type(part) is ToolResult:
            content = () if type(part.content) is ToolOutput else part.content
            if media := [inner for inner in content if type(inner) is Media]:
                moved += [Text(f"Attached to the result of tool call {part.call_id}:"), *media]
                left = [inner for inner in content if type(inner) is not Media]
                part = replace(part, content=[*left] or [Text("The result is attached to the next user message.")])
            end = len(parts) + 1
        parts.append(part)
    return replace(turn, parts=parts[:end] + moved + parts[end:]) if moved else turn
