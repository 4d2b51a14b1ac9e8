"""YAML, in which data sets describe themselves."""

from typing import Any

import yaml  # type: ignore[import-untyped]

from dualnet.errors import InputError


def parse_yaml(text: str, where: str) -> Any:
    """Every value stays text, so that the classes `on`, `no` and `007` keep their names."""
    try:
        return yaml.load(text, yaml.BaseLoader)
    except (RecursionError, yaml.YAMLError) as error:
        raise InputError(f"{where} is not valid YAML: {error}") from error
