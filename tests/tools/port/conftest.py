from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from opframe.tools.port.command import port as command


def pytest_generate_tests(metafunc):
    """A `catalog` is a folder whose every op can be ported: ours, and Paddle's if it is given."""
    if "catalog" in metafunc.fixturenames:
        folders = {"made-up": Path(__file__).parent / "catalog"}
        if paddle := metafunc.config.getoption("--paddle-yaml"):
            folders["paddle"] = Path(paddle).resolve()
        metafunc.parametrize("catalog", list(folders.values()), ids=list(folders))


@pytest.fixture
def declarations():
    return Path(__file__).parent / "declarations"


@pytest.fixture
def port():
    """Run `opframe port`, and give its output. It must exit with `status`, and not crash."""
    app = typer.Typer()
    app.command()(command)

    def run(*arguments, status=0):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return run
