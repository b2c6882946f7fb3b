import asyncio
import json

import pytest

from pointsman.config import ConfigSource, edits
from pointsman.errors import UpstreamError
from pointsman.live_settings import FRESH_SECONDS, LiveSettings
from pointsman.testing.clock import FakeClock
from pointsman.upstream import Client, facts
from pointsman.web.serving import serving


def plane(credits_exhausted=False):
    return {
        "data": [
            {"id": "opus", "pointsman": {"vendor": "anthropic", "vision": True, "byok": True, "pinnable": True}},
            {"id": "terra", "pointsman": {"vendor": "openai", "window": 1000, "price_in": "2", "price_out": 12}},
        ],
        "pointsman": {
            "credits_exhausted": credits_exhausted,
            "vendors": ["anthropic", "openai"],
            "roles": [{"role": "planner", "label": "opus"}, {"role": "poet", "id": "terra"}],
            "newer": 1,
        },
    }


class Server:
    """Answers each path with a value, a status, or what a function returns."""

    def __init__(self):
        self.routes, self.asked, self.keys = {}, [], []

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http":
            return
        self.asked.append(scope["path"])
        self.keys.append(dict(scope["headers"]).get(b"authorization"))
        reply = self.routes.get(scope["path"], 404)
        reply = reply() if callable(reply) else reply
        await send({"type": "http.response.start", "status": reply if isinstance(reply, int) else 200, "headers": []})
        await send({"type": "http.response.body", "body": json.dumps(reply).encode()})


class Scene:
    def __init__(self, server, url):
        self.server, self.url, self.client, self.clock = server, url, Client(), FakeClock()

    def deploy(self, document, **environ):
        self.source = ConfigSource(document, environ=environ)
        self.live_settings = LiveSettings(self.source, self.client, self.clock.now)

    def gateway(self, **document):
        self.deploy({"providers": {"gw": {"base_url": f"{self.url}/v1", "gateway": True, "key": "k"}}, **document})

    def local(self, name="box", **info):
        model = f"{name}@smol"
        self.deploy(
            {"providers": {name: {"base_url": f"{self.url}/v1"}}, "models": [model], "model_info": {model: info}}
        )

    async def registry(self):
        settings = self.live_settings.now()
        return (await self.live_settings.refresh() if self.live_settings.stale(settings) else settings).registry

    async def model(self):
        return next(iter((await self.registry()).models.values()))


@pytest.fixture(scope="module")
def listening():
    with serving(server := Server()) as url:
        yield server, url


@pytest.fixture
async def scene(listening):
    listening[0].__init__()
    yield (scene := Scene(*listening))
    await scene.client.aclose()


async def test_a_gateway_s_models_register_themselves(scene):
    scene.server.routes["/v1/models"] = plane()
    scene.gateway(models=["gw@terra", "gw@withdrawn"], roles={"reviewer": "terra"})
    registry = await scene.registry()
    terra, opus = registry.models.values()
    assert (terra.name, terra.payer, terra.window, terra.pinnable) == ("gw@terra", "credits", 1000, False)
    assert (terra.prices.fresh, terra.lacks) == (2 * 10**9, {"vision", "pdf"})
    assert (opus.payer, opus.tier, opus.prices, opus.catalog_fallback) == ("own_key", "S", None, ("gw@terra",))
    assert registry.roles == {"planner": "gw@opus", "reviewer": "gw@terra"}
    assert (registry.default_vendor, registry.vendor_tiers["anthropic"]) == ("anthropic", {"frontier": "gw@opus"})
    assert "gw@withdrawn" in registry.notes[0]
    assert scene.server.keys == [b"Bearer k"]


async def test_the_control_plane_is_fetched_once_in_five_minutes_and_survives_edits(scene):
    scene.server.routes["/v1/models"] = plane()
    scene.gateway()
    first, *_ = await asyncio.gather(*(scene.registry() for _ in range(5)))
    scene.clock.time += FRESH_SECONDS - 1
    assert await scene.registry() is first
    scene.source.edit(edits.tier(first, "terra", "C"))
    edited = await scene.registry()
    assert (edited.models["gw@terra"].tier, len(scene.server.asked)) == ("C", 1)
    scene.clock.time += 1
    assert await scene.registry() is edited
    assert len(scene.server.asked) == 2


async def test_invalidation_and_a_new_key_each_fetch_again(scene):
    scene.server.routes["/v1/models"] = plane()
    scene.gateway()
    await scene.registry()
    scene.server.routes["/v1/models"] = plane(credits_exhausted=True)
    scene.live_settings.invalidate("gw")
    assert (await scene.registry()).credits_exhausted
    scene.source.edit(lambda document: document["providers"]["gw"].update(key="new"))
    await scene.registry()
    assert scene.server.keys == [b"Bearer k", b"Bearer k", b"Bearer new"]


async def test_an_answer_that_was_on_its_way_during_an_invalidation_is_not_fresh(scene):
    scene.server.routes["/v1/models"] = lambda: scene.live_settings.invalidate("gw") or plane()
    scene.gateway()
    assert scene.live_settings.stale(await scene.live_settings.refresh())


@pytest.mark.parametrize("failure", [503, 401, {"data": []}, "<html>", {"data": [{"id": 1}]}])
async def test_a_failing_control_plane_degrades_to_the_catalog_or_the_last_list(scene, failure):
    scene.server.routes["/v1/models"] = failure
    scene.gateway()
    degraded = await scene.registry()
    assert "bundled catalog" in degraded.notes[0]
    assert (degraded.roles, degraded.credits_exhausted, degraded.default_vendor) == ({}, False, "")
    assert len(degraded.vendor_tiers["openai"]) == 3
    assert await scene.registry() is degraded

    scene.server.routes["/v1/models"] = plane()
    scene.clock.time += 1
    good = await scene.registry()
    assert good.notes == ()

    scene.server.routes["/v1/models"] = failure
    for _ in range(2):
        scene.clock.time += FRESH_SECONDS
        kept = await scene.registry()
        assert (kept.models, kept.roles) == (good.models, good.roles) and "its last list" in kept.notes[0]
    assert len(scene.server.asked) == 4


@pytest.mark.parametrize(
    "routes",
    [
        {"/v1/models": {"data": [{"id": "/models/x.gguf", "owned_by": "llamacpp", "meta": {"n_ctx": 3000}}]}},
        {"/v1/models": {"data": [{"id": "smol", "owned_by": "vllm", "max_model_len": 3000}]}},
        {
            "/v1/models": {"data": [{"id": "smol", "owned_by": "organization_owner"}]},
            "/api/v0/models": {"data": [{"id": "smol", "max_context_length": 9000, "loaded_context_length": 3000}]},
        },
    ],
    ids=["llama.cpp", "vLLM", "LM Studio"],
)
async def test_a_local_server_tells_its_window(scene, routes):
    scene.server.routes.update(routes)
    scene.local()
    model = await scene.model()
    assert (model.window, model.quirks.truncates) == (3000, False)


async def test_nothing_is_asked_when_the_window_is_given_or_the_host_is_remote(scene):
    scene.local(window=5000)
    assert (await scene.model()).window == 5000
    scene.local("openai")
    await scene.model()
    assert scene.server.asked == []


async def test_a_server_without_a_listing_is_left_alone_for_a_while(scene):
    scene.local()
    assert (await scene.registry()).notes == ()
    scene.clock.time += 30
    assert (await scene.model()).window is None
    assert scene.server.asked == ["/v1/models"]


def ollama(scene):
    def load():
        scene.server.routes["/api/ps"] = {"models": [{"name": "smol:latest", "context_length": 3000}]}
        return {"done_reason": "load"}

    scene.server.routes |= {
        "/v1/models": {"data": [{"id": "smol:latest", "owned_by": "library"}]},
        "/api/show": {"model_info": {"llama.context_length": 8192}, "capabilities": ["completion", "tools"]},
        "/api/ps": {"models": []},
        "/api/generate": load,
    }


async def test_ollama_is_recognised_under_any_name_and_loads_a_model_only_to_use_it(scene):
    ollama(scene)
    scene.local()
    model = await scene.model()
    assert (model.window, model.quirks.truncates, model.lacks) == (8192, True, {"vision", "pdf"})
    assert "/api/generate" not in scene.server.asked
    assert await scene.live_settings.true_window(model) == 3000
    assert (await scene.model()).window == 3000


@pytest.mark.parametrize(("given", "window"), [(32_000, 3000), (1000, 1000)])
async def test_a_given_window_cannot_make_ollama_truncate(scene, given, window):
    ollama(scene)
    scene.local("ollama", window=given)
    assert await scene.live_settings.true_window(await scene.model()) == window


@pytest.mark.parametrize(("info", "window"), [({}, facts.ASSUMED_WINDOW), ({"window": 32_000}, 32_000)])
async def test_an_ollama_that_does_not_tell_gets_the_given_window_or_a_safe_one(scene, info, window):
    scene.local("ollama", **info)
    assert await scene.live_settings.true_window(await scene.model()) == window


async def test_an_endpoint_s_model_is_the_named_else_the_remembered_else_the_first_listed(scene):
    scene.server.routes["/v1/models"] = {"data": [{"id": "one"}, {"id": "two"}]}
    scene.deploy({}, POINTSMAN_ENDPOINT_URL=f"{scene.url}/v1")
    registry = await scene.registry()
    assert {model.id: model.tagged_pass for model in registry.models.values()} == {"one": False, "two": True}
    scene.source.edit(edits.priority(registry, ["two"]))
    assert (await scene.model()).id == "two"

    remembered = {"endpoint_models": scene.source.current().config.endpoint_models}
    scene.deploy(remembered, POINTSMAN_ENDPOINT_URL=f"{scene.url}/v1", POINTSMAN_ENDPOINT_MODEL="three")
    assert (await scene.model()).id == "three"


async def test_an_endpoint_that_lists_nothing_says_what_to_do(scene):
    scene.deploy({}, POINTSMAN_ENDPOINT_URL=scene.url)
    registry = await scene.registry()
    assert not registry.models and "POINTSMAN_ENDPOINT_MODEL" in registry.notes[0]
    assert scene.server.asked == ["/models", "/v1/models"]


async def test_listing_models_tries_the_key_that_it_is_given(scene):
    scene.local()
    provider = scene.source.current().providers["box"]
    scene.server.routes["/v1/models"] = {"data": [{"id": "one"}]}
    assert await facts.list_models(scene.client, provider, "tried") == ["one"]
    assert scene.server.keys == [b"Bearer tried"]
    scene.server.routes["/v1/models"] = 401
    with pytest.raises(UpstreamError) as caught:
        await facts.list_models(scene.client, provider, "tried")
    assert caught.value.failure.kind == "auth"
