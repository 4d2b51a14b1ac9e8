"""All that programs can be written against, as lines of text.

`python -m tests.released.surface` adds today's to `surface.txt`. Run it at each release.
"""

import functools
import importlib
import inspect
import re
from datetime import UTC, datetime
from pathlib import Path

import typer
from prometheus_client.parser import text_string_to_metric_families
from pydantic import BaseModel

from dualnet import schemas
from dualnet.presets import PRESETS
from dualnet.schemas import FastStatus, SlowStatus, Status, StreamStatus
from dualnet.settings import Settings
from dualnet_cli import main
from dualnet_gateway.app import create_app
from dualnet_gateway.metrics import Metrics

FILE = Path(__file__).with_name("surface.txt")
PUBLIC = ["dualnet", "dualnet.errors", "dualnet.schemas", "dualnet.rules", "dualnet.sources"]
DOCS = Path(__file__).parents[2] / "docs"


def routes():
    nowhere = dict.fromkeys(["redis_url", "volatile_redis_url"], "redis://127.0.0.1:9")
    api = create_app(Settings(**nowhere), None).openapi()

    def fields(schema, path):
        if name := schema.get("$ref"):
            schema = api["components"]["schemas"][name.rpartition("/")[2]]
        if kind := schema.get("type"):
            yield f"{path}: {kind}"
        for each in schema.get("anyOf", []):
            yield from fields(each, path)
        for key in ("items", "additionalProperties"):
            if isinstance(schema.get(key), dict):
                yield from fields(schema[key], f"{path}[]")
        for name, each in schema.get("properties", {}).items():
            yield from fields(each, f"{path}.{name}")

    for path, methods in api["paths"].items():
        for method, about in methods.items():
            route = f"route {method.upper()} {path}"
            for each in about.get("parameters", []):
                yield f"{route} takes {each['name']}={each['schema'].get('default')}"
            replies = {code: it for code, it in about["responses"].items() if code[0] == "2"}
            for part, body in {"body": about.get("requestBody", {}), **replies}.items():
                for kind, content in body.get("content", {}).items():
                    yield from fields(content["schema"], f"{route} {part} {kind} $")
            yield route


def commands(command=None, path="command dualnet"):
    command = command or typer.main.get_command(main.app)
    yield path
    for position, each in enumerate(command.params):
        names = [*each.opts, *each.secondary_opts]
        for name in names if each.param_type_name == "option" else [f"argument {position}"]:
            yield f"{path} {name}={each.default} {each.envvar or ''}".strip()
    for name, each in getattr(command, "commands", {}).items():
        loaded = main.load(name) if isinstance(command, main.Commands) else each
        yield from commands(loaded, f"{path} {name}")


def settings():
    for name, field in Settings.model_fields.items():
        yield f"setting {name}={field.default}"
    for preset, values in PRESETS.items():
        yield from (f"preset {preset} {name}={value}" for name, value in values.items())


def metrics():
    counts = Metrics()
    counts.count_request("/", "GET", 200, 0)
    status = Status(
        stream=StreamStatus(labeled=0, unlabeled=0, pending=0),
        classes={},
        slow=SlowStatus(loss=0),
        fast=FastStatus(loss=0, slow_snapshot_at=datetime.now(UTC)),
        model_version="v1",
        accuracy=0,
        unknown_share=0,
    )
    for family in text_string_to_metric_families(counts.render(status, {"fast": True}).decode()):
        yield from (f"metric {each.name} {sorted(each.labels)}" for each in family.samples)


def python_names():
    for module in map(importlib.import_module, PUBLIC):
        own = [name for name, it in vars(module).items() if _is_ours(it, module.__name__)]
        for name in getattr(module, "__all__", own):
            if not name.startswith("_"):
                yield from _describe(f"python {module.__name__}.{name}", getattr(module, name))


def _is_ours(value, prefix="dualnet"):
    return callable(value) and getattr(value, "__module__", "").startswith(prefix)


def _describe(path, value):
    yield path
    if inspect.isclass(value):
        yield from (f"{path} is a {each.__name__}" for each in value.__mro__[1:] if _is_ours(each))
        if issubclass(value, BaseModel):
            yield from (f"{path}.{name}" for name in value.model_fields)
            yield f"{path} needs {[n for n, it in value.model_fields.items() if it.is_required()]}"
            return
        for owner in filter(_is_ours, value.__mro__):
            for name in vars(owner):
                if not name.startswith("_"):
                    yield from _describe(f"{path}.{name}", getattr(value, name))
        if issubclass(value, Exception) and not inspect.isfunction(value.__init__):
            return
    if _is_ours(value):
        needed = []
        for position, each in enumerate(inspect.signature(value).parameters.values()):
            place = "" if each.kind >= each.KEYWORD_ONLY else f" at {position}"
            is_plain = isinstance(each.default, str | int | float | tuple | None)
            yield f"{path}({each.name}{f'={each.default!r}' if is_plain else ''}){place}"
            needed += [each.name] * (each.default is each.empty)
        yield f"{path} needs {needed}"


def surface():
    return {*routes(), *commands(), *settings(), *metrics(), *filter(is_documented, python_names())}


def is_documented(line):
    """The docs name classes and functions, and describe replies by their fields over HTTP."""
    path = re.match(r"python ([\w.]+)", line)[1]
    name = path.rpartition(".")[2]
    if path.startswith("dualnet.schemas."):
        return path.split(".")[2] in schemas.__all__
    return name.endswith("Error") or name in _words_of_code()


@functools.cache
def _words_of_code():
    pages = [path for path in DOCS.rglob("*.md") if path.parent.name != "internals"]
    code = (each for page in pages for each in re.findall("`+([^`]+)`+", page.read_text()))
    return set(re.findall(r"\w+", " ".join(code).replace("--", " ").replace("-", "_")))


def released():
    return set(FILE.read_text().splitlines())


if __name__ == "__main__":
    FILE.write_text("".join(f"{line}\n" for line in sorted(released() | surface())))
