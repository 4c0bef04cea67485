from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from opframe.tools.port.command import port as command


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
