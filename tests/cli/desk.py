"""Running commands in process, over a configuration file."""

import json

from click.testing import CliRunner

from pointsman.cli import main


def pointsman(*arguments, input=None, status=0):
    result = CliRunner().invoke(main, list(arguments), input=input, catch_exceptions=False, prog_name="pointsman")
    assert result.exit_code == status, result.output
    return result


def write(home, document):
    home.mkdir(exist_ok=True, mode=0o700)
    (home / "config.json").write_text(json.dumps(document))
    (home / "config.json").chmod(0o600)


def saved(home):
    return json.loads((home / "config.json").read_text())


def listing(*model_ids):
    return {"object": "list", "data": [{"id": model_id} for model_id in model_ids]}
