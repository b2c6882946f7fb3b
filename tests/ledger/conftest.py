import pytest
from click.testing import CliRunner

from pointsman.cli import main
from pointsman.ledger import Ledger


@pytest.fixture
def path(tmp_path, monkeypatch):
    """Where the commands and the router look for the ledger."""
    monkeypatch.setenv("POINTSMAN_HOME", str(tmp_path))
    for name in ("POINTSMAN_CONFIG", "FORCE_COLOR", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "ledger.db"


@pytest.fixture
def ledger(path):
    ledger = Ledger(path)
    yield ledger
    ledger.close()


@pytest.fixture
def cli(path):
    return lambda *arguments: CliRunner().invoke(main, arguments, catch_exceptions=False)
