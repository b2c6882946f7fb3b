"""From bytes to a `Config` and back. Each error says what is wrong and where, and never quotes a key."""

import json
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import Any

import msgspec
from msgspec import inspect, structs

from pointsman.config.model import VERSION, Config, Document
from pointsman.errors import ConfigError
from pointsman.presets import PRESETS, Policy

MAX_BYTES = 4 * 2**20


def load(data: bytes) -> Document:
    if len(data) > MAX_BYTES:
        raise ConfigError(f"the file is larger than {MAX_BYTES // 2**20} MiB")
    try:
        document = json.loads(data, object_pairs_hook=_without_repeats, parse_float=_number)
    except json.JSONDecodeError as error:
        raise ConfigError(f"line {error.lineno}, column {error.colno}: not valid JSON: {_advice(error)}") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"line {line}: the text is not Unicode; save the file as UTF-8") from None
    except (RecursionError, ValueError):
        raise ConfigError("the JSON is nested too deeply, or holds a number that is too long") from None
    if not isinstance(document, dict):
        raise ConfigError('the file must hold one JSON object, such as {"models": []}')
    return document


def dump(document: Document) -> bytes:
    document = {"version": VERSION, **document}
    ordered = {key: document[key] for key in Config.__struct_encode_fields__ if key in document}
    return msgspec.json.format(msgspec.json.encode(ordered), indent=2) + b"\n"


def parse(document: Document) -> Config:
    """The result's `policy` is the whole policy: the preset with the document's overrides."""
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise ConfigError(f"version: this release reads version {VERSION}, not {version}; upgrade Pointsman")
    try:
        msgspec.json.encode(document, enc_hook=repr)  # Refuses half of a surrogate pair, which could never be sent.
        config = msgspec.convert(document, Config)
    except UnicodeEncodeError:
        raise ConfigError("a string holds a \\u escape that is not a whole character") from None
    except (msgspec.ValidationError, RecursionError, TypeError) as error:
        raise ConfigError(next(_faults(document, inspect.type_info(Config), ""), str(error))) from None
    if not isinstance(config.policy, Policy):
        return structs.replace(config, policy=PRESETS[config.policy])
    overrides = {name: getattr(config.policy, name) for name in document["policy"]}
    return structs.replace(config, policy=structs.replace(PRESETS[config.policy.preset], **overrides))


def suggestion(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """A clause that names the nearest known word, or nothing."""
    spellings = {name.lower(): name for name in known}
    nearest = get_close_matches(word.lower()[:200], spellings, n=1, cutoff=cutoff)
    return f"; did you mean {spellings[nearest[0]]!r}?" if nearest else ""


def _number(text: str) -> float:
    """To JSON Schema, 32768.0 and 1e6 are whole numbers."""
    number = float(text)
    return int(number) if number.is_integer() else number


def _without_repeats(pairs: list[tuple[str, Any]]) -> Document:
    seen: Document = {}
    for key, value in pairs:
        if key in seen:
            raise ConfigError(f"the key {key!r} appears twice in one object; merge the two")
        seen[key] = value
    return seen


def _advice(error: json.JSONDecodeError) -> str:
    rest, before = error.doc[error.pos :], error.doc[: error.pos].rstrip()
    if not error.doc.strip():
        return "the file is empty; the smallest configuration is {}"
    if rest.startswith(("//", "/*", "#")):
        return "JSON has no comments"
    if rest.startswith(("'", "“", "”", "‘")):
        return 'use straight double quotes (")'
    if rest.startswith(("}", "]")) and before.endswith(","):
        return "remove the comma before the closing bracket"
    return error.msg.removesuffix(" at")


def _faults(value: object, kind: inspect.Type, path: str) -> Iterator[str]:
    """Finds what msgspec refused. Its own messages hide the keys of a mapping and do not list the choices."""
    if isinstance(kind, inspect.Metadata):
        kind = kind.type
    options = kind.types if isinstance(kind, inspect.UnionType) else (kind,)
    for option in (option.type if isinstance(option, inspect.Metadata) else option for option in options):
        if isinstance(option, inspect.StructType | inspect.DictType) and isinstance(value, dict):
            yield from _member_faults(value, option, path)
            return
        if isinstance(option, inspect.CollectionType) and isinstance(value, list | tuple):
            for index, item in enumerate(value):
                yield from _faults(item, option.item_type, f"{path}[{index}]")
            return
        if _accepts(option, value):
            return
    yield f"{path}: expected {' or '.join(map(_wanted, options))}, not {_shown(value, options)}"


def _member_faults(value: dict[Any, Any], kind: inspect.StructType | inspect.DictType, path: str) -> Iterator[str]:
    if isinstance(kind, inspect.StructType):
        known = {field.encode_name: field.type for field in kind.fields}
    else:
        keys = kind.key_type.values if isinstance(kind.key_type, inspect.LiteralType) else value
        known = {str(key): kind.value_type for key in keys}
    for key, member in value.items():
        if key in known:
            shown = key if key.isprintable() else repr(key)
            yield from _faults(member, known[key], f"{path}.{shown}" if path else shown)
        else:
            yield f"{path + ': ' if path else ''}unknown key {key!r}{suggestion(str(key), known, cutoff=0)}"


def _accepts(kind: inspect.Type, value: Any) -> bool:
    match kind:
        case inspect.LiteralType():
            return value in kind.values
        case inspect.IntType() | inspect.FloatType():
            if type(value) not in (int, int if isinstance(kind, inspect.IntType) else float):
                return False
            above = (kind.ge is None or value >= kind.ge) and (kind.gt is None or value > kind.gt)
            return above and (kind.le is None or value <= kind.le) and (kind.lt is None or value < kind.lt)
    return type(value) is {inspect.StrType: str, inspect.BoolType: bool, inspect.NoneType: type(None)}.get(type(kind))


def _wanted(kind: inspect.Type) -> str:
    match kind:
        case inspect.Metadata():
            return _wanted(kind.type)
        case inspect.LiteralType():
            return "one of " + ", ".join(json.dumps(choice) for choice in kind.values)
        case inspect.IntType() | inspect.FloatType():
            limits = {"at least": kind.ge, "above": kind.gt, "at most": kind.le, "below": kind.lt}
            bounds = ", ".join(f"{words} {limit:,}" for words, limit in limits.items() if limit is not None)
            return f"a {'whole ' * isinstance(kind, inspect.IntType)}number ({bounds})"
        case inspect.CollectionType():
            return "a list"
    words = {inspect.StrType: "a string", inspect.BoolType: "true or false", inspect.NoneType: "null"}
    return words.get(type(kind), "an object")


def _shown(value: object, options: tuple[inspect.Type, ...]) -> str:
    """A value is quoted only where a choice was expected; anywhere else it may be a misplaced key."""
    if isinstance(value, str) and len(value) <= 16 and any(isinstance(o, inspect.LiteralType) for o in options):
        return json.dumps(value)
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, int | float):
        return "this number"
    return "this string" if isinstance(value, str) else "an object" if isinstance(value, dict) else "a list"
