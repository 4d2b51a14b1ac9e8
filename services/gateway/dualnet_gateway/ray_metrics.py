"""Relays the private Ray's metrics, which listen on loopback and want the dashboard's token."""

import os

import httpx
import ray
from ray._private.authentication.http_token_authentication import get_auth_headers_if_auth_enabled

from dualnet.errors import UnavailableError
from dualnet.runtime.ports import LOOPBACK, url_of


def read(exporter: str) -> bytes:
    if exporter == "node":
        port = ray.nodes()[0]["MetricsExportPort"]
    else:
        port = os.environ[f"{exporter.upper()}_METRIC_PORT"]  # The launcher chose it.
    headers = get_auth_headers_if_auth_enabled({})
    try:
        reply = httpx.get(f"{url_of(LOOPBACK, port)}/metrics", headers=headers, trust_env=False)
        return reply.raise_for_status().content
    except httpx.HTTPError as error:
        raise UnavailableError(f"Ray's {exporter} metrics are not answering: {error}") from error
