"""Who is let in: holders of a key or, where there is none, anyone but another site's page."""

import hashlib
import ipaddress
import re
import secrets
from dataclasses import dataclass

from fastapi import Request, Response
from pydantic import SecretStr
from starlette.types import ASGIApp, Receive, Scope, Send

from dualnet.settings import AccessSettings
from dualnet_gateway.http.errors import problem

OPEN_PATHS = re.compile(r"/healthz|/readyz|/|/console/[^/]+")
PRIVATE_DOMAINS = (".localhost", ".local", ".internal")
ONLY_PREDICTS = "This key can only predict. Use the service's API key."


@dataclass(repr=False)
class Access:
    app: ASGIApp
    settings: AccessSettings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None
        if scope["type"] == "http" and not OPEN_PATHS.fullmatch(scope["path"]):
            check = self._check_key if self.settings.api_key else self._check_site
            refusal = check(Request(scope))
        await (refusal or self.app)(scope, receive, send)

    def _check_key(self, request: Request) -> Response | None:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        key = given.strip().encode("latin-1") if scheme.lower() == "bearer" else b""
        if _fits(key, self.settings.api_key):
            return None
        if _fits(key, self.settings.predict_key):
            request.state.only_predicts = True
            return None if request.scope["path"] == "/predict" else problem(403, ONLY_PREDICTS)
        detail = "Send the service's API key as 'Authorization: Bearer <key>'."
        return problem(401, detail, {"WWW-Authenticate": "Bearer"})

    def _check_site(self, request: Request) -> Response | None:
        """A browser names the page's site in Origin, and the name that it looked up in Host."""
        allowed = set(self.settings.allowed_hosts.lower().replace(",", " ").split())
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if _name(host) not in allowed and _is_public(_name(host)):
            return problem(403, f"Add {_name(host)} to allowed_hosts, or set an API key.")
        site = host if origin is None else origin.partition("://")[2]
        if site.lower() != host.lower() and _name(site) not in allowed:
            return problem(403, "Another site's page cannot use a service that has no API key.")
        return None


def only_predicts(request: Request) -> bool:
    return hasattr(request.state, "only_predicts")


def _fits(given: bytes, key: SecretStr | None) -> bool:
    """Comparing digests hides the key's length too."""
    return key is not None and secrets.compare_digest(
        hashlib.sha256(given).digest(), hashlib.sha256(key.get_secret_value().encode()).digest()
    )


def _name(host_and_port: str) -> str:
    return re.sub(r":\d*$", "", host_and_port).strip("[]").lower()


def _is_public(name: str) -> bool:
    """Whether a stranger could own the name, and point it at this machine."""
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return "." in name and not name.endswith(PRIVATE_DOMAINS)
    return False
