"""What a conforming reply must hold. Anything more is ignored."""

from typing import Annotated

from msgspec import Meta, Struct, field


class Function(Struct):
    """The function that a tool call names, with its arguments."""

    name: str | None = None
    arguments: str | None = None


class Call(Struct):
    """An entry of `tool_calls`."""

    id: str | None = None
    function: Function = field(default_factory=Function)


class CallDelta(Call, kw_only=True):
    """A piece of a streamed tool call."""

    index: int


class Message(Struct):
    """The model's message in a whole reply."""

    content: str | None = None
    tool_calls: list[Call] | None = None


class Delta(Struct):
    """The piece of the message that one chunk adds."""

    content: str | None = None
    tool_calls: list[CallDelta] | None = None


class Choice(Struct):
    """An entry of a whole reply's `choices`."""

    message: Message


class ChunkChoice(Struct):
    """An entry of a chunk's `choices`."""

    delta: Delta = field(default_factory=Delta)


class PromptDetails(Struct):
    """The cached share of the prompt."""

    cached_tokens: int | None = None


class Usage(Struct):
    """A reply's counts of tokens."""

    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: PromptDetails | None = None


class Completion(Struct):
    """A whole reply."""

    choices: Annotated[list[Choice], Meta(min_length=1)]
    model: str | None = None
    usage: Usage | None = None

    @property
    def text(self) -> str:
        """The text of the first choice."""
        return self.choices[0].message.content or ""


class Chunk(Struct):
    """One frame of a stream."""

    choices: list[ChunkChoice] | None = None
    usage: Usage | None = None
    error: object = None


class ListedModel(Struct):
    """An entry of the list of models."""

    id: str


class Listing(Struct):
    """The reply of `GET /models`."""

    data: list[ListedModel]
