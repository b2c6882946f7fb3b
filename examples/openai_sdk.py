"""The OpenAI SDK on a running router. First: eval "$(pointsman env)"."""

from openai import OpenAI

reply = OpenAI().chat.completions.with_raw_response.create(model="auto", messages=[{"role": "user", "content": "Hi!"}])
print(reply.headers["x-pointsman-model"], reply.headers["x-pointsman-reason"])
print(reply.parse().choices[0].message.content)
