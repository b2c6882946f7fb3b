"""The Gemini SDK on a running router. First: eval "$(pointsman env)"."""

from google import genai

with genai.Client() as client:
    reply = client.models.generate_content(model="auto", contents="Hi!")
print(reply.model_version, reply.text)
