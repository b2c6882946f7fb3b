"""Gemini's parts as they arrive, and the neutral parts that they become.

`WirePart` describes ordinary parts and refuses anything else, so an ordinary history decodes in one typed pass.
`read_part` takes the others one at a time and keeps what it does not know.
"""

from base64 import b64decode
from mimetypes import guess_type
from typing import Literal

from msgspec import DecodeError, Raw, Struct
from msgspec.json import Decoder, encode
from msgspec.structs import replace

from pointsman.dialects.gemini import spelling
from pointsman.dialects.request import Foreign, Media, Part, Reasoning, Seal, Text, ToolCall, ToolResult
from pointsman.dialects.wire import parsing, seals
from pointsman.dialects.wire.objects import EMPTY, as_text, opens
from pointsman.dialects.wire.tool_output import undecoded
from pointsman.dialects.wire.unsupported import GOOGLE_STORAGE
from pointsman.errors import RequestError

GENERATED_ID_PREFIX = "gen_call_"
"""Opens the id of a call that came without one. Such an id is not sent back to Gemini."""

_KINDS: dict[str, Literal["image", "pdf", "audio", "video"]] = {
    "image": "image",
    "audio": "audio",
    "video": "video",
    "application/pdf": "pdf",
}


class _File(Struct, gc=False):
    """Inline data, or the address of a file."""

    data: str | None = None
    fileUri: str | None = None
    file_uri: str | None = None
    mimeType: str | None = None
    mime_type: str | None = None
    displayName: str | None = None
    display_name: str | None = None

    def part(self) -> Text | Media:
        uri = self.fileUri or self.file_uri or ""
        mime = self.mimeType or self.mime_type or guess_type(uri)[0] or ""
        kind = _KINDS.get(mime) or _KINDS.get(mime.partition("/")[0]) or "file"
        name = self.displayName or self.display_name or ""
        if uri.startswith(GOOGLE_STORAGE):
            return Media(kind, mime, file_id=uri, name=name)
        if uri:
            return Media(kind, mime, url=uri, name=name)
        data = (self.data or "").replace("-", "+").replace("_", "/")
        data += "=" * (-len(data) % 4)
        if not data or mime.startswith(("text/", "application/json")):
            return self._document(mime, data)
        return Media(kind, mime, data, name=name)

    def _document(self, mime: str, data: str) -> Text:
        try:
            text = b64decode(data).decode(errors="replace")
        except ValueError:
            raise RequestError("Invalid `inlineData.data`: Expected base64.") from None
        inline = {"inlineData": {"mimeType": mime, "data": data}}
        return Text(text, origin=Foreign("gemini", "inlineData", Raw(encode(inline))))


class _Attachment(Struct, gc=False):
    inlineData: _File | None = None
    inline_data: _File | None = None
    fileData: _File | None = None
    file_data: _File | None = None

    def attached(self) -> Text | Media | None:
        file = self.inlineData or self.inline_data or self.fileData or self.file_data
        return file.part() if file else None


class _Call(Struct, gc=False):
    name: str = ""
    args: Raw = EMPTY
    id: str | None = None

    def part(self, seal: Seal | None) -> ToolCall:
        """Returns the neutral call. Its id may still be empty."""
        arguments = as_text(self.args)
        if arguments[0] != "{":
            if arguments != "null":
                raise RequestError("Invalid `functionCall.args`: Expected `object`.")
            arguments = "{}"
        return ToolCall(self.id or "", self.name, arguments, "", False, seal)


class _Plain(Struct, gc=False, forbid_unknown_fields=True):
    """The responses that only wrap a string."""

    output: str | None = None
    result: str | None = None
    error: Raw = parsing.NULL


class _Output(Struct, gc=False, forbid_unknown_fields=True):
    """The usual one. It is also how a result is written, so its wire form need not be kept."""

    output: Raw


_PLAIN = Decoder(_Plain)
_OUTPUT = Decoder(_Output)


def response_text(response: Raw) -> tuple[str, bool]:
    """Returns what a function's response says, and whether that is an error."""
    try:
        plain = _PLAIN.decode(response)
        if plain.error == parsing.NULL:
            if (plain.output is None) != (plain.result is None):
                return plain.output or plain.result or "", False
        elif plain.output is None and plain.result is None:
            error = as_text(plain.error)
            return parsing.STR.decode(error) if error[0] == '"' else as_text(response), True
    except (DecodeError, UnicodeDecodeError):
        pass
    return as_text(response), False


class Response(Struct, gc=False):
    """A `functionResponse`."""

    name: str = ""
    response: Raw = EMPTY
    id: str | None = None
    parts: list[_Attachment] | None = None

    def part(self, call_id: str) -> ToolResult:
        """Returns it as the result of the call that it has been paired with."""
        failed = False
        origin = None
        try:
            output = _OUTPUT.decode(self.response).output
            if not self.parts and (long := undecoded(output)):
                return ToolResult(call_id, long)
            text = parsing.STR.decode(output)
        except (DecodeError, UnicodeDecodeError):
            if opens(self.response) != "{" and self.response != parsing.NULL:
                raise RequestError("Invalid `functionResponse.response`: Expected `object`.") from None
            text, failed = response_text(self.response)
            origin = Foreign("gemini", "response", self.response)
        content: list[Text | Media | Foreign] = [Text(text)]
        if self.parts:
            content += filter(None, [part.attached() for part in self.parts])
        return ToolResult(call_id, content, failed, None, origin)


class _LoosePart(_Attachment):
    text: str | None = None
    thought: bool | None = None
    thoughtSignature: str | None = None
    thought_signature: str | None = None
    functionCall: _Call | None = None
    function_call: _Call | None = None
    functionResponse: Response | None = None
    function_response: Response | None = None

    def part(self) -> Part | Response:
        """Returns the neutral part. A response stays as it is until it has been paired with its call."""
        signature = self.thoughtSignature or self.thought_signature
        seal = seals.unpack(signature, "gemini") if signature else None
        if call := self.functionCall or self.function_call:
            return call.part(seal)
        if response := self.functionResponse or self.function_response:
            return response
        if not self.text and (attached := self.attached()):
            if seal and isinstance(attached, Media):  # A generated image is signed.
                signed = Raw(encode({"thoughtSignature": signature}))
                return replace(attached, origin=Foreign("gemini", "inlineData", signed))
            return attached
        if self.thought or (seal and seal.dialect != "gemini" and not self.text):
            return Reasoning(self.text or "", seal)
        return Text(self.text or "", seal=seal)


class WirePart(_LoosePart, forbid_unknown_fields=True):
    """An ordinary part. Unknown members are refused."""


_PART = Decoder(WirePart)
_LOOSE_PART = Decoder(_LoosePart)
_KNOWN = frozenset(WirePart.__struct_fields__)
_MARKS = frozenset({"thought", "thoughtSignature", "thought_signature"})


def read_part(raw: Raw, place: str) -> Part | Response:
    """One wire part. A part with none of the known members stays foreign."""
    try:
        return _PART.decode(raw).part()
    except (DecodeError, UnicodeDecodeError):
        part = parsing.value(raw, place, _LOOSE_PART).part()
    members = spelling.members(raw, place)
    unknown = [key for key in members if key not in _KNOWN]
    if unknown and members.keys().isdisjoint(_KNOWN - _MARKS):
        return Foreign("gemini", unknown[0], raw)
    if unknown and isinstance(part, Media):
        rest = {key: value for key, value in members.items() if key in _MARKS or key not in _KNOWN}
        return replace(part, origin=Foreign("gemini", unknown[0], Raw(encode(rest))))
    return part
