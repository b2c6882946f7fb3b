"""Each official SDK finishes a streamed tool loop against each upstream dialect."""

import json

import anthropic
import openai
import pytest
from google import genai
from google.genai import types

from pointsman.dialects.request import Reasoning, ToolCall, ToolResult
from pointsman.money import Usage
from pointsman.terms import DIALECTS
from pointsman.testing import Call, Fail, Say
from tests.support.rig import TOKEN

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
QUESTION = "What is the weather in Oslo and Lima?"
WEATHER = {"Oslo": "snow", "Lima": "fog"}
SEAL = "c2lnbmVkIGJ5IHRoZSBwcm92aWRlcg=="


def chat_loop(url):
    client = openai.OpenAI(base_url=f"{url}/v1", api_key=TOKEN, max_retries=0)
    tools = [{"type": "function", "function": {"name": "weather", "parameters": SCHEMA}}]
    messages = [{"role": "user", "content": QUESTION}]
    while True:
        options = {"include_usage": True}
        with client.chat.completions.stream(
            model="auto", messages=messages, tools=tools, stream_options=options
        ) as events:
            reply = events.get_final_completion()
        message = reply.choices[0].message
        if reply.choices[0].finish_reason != "tool_calls":
            return message.content, reply.model, reply.usage.prompt_tokens, reply.usage.completion_tokens
        messages.append(message.model_dump(exclude_none=True))
        for call in message.tool_calls:
            result = WEATHER[json.loads(call.function.arguments)["city"]]
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


def responses_loop(url):
    client = openai.OpenAI(base_url=f"{url}/v1", api_key=TOKEN, max_retries=0)
    tools = [{"type": "function", "name": "weather", "parameters": SCHEMA}]
    items = [{"role": "user", "content": QUESTION}]
    while True:
        with client.responses.stream(model="auto", input=items, tools=tools) as events:
            reply = events.get_final_response()
        calls = [item for item in reply.output if item.type == "function_call"]
        if not calls:
            return reply.output_text, reply.model, reply.usage.input_tokens, reply.usage.output_tokens
        items += [item.model_dump(exclude_none=True) for item in reply.output]
        for call in calls:
            result = WEATHER[json.loads(call.arguments)["city"]]
            items.append({"type": "function_call_output", "call_id": call.call_id, "output": result})


def messages_loop(url):
    client = anthropic.Anthropic(base_url=url, api_key=TOKEN, max_retries=0)
    tools = [{"name": "weather", "input_schema": SCHEMA}]
    messages = [{"role": "user", "content": QUESTION}]
    while True:
        with client.messages.stream(model="auto", max_tokens=4000, messages=messages, tools=tools) as events:
            reply = events.get_final_message()
        if reply.stop_reason != "tool_use":
            text = "".join(block.text for block in reply.content if block.type == "text")
            return (
                text,
                reply.model,
                reply.usage.input_tokens + reply.usage.cache_read_input_tokens,
                reply.usage.output_tokens,
            )
        calls = [block for block in reply.content if block.type == "tool_use"]
        results = [{"type": "tool_result", "tool_use_id": c.id, "content": WEATHER[c.input["city"]]} for c in calls]
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]


def gemini_loop(url):
    client = genai.Client(api_key=TOKEN, http_options={"base_url": url})
    tool = types.Tool(function_declarations=[types.FunctionDeclaration(name="weather", parameters_json_schema=SCHEMA)])
    chat = client.chats.create(model="auto", config=types.GenerateContentConfig(tools=[tool]))
    message = QUESTION
    while True:
        chunks = list(chat.send_message_stream(message))
        calls = [call for chunk in chunks for call in chunk.function_calls or ()]
        if not calls:
            usage = chunks[-1].usage_metadata
            text = "".join(chunk.text or "" for chunk in chunks)
            return text, chunks[-1].model_version, usage.prompt_token_count, usage.candidates_token_count
        message = [
            types.Part.from_function_response(name=call.name, response={"output": WEATHER[call.args["city"]]})
            for call in calls
        ]


LOOPS = [chat_loop, responses_loop, messages_loop, gemini_loop]


@pytest.mark.parametrize("upstream", DIALECTS)
@pytest.mark.parametrize("loop", LOOPS)
def test_a_streamed_tool_loop(rig, fake, loop, upstream):
    calls = [Call("weather", {"city": city}) for city in WEATHER]
    seal = "" if upstream == "chat" else SEAL
    fake.script(
        "big",
        Say("Let me look.", calls, reasoning="Two cities.", seal=seal),
        Say("Snow in Oslo, fog in Lima.", usage=Usage(fresh=30, cache_read=100, output=9)),
    )

    assert loop(rig({"lab@big": "A"}, upstream=upstream).url) == ("Snow in Oslo, fog in Lima.", "big", 130, 9)

    assert [call.dialect for call in fake.received] == [upstream, upstream]
    parts = [part for turn in fake.received[1].request.turns for part in turn.parts]
    asked = {part.id: json.loads(part.arguments)["city"] for part in parts if isinstance(part, ToolCall)}
    answered = {asked[part.call_id]: part.content[0].text for part in parts if isinstance(part, ToolResult)}
    assert answered.keys() == WEATHER.keys()
    assert all(WEATHER[city] in text for city, text in answered.items())
    seals = [part.seal.data for part in parts if isinstance(part, Reasoning | ToolCall) and part.seal]
    assert seals == ([seal] if seal else [])


@pytest.mark.parametrize("upstream", DIALECTS)
@pytest.mark.parametrize("loop", LOOPS)
def test_a_cut_stream_is_never_taken_for_a_whole_one(rig, fake, loop, upstream):
    fake.script("big", Say("One two three four", breaks="cut", after=2))
    with pytest.raises((openai.APIError, anthropic.APIError, genai.errors.APIError)):
        loop(rig({"lab@big": "A"}, upstream=upstream).url)


@pytest.mark.parametrize("loop", LOOPS)
def test_an_error_reaches_the_sdk_with_its_status_and_message(rig, fake, loop):
    fake.script("big", Fail(429, "Slow down, please", retry_after=3600))
    with pytest.raises((openai.RateLimitError, anthropic.RateLimitError, genai.errors.ClientError), match="Slow down"):
        loop(rig({"lab@big": "A"}).url)


def test_each_sdk_lists_models_and_counts_tokens_locally(rig, fake):
    url = rig({"lab@big": "A"}).url
    claude = anthropic.Anthropic(base_url=url, api_key=TOKEN)
    gemini = genai.Client(api_key=TOKEN, http_options={"base_url": url})
    assert [model.id for model in openai.OpenAI(base_url=f"{url}/v1", api_key=TOKEN).models.list()] == [
        "auto",
        "lab@big",
    ]
    assert [model.id for model in claude.models.list()] == ["auto", "lab@big"]
    assert [model.name for model in gemini.models.list()] == ["models/auto", "models/lab@big"]
    text = "word " * 1000
    assert (
        800
        < claude.messages.count_tokens(model="auto", messages=[{"role": "user", "content": text}]).input_tokens
        < 1600
    )
    assert 800 < gemini.models.count_tokens(model="auto", contents=text).total_tokens < 1600
    assert not fake.received
