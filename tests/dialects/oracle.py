"""A second, naive reading of each dialect's replies. It shares no code with the product."""

import json
import re
from dataclasses import dataclass, field


@dataclass
class Heard:
    text: str = ""
    calls: list = field(default_factory=list)
    """Each is a name and its arguments."""
    input: int | None = None
    total: int | None = None
    ids: list = field(default_factory=list, compare=False)
    stop: str = field(default="", compare=False)


def documents(body):
    text = body.decode() if isinstance(body, bytes) else body
    if text.lstrip().startswith(("{", "[")):
        whole = json.loads(text)
        return whole if isinstance(whole, list) else [whole]
    lines = [line[5:].strip() for line in re.split("\r?\n", text) if line.startswith("data:")]
    return [json.loads(line) for line in lines if line != "[DONE]"]


def hear(dialect, body):
    heard = Heard()
    {"chat": _chat, "responses": _responses, "messages": _messages, "gemini": _gemini}[dialect](documents(body), heard)
    heard.calls = [(name, _arguments(arguments)) for name, arguments in heard.calls]
    heard.text = re.sub(r"^\s*<think>.*?(</think>\s*|$)", "", heard.text, flags=re.DOTALL)
    return heard


def _arguments(given):
    try:
        return (json.loads(given or "{}") if isinstance(given, str) else given) or {}
    except ValueError:  # Free text, or JSON that the output cap cut short.
        return {"input": given}


def _chat(chunks, heard):
    places = {}
    for chunk in chunks:
        if usage := chunk.get("usage") or chunk.get("x_groq", {}).get("usage"):
            heard.input = usage["prompt_tokens"]
            heard.total = max(usage.get("total_tokens", 0), heard.input + usage.get("completion_tokens", 0))
        for choice in chunk.get("choices", []):
            if choice.get("index"):
                continue
            heard.stop = choice.get("finish_reason") or heard.stop
            message = (len(chunks) == 1 and choice.get("message")) or choice.get("delta") or {}
            content = message.get("content") or message.get("refusal") or ""
            heard.text += content if isinstance(content, str) else "".join(it.get("text", "") for it in content)
            for call in message.get("tool_calls") or []:
                if call["function"].get("name"):
                    places[call.get("index")] = len(heard.calls)
                    heard.calls.append([call["function"]["name"], ""])
                    heard.ids.append(call.get("id"))
                heard.calls[places[call.get("index")]][1] += call["function"].get("arguments") or ""


def _responses(events, heard):
    last = next((it["response"] for it in reversed(events) if "response" in it), events[-1])
    items = [it["item"] for it in events if it.get("type") == "response.output_item.done"] or last["output"]
    for item in items:
        if item["type"] == "message":
            heard.text += "".join(it.get("text") or it.get("refusal") or "" for it in item["content"])
        elif item["type"] in ("function_call", "custom_tool_call"):
            heard.calls.append([item["name"], item.get("arguments", item.get("input"))])
            heard.ids.append(item["call_id"])
    heard.stop = last.get("status")
    if usage := last.get("usage"):
        heard.input = usage["input_tokens"]
        heard.total = max(usage.get("total_tokens", 0), heard.input + usage["output_tokens"])


def _messages(events, heard):
    usage, places = {}, {}
    for event in events:
        usage |= {name: it for name, it in (event.get("message", event).get("usage") or {}).items() if it is not None}
        change = event.get("delta", {})
        heard.stop = change.get("stop_reason") or event.get("stop_reason") or heard.stop
        heard.text += change.get("text", "")
        if event.get("index") in places and change.get("partial_json"):
            call = places[event["index"]]
            call[1] = (call[1] or "") + change["partial_json"]
        for block in [event["content_block"]] if "content_block" in event else event.get("content") or []:
            heard.text += block["text"] if block["type"] == "text" else ""
            if block["type"] == "tool_use":
                places[event.get("index", -1)] = call = [block["name"], block["input"]]
                heard.calls.append(call)
                heard.ids.append(block["id"])
    inputs = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    heard.input = sum(usage.get(name, 0) for name in inputs)
    heard.total = heard.input + usage["output_tokens"]


def _gemini(chunks, heard):
    for chunk in chunks:
        usage = chunk.get("usageMetadata", {})
        if "promptTokenCount" in usage:
            heard.input = usage["promptTokenCount"] + usage.get("toolUsePromptTokenCount", 0)
            heard.total = heard.input + usage.get("candidatesTokenCount", 0) + usage.get("thoughtsTokenCount", 0)
        for candidate in chunk.get("candidates", [])[:1]:
            heard.stop = candidate.get("finishReason") or heard.stop
            for part in candidate.get("content", {}).get("parts", []):
                heard.text += "" if part.get("thought") else part.get("text", "")
                if call := part.get("functionCall"):
                    heard.calls.append([call["name"], call.get("args", {})])
                    heard.ids.append(call.get("id"))
