import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from pointsman import config
from pointsman.config import ConfigSource, edits
from pointsman.errors import ConfigError, RequestError
from pointsman.testing import FakeProvider

A, B, C = "openai@a", "openai@b", "openai@c"
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX file modes and signals")


@pytest.fixture
def path(tmp_path):
    file = tmp_path / "config.json"
    file.write_text(json.dumps({"models": [A, B, C]}))
    return file


@pytest.fixture
def source(path):
    return ConfigSource(path, environ={})


def models(source):
    return list(source.current().registry.models)


def test_where_the_file_is(tmp_path):
    environ = {"POINTSMAN_HOME": str(tmp_path)}
    assert config.locate(None, environ) == tmp_path / "config.json"
    environ["POINTSMAN_CONFIG"] = str(tmp_path / "b.json")
    assert config.locate(None, environ) == tmp_path / "b.json"
    assert config.locate(tmp_path / "a.json", environ) == tmp_path / "a.json"


def test_only_a_file_that_was_asked_for_must_exist(tmp_path):
    assert models(ConfigSource(environ={"POINTSMAN_HOME": str(tmp_path / "new")})) == []
    with pytest.raises(ConfigError, match=r"typo\.json: there is no such file"):
        ConfigSource(tmp_path / "typo.json", environ={}).current()
    with pytest.raises(ConfigError, match="cannot be read"):
        ConfigSource(tmp_path, environ={}).current()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_saved_on_windows_loads_like_a_clean_one(path, source, encoding):
    path.write_bytes('{\r\n"models": ["openai@é"]\r\n}\r\n'.encode(encoding))
    assert models(source) == ["openai@é"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'{\n  "models": [\n    "openai@a"\n    "openai@b"]}', "line 4, column 5"),
        (b'{"models": [],}', "comma"),
        (b'{\n// mine\n"models": []}', "line 2, column 1: not valid JSON: JSON has no comments"),
        (b'{"models": [], "models": []}', "'models' appears twice"),
        (b'{\n"models": ["openai@\xe9"]}', "line 2: the text is not Unicode"),
        (b"", "the file is empty"),
        (b"[]", "one JSON object"),
        pytest.param(b'{"budget": {"daily_usd": 1' + b"0" * 400 + b"}}", "budget.daily_usd: expected", id="huge"),
        pytest.param(b"[" * 200_000, "nested too deeply", id="deep"),
        pytest.param(b" " * 5_000_000, "larger than 4 MiB", id="large"),
    ],
)
def test_a_broken_edit_keeps_the_last_good_configuration(path, source, data, message):
    good = source.current()
    path.write_bytes(data)
    assert source.current() is good
    assert source.problem.startswith(str(path)) and message in source.problem
    with pytest.raises(ConfigError):
        source.edit(edits.add([A]))
    assert path.read_bytes() == data
    path.write_text(json.dumps({"models": [B]}))
    assert (models(source), source.problem) == ([B], None)


def test_a_whole_number_may_be_written_with_a_point_or_an_exponent(path, source):
    path.write_text('{"models": ["openai@a"], "model_info": {"openai@a": {"window": 1e6, "max_output": 8192.0}}}')
    model = source.current().registry.models[A]
    assert (model.window, model.max_output) == (1_000_000, 8192)


def test_every_edit_is_seen_however_quick_and_alike(path, source):
    for number in range(100, 200):
        path.write_text(json.dumps({"models": [f"openai@{number}"]}))
        assert models(source) == [f"openai@{number}"]


def test_an_unchanged_file_gives_the_same_settings(path, source):
    first = source.current()
    os.utime(path, (1, 1))
    assert source.current() is source.current() is first


def test_edits_are_saved_in_the_documented_order(path, source):
    path.write_text(json.dumps({"policy": "tiers", "models": [A, B, C], "$schema": "s.json"}))
    registry = source.current().registry
    source.edit(edits.together(edits.priority(registry, [C, "", "b", C]), edits.tier(registry, A, "pass")))
    assert list(json.loads(path.read_bytes()).items()) == [
        ("$schema", "s.json"),
        ("version", 1),
        ("models", [C, B, A]),
        ("model_tag", {A: "pass"}),
        ("policy", "tiers"),
    ]
    source.edit(edits.tier(registry, A, ""))
    assert not source.current().registry.models[A].tagged_pass


def test_removing_a_model_leaves_nothing_that_points_at_it():
    document = {
        "models": [A, B],
        "model_tag": {A: "S"},
        "model_info": {A: {"label": "x"}, B: {"fallback": ["x"]}},
        "aliases": {"old": A, "gemini-*": "auto"},
        "vendor_tiers": {"openai": {"cheap": "a"}},
    }
    source = ConfigSource(document, environ={})
    registry = source.current().registry
    source.edit(edits.together(edits.role(registry, "planner", "x"), edits.dispatcher(registry, A)))
    source.edit(edits.remove(registry, [A]))
    after = source.current()
    assert (models(source), after.warnings, after.registry.roles, after.registry.dispatcher) == ([B], (), {}, B)
    assert after.registry.aliases == {"gemini-*": "auto"}


@pytest.mark.parametrize(
    "make",
    [
        lambda registry: edits.priority(registry, [B, "nobody"]),
        lambda registry: edits.tier(registry, A, "D"),
        lambda registry: edits.role(registry, "boss", A),
        lambda registry: edits.summary(registry, "nobody"),
        lambda registry: edits.together(edits.add(["openai@d"]), edits.add(["elsewhere@e"])),
        lambda registry: edits.decision("jev"),
    ],
)
def test_a_refused_edit_saves_nothing(path, source, make):
    before = path.read_bytes()
    with pytest.raises(RequestError):
        source.edit(make(source.current().registry))
    assert path.read_bytes() == before


def test_concurrent_edits_all_land(path, source):
    added = [f"openai@{number}" for number in range(6)]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: ConfigSource(path, environ={}).edit(edits.add([name])), added))
    assert sorted(models(source)[3:]) == added


@posix
def test_a_save_is_private_and_follows_a_link(path, tmp_path):
    (link := tmp_path / "link.json").symlink_to(path)
    ConfigSource(link, environ={}).edit(edits.add(["openai@d"]))
    assert link.is_symlink() and "openai@d" in path.read_text()
    assert path.stat().st_mode & 0o777 == 0o600


@posix
def test_a_writer_killed_while_saving_harms_nothing(path, source):
    program = (
        "import os, sys; from pointsman.config import ConfigSource, edits;"
        "os.fsync = lambda _: os.kill(os.getpid(), 9);"
        "ConfigSource(sys.argv[1], environ={}).edit(edits.add(['openai@lost']))"
    )
    assert subprocess.run([sys.executable, "-c", program, path]).returncode == -9
    source.edit(edits.add(["openai@d"]))
    assert models(source) == [A, B, C, "openai@d"]


@posix
def test_a_key_command_needs_a_file_that_others_cannot_write(path, source):
    path.write_text(json.dumps({"providers": {"openai": {"key_command": ["pass", "openai"]}}}))
    path.chmod(0o666)
    with pytest.raises(ConfigError, match="chmod 600"):
        source.current()
    with pytest.raises(ConfigError, match="chmod 600"):
        source.edit(edits.add([A]))
    path.chmod(0o644)
    assert source.current().providers["openai"].key_command == ("pass", "openai")


def test_the_token_is_made_once(tmp_path):
    environ = {"POINTSMAN_HOME": str(tmp_path / "new")}
    with ThreadPoolExecutor() as pool:
        (token,) = set(pool.map(config.router_token, [environ] * 4))
    assert len(token) > 40
    assert os.name != "posix" or (tmp_path / "new/token").stat().st_mode & 0o777 == 0o600
    assert config.router_token({**environ, "POINTSMAN_TOKEN": "mine"}) == "mine"


def test_the_first_run_writes_what_it_finds_and_later_runs_add_nothing(tmp_path):
    environ = {"POINTSMAN_HOME": str(tmp_path), "ANTHROPIC_API_KEY": "sk-secret"}
    source = ConfigSource(environ=environ)
    with FakeProvider() as server, FakeProvider() as other_program:
        server.listing = {"data": [{"id": "mystery:latest"}, {"id": "nomic-embed-text:latest"}]}
        other_program.listing = {"hello": "world"}
        said = " ".join(source.first_run({"ollama": f"{server.url}/v1", "vllm": f"{other_program.url}/v1"}))
    assert "ANTHROPIC_API_KEY" in said and server.url in said and str(source.path) in said
    assert "sk-secret" not in said + source.path.read_text()
    registry = source.current().registry
    assert [model.tier for model in registry.models.values()] == ["S", "A", "B", "C"]
    assert registry.alias("gemini-3-flash-preview") == "auto"

    assert ConfigSource(environ={**environ, "OPENAI_API_KEY": "k"}).first_run({}) == []
    assert list(source.current().providers) == ["anthropic", "ollama"]


@pytest.mark.parametrize("environ", [{}, {"OPENAI_API_KEY": "k", "POINTSMAN_ENDPOINT_URL": "http://127.0.0.1:9"}])
def test_no_file_is_written_when_nothing_is_found_or_an_endpoint_is_set(tmp_path, environ):
    assert ConfigSource(environ={"POINTSMAN_HOME": str(tmp_path), **environ}).first_run({}) == []
    assert list(tmp_path.iterdir()) == []
