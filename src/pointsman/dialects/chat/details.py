"""Seals in a Chat message: `reasoning_details`, and Google's `extra_content`."""

from pointsman.dialects import seals
from pointsman.dialects.chat.common import present
from pointsman.dialects.chat.wire import Detail, Extra
from pointsman.dialects.request import Seal

GOOGLE = "google:"
"""The id of a seal that came in `extra_content` and has to go back there."""


def detail_seal(detail: Detail) -> Seal | None:
    data = detail.signature or detail.data
    if not data:
        return None
    return seals.unpack(data, "chat", id=f"{detail.format or ''}:{detail.id or ''}", redacted=not detail.signature)


def extra_seal(extra: Extra | None) -> Seal | None:
    if extra and extra.google and extra.google.thought_signature:
        return seals.unpack(extra.google.thought_signature, "chat", id=GOOGLE)
    return None


def add_details(details: list[dict[str, object]], seal: Seal, text: str = "", call_id: str = "") -> None:
    """Each entry repeats the text that it seals, since `reasoning_content` does not show where a block ends."""
    form, _, id = seal.id.partition(":") if seal.dialect == "chat" else ("", "", call_id)
    data = seals.pack(seal, "chat")
    encrypted = seal.redacted if seal.dialect == "chat" else not text
    if encrypted and text:
        kind = "summary" if "responses" in form else "text"
        details.append(present(type=f"reasoning.{kind}", format=form or None, index=len(details)) | {kind: text})
    if encrypted:
        entry = present(type="reasoning.encrypted", data=data)
    else:
        entry = present(type="reasoning.text", text=text, signature=data)
    details.append(entry | present(id=id or None, format=form or None, index=len(details)))
