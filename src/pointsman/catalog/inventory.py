"""Any provider's own list of models, in the shapes that providers and local runtimes use."""

import re

import msgspec
from msgspec import Struct

from pointsman.catalog.findings import Findings
from pointsman.catalog.info import ModelInfo
from pointsman.catalog.listing import MAX_MODELS

_NOT_FOR_CHAT = re.compile(r"embed|rerank|whisper|moderation|dall-e|(?<![a-z])(?:tts|bge|minilm)(?![a-z])", re.I)
_USABLE_ID = re.compile(r"[^\x00-\x1f\x7f]{1,300}")
_OWNERS = {"library": "ollama", "llamacpp": "llamacpp", "vllm": "vllm", "organization_owner": "lmstudio"}


class _Meta(Struct):
    n_ctx: int | None = None


class _Item(Struct):
    id: str = ""
    name: str | None = None  # Gemini
    owned_by: str | None = None
    meta: _Meta | None = None  # llama.cpp
    max_model_len: int | None = None  # vLLM
    loaded_context_length: int | None = None  # LM Studio
    methods: list[str] | None = msgspec.field(default=None, name="supportedGenerationMethods")


class _Page(Struct):
    data: list[_Item] | msgspec.UnsetType | None = msgspec.UNSET  # Ollama sends null when it has none.
    models: list[_Item] | None = None


def read(body: bytes) -> Findings:
    """The chat models, with the window in force where it is stated. Raises `msgspec.DecodeError`."""
    page = msgspec.json.decode(body, type=_Page | list[_Item], strict=False)
    if isinstance(page, _Page) and page.data is msgspec.UNSET and page.models is None:
        raise msgspec.ValidationError("Object holds no list of models")
    items: list[_Item] = (page if isinstance(page, list) else page.data or page.models or [])[:MAX_MODELS]
    models = {}
    for item in items:
        model_id = item.id or (item.name or "").removeprefix("models/")
        generates = item.methods is None or "generateContent" in item.methods
        if generates and _USABLE_ID.fullmatch(model_id) and not _NOT_FOR_CHAT.search(model_id):
            window = (item.meta and item.meta.n_ctx) or item.max_model_len or item.loaded_context_length or 0
            models[model_id] = ModelInfo(window=window if window > 0 else None)
    return Findings(models=models, runtime=next(filter(None, map(_runtime, items)), ""))


def _runtime(item: _Item) -> str:
    # Ollama gives a model's namespace as its owner, and always shows the tag.
    in_namespace = item.id.startswith(f"{item.owned_by}/") or f"/{item.owned_by}/" in item.id
    return _OWNERS.get(item.owned_by or "") or ("ollama" if in_namespace and ":" in item.id else "")
