import json

import msgspec
import pytest

from pointsman.catalog import inventory, listing
from pointsman.config import ConfigSource

SERVED = {
    "models": ["fireworks@accounts/fireworks/models/glm-5p2", "anthropic@claude-opus-5", "openai@gpt-5.6-terra"],
    "model_tag": {"anthropic@claude-opus-5": "pass"},
    "model_info": {
        "fireworks@accounts/fireworks/models/glm-5p2": {"label": "glm", "fallback": ["terra"]},
        "anthropic@claude-opus-5": {"label": "big"},
        "openai@gpt-5.6-terra": {"label": "terra"},
    },
    "roles": {"reviewer": "terra"},
}


def test_a_client_learns_what_the_gateway_knows_and_no_raw_id():
    theirs = ConfigSource(SERVED, environ={}).current().registry
    body = msgspec.json.encode(listing.publish(theirs, keyed={"anthropic"}, credits_exhausted=True))
    assert not any(model.id.encode() in body for model in theirs.models.values())
    assert json.loads(body)["pointsman"]["vendors"] == ["openai", "anthropic"]

    client = ConfigSource({"providers": {"gw": {"base_url": "https://gw.example/v1", "gateway": True}}}, environ={})
    ours = (
        client.current().with_findings({"gw": listing.read(msgspec.json.decode(body, type=listing.Listing))}).registry
    )
    for here, there in zip(ours.models.values(), theirs.models.values(), strict=True):
        for fact in ("label", "vendor", "tier", "tagged_pass", "window", "max_output", "lacks", "prices"):
            assert getattr(here, fact) == getattr(there, fact), fact
    assert [model.payer for model in ours.models.values()] == ["credits", "own_key", "credits"]
    assert [model.provider.open_weights for model in ours.models.values()] == [True, False, False]
    assert ours.models["gw@glm"].fallback == ("gw@terra",)
    assert (ours.roles, ours.default_vendor, ours.credits_exhausted) == ({"reviewer": "gw@terra"}, "", True)


@pytest.mark.parametrize(
    ("reply", "windows"),
    [
        ({"data": [{"id": "a", "meta": {"n_ctx": 2048}}], "models": [{"name": "a"}]}, {"a": 2048}),
        ({"data": [{"id": "a", "max_model_len": 9000}, {"id": "nomic-embed-text"}]}, {"a": 9000}),
        ({"data": None}, {}),
        ([{"id": "a"}], {"a": None}),
        (
            {
                "models": [
                    {"name": "models/a", "supportedGenerationMethods": ["generateContent"]},
                    {"name": "models/b", "supportedGenerationMethods": ["predict"]},
                ]
            },
            {"a": None},
        ),
    ],
)
def test_each_provider_s_shape_of_list_is_read(reply, windows):
    assert {name: info.window for name, info in inventory.read(json.dumps(reply).encode()).models.items()} == windows
