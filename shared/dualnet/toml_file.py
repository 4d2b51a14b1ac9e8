"""TOML, as people type it and paste it from web pages."""

import re
import tomllib
from pathlib import Path
from typing import Any

from dualnet.errors import SetupError

TEXTS = r'''"""(?:\\.|[^\\])*?"{3,5}|'{3}.*?'{3,5}|"(?:\\.|[^"\\\n])*"|'[^'\n]*'|#[^\n]*'''
"""Strings and comments, in which any character may stand."""
ODD_SPACE = r"[^\S\x00-\x7f]|[\u200b\u2060\ufeff]"
CURLY_QUOTE = "[\u2018-\u201f\u00ab\u00bb]"


def read_toml(path: Path) -> dict[str, Any]:
    """No message quotes the file, which may hold passwords."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        return tomllib.loads(re.sub(f"(?s)({TEXTS})|{ODD_SPACE}", lambda it: it[1] or " ", text))
    except UnicodeDecodeError as error:
        raise SetupError(f"{path} is not UTF-8. Save it with that encoding.") from error
    except OSError as error:
        raise SetupError(f"Cannot read the settings in {path}: {error}") from error
    except tomllib.TOMLDecodeError as error:
        advice = _advice(text, str(error))
        raise SetupError(
            f"Cannot read the settings in {path}: {error}. {advice}".strip()
        ) from error


def _advice(text: str, error: str) -> str:
    number = re.search(r"at line (\d+)", error)
    line = text.split("\n")[int(number[1]) - 1 if number else -1]
    if re.search(CURLY_QUOTE, line):
        return 'That line has curly quotation marks. Type straight ones, as in "this".'
    if "\\" in line:
        return "Put text with backslashes in single quotation marks, as in 'C:\\photos'."
    if re.fullmatch(r"""[^=]+=\s*[^\s"'\[{].*""", line):
        return "Put text in quotation marks, and write other values as in 0.5, 1000 and true."
    return ""
