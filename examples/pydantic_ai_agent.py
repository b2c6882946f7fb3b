"""A pydantic-ai agent with the router in its own process."""

from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from pointsman import AsyncRouter
from pointsman.sdk import async_http_client

provider = OpenAIProvider(api_key="unused", http_client=async_http_client(AsyncRouter.load()))
agent = Agent(OpenAIChatModel("auto", provider=provider))
print(agent.run_sync("Hi!").output)
