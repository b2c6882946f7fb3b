"""LangChain with the router in its own process."""

from langchain_openai import ChatOpenAI

from pointsman import Router
from pointsman.sdk import http_client

model = ChatOpenAI(model="auto", api_key="unused", http_client=http_client(Router.load()))
print(model.invoke("Hi!").content)
