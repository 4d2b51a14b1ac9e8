import os
import re
import subprocess
import sys
from importlib.metadata import version

from typer.testing import CliRunner

from dualnet_cli.contents import ENTRIES
from dualnet_cli.main import app


def printed(*arguments):
    result = CliRunner().invoke(app, arguments)
    assert result.exit_code == 0, result.output
    return result.output


def test_the_version_is_the_distributions():
    assert printed("--version") == f"dualnet {version('dualnet')}\n"


def test_the_help_lists_every_command_and_up_first():
    assert re.findall(r"^  ([a-z-]+)  ", printed("-h"), re.MULTILINE)[-len(ENTRIES) :] == [*ENTRIES]
    assert next(iter(ENTRIES)) == "up"
    assert "--small" in printed("export", "model", "-h")


def test_an_empty_path_is_not_the_current_folder():
    for arguments in (["send", "", "--dry-run"], ["restore", "a.zip", "--data-dir="]):
        assert "It is empty" in CliRunner().invoke(app, arguments).output


def test_a_shell_completes_commands_and_their_flags():
    def completions(line):
        words = {"COMP_WORDS": line, "COMP_CWORD": str(len(line.split()) - 1)}
        variables = os.environ | words | {"_DUALNET_COMPLETE": "complete_bash"}
        return subprocess.check_output([sys.executable, "-m", "dualnet_cli"], env=variables).split()

    assert completions("dualnet pre") == [b"predict"]
    assert completions("dualnet export model --sm") == [b"--small"]


def test_a_command_that_only_calls_a_service_loads_nothing_heavy():
    code = "import sys; from dualnet_cli import main; main.load('send'); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert (
        loaded & {"av", "huggingface_hub", "pyarrow", "pydantic_settings", "redis", "torch"}
        == set()
    )
