"""Each provider's way to ask for vectors and to give them. A vector is read as the bytes that it came in."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TypeAlias

from msgspec import Raw, Struct
from msgspec.json import Decoder

from pointsman.catalog.model import Model
from pointsman.dialects.nonchat.request import EmbeddingRequest, Input
from pointsman.dialects.wire import parsing, unsupported
from pointsman.dialects.wire.parsing import present
from pointsman.dialects.wire.usage import ReportedCost
from pointsman.errors import Untranslatable

Call: TypeAlias = tuple[str, dict[str, object]]
"""A path and a body."""

_TOKEN_HEADER = "x-amzn-bedrock-input-token-count"
_TASK_FIELDS = ("input_type", "task_type")
_TASKS = (
    # Google's name, Cohere's, Nova's, and others by which a caller may know it
    ("RETRIEVAL_DOCUMENT", "search_document", "GENERIC_INDEX", "document", "passage"),
    ("RETRIEVAL_QUERY", "search_query", "GENERIC_RETRIEVAL", "query"),
    ("CLASSIFICATION", "classification", "CLASSIFICATION"),
    ("CLUSTERING", "clustering", "CLUSTERING"),
)
_GOOGLE, _COHERE, _NOVA = range(3)


class Vectors(Struct, frozen=True, gc=False):
    """What one reply holds."""

    vectors: list[Raw]
    """In the order of the inputs. Each is a list of numbers, or base64."""
    tokens: int | None
    stated_cost: int | None = None
    truncated: bool = False


class EmbeddingApi(Struct, frozen=True):
    """One way to ask for vectors."""

    write: Callable[[EmbeddingRequest, Model, Sequence[Input]], Call]
    read: Callable[[bytes, Mapping[str, str]], Vectors]
    most_inputs: int
    most_bytes: int = 2**62
    """Of text in one request. It stands in for a limit on tokens, since no token is shorter than a byte."""
    settings: tuple[str, ...] | None = None
    """The settings beyond OpenAI's that it is sent. None: all, and it may take token ids too."""

    def notes(self, request: EmbeddingRequest) -> list[str]:
        """Says which of the caller's settings are not sent."""
        if self.settings is None:
            return []
        dropped = [name for name in request.extras if name not in (*self.settings, "user")]
        return [f"settings dropped: {unsupported.listed(dropped)}"] if dropped else []


def api_for(request: EmbeddingRequest, model: Model) -> EmbeddingApi:
    """The API that serves this model. Raises `Untranslatable` if there is none, or it cannot take the inputs."""
    api = _api_of(model)
    if isinstance(request.inputs[0], list) and (api.settings is not None or not model.token_ids):
        own = "" if api.settings else ' If the ids are this model\'s own, set `"token_ids": true` in its `model_info`.'
        raise Untranslatable(
            "This model takes text, and the input is token ids. "
            f"In LangChain, set `check_embedding_ctx_length=False` on `OpenAIEmbeddings`.{own}"
        )
    return api


def _api_of(model: Model) -> EmbeddingApi:
    provider = model.provider
    name = model.base_id.lower()
    if provider.cloud == "bedrock":
        if api := next((api for word, api in _ON_BEDROCK.items() if word in name), None):
            return api
        raise Untranslatable(
            "On Bedrock, the embedding models are Titan, Cohere and Nova. Say which this is with `base_model` in "
            "its `model_info`."
        )
    if provider.cloud == "vertex":
        return next((api for word, api in _ON_VERTEX.items() if word in name), _PREDICT)
    return _GEMINI if provider.dialect == "gemini" and not provider.gateway else _OPENAI


def _task(request: EmbeddingRequest, column: int) -> str | None:
    """Returns what the vectors are for, in one provider's word. A word that is not in the table goes as it is."""
    asked = next(filter(None, (parsing.field(request.extras, name, parsing.STR, "") for name in _TASK_FIELDS)), None)
    return next((names[column] for names in _TASKS if asked in names), asked)


def _write_openai(request: EmbeddingRequest, model: Model, inputs: Sequence[Input]) -> Call:
    body: dict[str, object] = {**request.fields, "model": model.id}
    if len(inputs) < len(request.inputs):
        body["input"] = inputs
    if model.provider.known_as == "mistral" and request.dimensions:
        body["output_dimension"] = body.pop("dimensions")
    return "/embeddings", body


class _Item(Struct, gc=False):
    embedding: Raw
    index: int | None = None


class _Counts(ReportedCost, gc=False):
    prompt_tokens: int | None = None
    total_tokens: int | None = None


class _OpenAIReply(Struct, gc=False):
    data: list[_Item]
    usage: _Counts | None = None


def _read_openai(body: bytes, headers: Mapping[str, str]) -> Vectors:
    reply = parsing.reply_value(body, _OPENAI_REPLY)
    counts = reply.usage or _Counts()
    items = sorted(reply.data, key=lambda item: item.index or 0)
    return Vectors(
        [item.embedding for item in items], counts.prompt_tokens or counts.total_tokens, counts.stated_cost()
    )


def _google_config(request: EmbeddingRequest) -> dict[str, object]:
    return present(
        taskType=_task(request, _GOOGLE), title=request.extras.get("title"), outputDimensionality=request.dimensions
    )


def _write_gemini(request: EmbeddingRequest, model: Model, inputs: Sequence[Input]) -> Call:
    name = f"models/{model.id.removeprefix('models/')}"
    config = _google_config(request)
    requests = [{"model": name, "content": _content(text), **config} for text in inputs]
    return f"/{name}:batchEmbedContents", {"requests": requests}


def _write_vertex(request: EmbeddingRequest, model: Model, inputs: Sequence[Input]) -> Call:
    config = _google_config(request) | present(autoTruncate=request.extras.get("auto_truncate"))
    body = present(content=_content(inputs[0]), embedContentConfig=config or None)
    return f"/models/{model.id}:embedContent", body


def _write_predict(request: EmbeddingRequest, model: Model, inputs: Sequence[Input]) -> Call:
    each = present(task_type=_task(request, _GOOGLE), title=request.extras.get("title"))
    parameters = present(outputDimensionality=request.dimensions, autoTruncate=request.extras.get("auto_truncate"))
    instances = [{"content": text, **each} for text in inputs]
    return f"/models/{model.id}:predict", present(instances=instances, parameters=parameters or None)


def _content(text: Input) -> dict[str, object]:
    return {"role": "user", "parts": [{"text": text}]}


class _Statistics(Struct, frozen=True, gc=False):
    token_count: float = 0
    truncated: bool = False


class _Values(Struct, gc=False):
    values: Raw
    statistics: _Statistics = _Statistics()


class _Prediction(Struct, gc=False):
    embeddings: _Values


class _Metadata(Struct, frozen=True, gc=False, rename="camel"):
    prompt_token_count: int = 0


class _GoogleReply(Struct, gc=False, rename="camel"):
    embedding: _Values | None = None
    embeddings: list[_Values] = []
    predictions: list[_Prediction] = []
    usage_metadata: _Metadata = _Metadata()
    truncated: bool = False


def _read_google(body: bytes, headers: Mapping[str, str]) -> Vectors:
    reply = parsing.reply_value(body, _GOOGLE_REPLY)
    found = [reply.embedding] if reply.embedding else reply.embeddings or [one.embeddings for one in reply.predictions]
    tokens = reply.usage_metadata.prompt_token_count or sum(int(one.statistics.token_count) for one in found)
    truncated = reply.truncated or any(one.statistics.truncated for one in found)
    return Vectors([one.values for one in found], tokens, truncated=truncated)


def _write_titan(request: EmbeddingRequest, model: Model, inputs: Sequence[Input]) -> Call:
    if "image" in model.base_id and request.dimensions:
        return "/invoke", {"inputText": inputs[0], "embeddingConfig": {"outputEmbeddingLength": request.dimensions}}
    return "/invoke", present(
        inputText=inputs[0], dimensions=request.dimensions, normalize=request.extras.get("normalize")
    )


def _write_cohere(request: EmbeddingRequest, model: Model, inputs: Sequence[Input]) -> Call:
    return "/invoke", present(
        texts=inputs,
        input_type=_task(request, _COHERE) or _TASKS[0][_COHERE],
        truncate=request.extras.get("truncate", "NONE"),
        output_dimension=request.dimensions,
    )


def _write_nova(request: EmbeddingRequest, model: Model, inputs: Sequence[Input]) -> Call:
    parameters = present(
        embeddingPurpose=_task(request, _NOVA) or _TASKS[0][_NOVA],
        embeddingDimension=request.dimensions,
        text={"value": inputs[0], "truncationMode": request.extras.get("truncate", "NONE")},
    )
    return "/invoke", {"taskType": "SINGLE_EMBEDDING", "singleEmbeddingParams": parameters}


class _TitanReply(Struct, gc=False, rename="camel"):
    embedding: Raw
    input_text_token_count: int | None = None


class _ByType(Struct, gc=False):
    float: list[Raw]


class _CohereReply(Struct, gc=False):
    embeddings: list[Raw] | _ByType


class _NovaItem(Struct, gc=False, rename="camel"):
    embedding: Raw
    truncated_char_length: int | None = None


class _NovaReply(Struct, gc=False):
    embeddings: list[_NovaItem]


def _read_titan(body: bytes, headers: Mapping[str, str]) -> Vectors:
    reply = parsing.reply_value(body, _TITAN_REPLY)
    return Vectors([reply.embedding], _bedrock_tokens(headers) or reply.input_text_token_count)


def _read_cohere(body: bytes, headers: Mapping[str, str]) -> Vectors:
    found = parsing.reply_value(body, _COHERE_REPLY).embeddings
    return Vectors(found if isinstance(found, list) else found.float, _bedrock_tokens(headers))


def _read_nova(body: bytes, headers: Mapping[str, str]) -> Vectors:
    found = parsing.reply_value(body, _NOVA_REPLY).embeddings
    truncated = any(one.truncated_char_length for one in found)
    return Vectors([one.embedding for one in found], _bedrock_tokens(headers), truncated=truncated)


def _bedrock_tokens(headers: Mapping[str, str]) -> int | None:
    count = headers.get(_TOKEN_HEADER, "")
    return int(count) if count.isdecimal() and len(count) < 10 else None


_OPENAI_REPLY = Decoder(_OpenAIReply)
_GOOGLE_REPLY = Decoder(_GoogleReply)
_TITAN_REPLY = Decoder(_TitanReply)
_COHERE_REPLY = Decoder(_CohereReply)
_NOVA_REPLY = Decoder(_NovaReply)

_vertex = partial(EmbeddingApi, read=_read_google, settings=(*_TASK_FIELDS, "title", "auto_truncate"))
_OPENAI = EmbeddingApi(_write_openai, _read_openai, 2048, 300_000)
_GEMINI = EmbeddingApi(_write_gemini, _read_google, 100, settings=(*_TASK_FIELDS, "title"))
_PREDICT = _vertex(_write_predict, most_inputs=250, most_bytes=20_000)
_ON_VERTEX = {
    "gemini-embedding-001": _vertex(_write_predict, most_inputs=1),
    "gemini": _vertex(_write_vertex, most_inputs=1),
    "maas": _vertex(_write_vertex, most_inputs=1),
}
_ON_BEDROCK = {
    "titan": EmbeddingApi(_write_titan, _read_titan, 1, settings=("normalize",)),
    "cohere": EmbeddingApi(_write_cohere, _read_cohere, 96, settings=(*_TASK_FIELDS, "truncate")),
    "nova": EmbeddingApi(_write_nova, _read_nova, 1, settings=(*_TASK_FIELDS, "truncate")),
}
