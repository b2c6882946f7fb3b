"""The Anthropic SDK on a running router. First: eval "$(pointsman env)"."""

from anthropic import Anthropic

with Anthropic().messages.stream(model="auto", max_tokens=500, messages=[{"role": "user", "content": "Hi!"}]) as stream:
    for text in stream.text_stream:
        print(text, end="", flush=True)
