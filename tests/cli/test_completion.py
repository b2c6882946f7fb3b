"""`pointsman completion`, and what the scripts get back when they call the program."""

import shutil
import subprocess

import pytest

from tests.cli.desk import pointsman, write


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_the_shell_can_read_its_script(shell):
    script = pointsman("completion", shell).stdout
    assert f"_POINTSMAN_COMPLETE={shell}_complete" in script
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    subprocess.run([shell, "-n"], input=script.encode(), check=True)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("do", ["doctor"]), ("model re", ["remove", "reorder"]), ("model tier open", ["openai@gpt-6-luna"])],
)
def test_commands_and_registered_models_are_completed(home, monkeypatch, typed, offered):
    write(home, {"models": ["openai@gpt-6-luna", "anthropic@claude-opus-5"]})
    monkeypatch.setenv("_POINTSMAN_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", f"pointsman {typed}")
    monkeypatch.setenv("COMP_CWORD", str(len(typed.split())))
    assert pointsman().stdout.split() == [f"plain,{word}" for word in offered]
