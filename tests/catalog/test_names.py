import pytest

from pointsman.catalog import names

TIERS = {
    "S": "claude-fable-9 claude-opus-5 gpt-7-astra anthropic.claude-opus-5 us.anthropic.claude-opus-4-1-20250805-v1:0 "
    "claude-3-opus-latest Anthropic/Claude-Opus-5.5 gemini-4-carbon",
    "A": "gpt-7-sol gpt-7-terra grok-4.5 grok-4.20 grok-4-6 grok-5 claude-sonnet-9 gemini-9-pro-preview deepseek-pro "
    "deepseek-v4-pro glm-5p2 glm4 kimi-k9 accounts/fireworks/models/kimi-k3",
    "B": "claude-haiku-9 claude-3-5-haiku gpt-7-luna gemini-9-flash grok-4.3 grok-4-0709 grok-4-1-fast "
    "grok-code-fast-1 grok-beta deepseek-chat deepseek-v4-flash deepseek-prover deepseek-r1-distill-qwen-32b",
    "C": "gpt-7-mini o4-mini grok-5-mini gpt-7-nano gemini-9-flash-lite gemma3:27b gemma3n gpt-oss-120b gpt-oss:20b "
    "qwen3-8b Qwen/Qwen3-Max llama3.1 Meta-Llama-3.1-405B tinyllama phi-3 gpt-3.5-turbo mistral:7b foo-135m",
    None: "fw-minimax-m3 gpt-5-minimal gpt-9-solar geminion mystery mystery-1m hermes-405b mixtral-8x22b opus",
}


@pytest.mark.parametrize(("name", "tier"), [(name, tier) for tier, row in TIERS.items() for name in row.split()])
def test_a_name_gives_its_tier_by_whole_words(name, tier):
    assert names.tier(name) == tier


@pytest.mark.parametrize(
    "spelling",
    [
        "claude-haiku-4-5-20251001",
        "anthropic/claude-haiku-4.5",
        "claude-haiku-4-5@20251001",
        "eu.anthropic.claude-haiku-4-5-20251001-v1:0",
        "Claude-Haiku-4p5-latest",
    ],
)
def test_each_host_s_spelling_has_the_same_base_name(spelling):
    assert names.base_name(spelling) == "claude-haiku-4-5"


def test_versions_of_one_model_have_different_base_names():
    versions = ["deepseek-v3", "deepseek-v3.1", "deepseek-v3p2", "deepseek-v4", "deepseek"]
    assert len({names.base_name(name) for name in versions}) == len(versions)
