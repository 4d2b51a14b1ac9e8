"""Who is let in: holders of a key or, where there is none, anyone but another site's page."""

import ipaddress
import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass

from fastapi import Request, Response
from pydantic import SecretStr
from starlette.types import ASGIApp, Receive, Scope, Send

from dualnet.project import DEFAULT, key_digest
from dualnet.settings import Settings
from dualnet_gateway.http.docker_host import is_on_dockers_host
from dualnet_gateway.http.errors import problem
from dualnet_gateway.http.projects import Target

OPEN_PATHS = re.compile(r"/healthz|/readyz|/|/console/[^/]+")
PRIVATE_DOMAINS = (".localhost", ".local", ".internal")
ONLY_PROJECT = "This key is one project's. Use the service's API key."
OTHER_MACHINE = "Without DUALNET_API_KEY, only the machine that runs Docker can use this service."
OTHER_SITE = (
    "Another site's page cannot use a service that has no API key, "
    "unless allowed_origins names that site."
)
ONLY_PREDICTS = "This key can only predict. Use the service's API key."


@dataclass(repr=False)
class Access:
    app: ASGIApp
    settings: Settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None
        if scope["type"] == "http" and not OPEN_PATHS.fullmatch(scope["target"].route or ""):
            refusal = self._check(Request(scope), scope["target"])
        await (refusal or self.app)(scope, receive, send)

    def _check(self, request: Request, target: Target) -> Response | None:
        """The service's API key opens everything. Any other key opens one project's routes."""
        master, own = _digest(self.settings.api_key), self._keys_of(target)
        if not master and not own:
            return self._check_network(request) or self._check_site(request)
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        key = key_digest(given.strip().encode("latin-1") if scheme.lower() == "bearer" else b"")
        request.state.key = key
        if _fits(key, master or own.get("api_key")):
            return None
        if _fits(key, own.get("api_key")):
            request.state.only_project = True
            return None if target.route else problem(403, ONLY_PROJECT)
        if _fits(key, own.get("predict_key")):
            request.state.only_predicts = True
            return None if target.route == "/predict" else problem(403, ONLY_PREDICTS)
        whose = "service's" if master else "project's"
        detail = f"Send the {whose} API key as 'Authorization: Bearer <key>'."
        if given and target.name == DEFAULT:
            detail += " A project's key needs its name too, as --project NAME or /projects/NAME."
        return problem(401, detail, {"WWW-Authenticate": "Bearer"})

    def _keys_of(self, target: Target) -> Mapping[str, str | None]:
        if target.name != DEFAULT:
            return target.service.project.keys if target.service else {}
        return {"predict_key": _digest(key)} if (key := self.settings.predict_key) else {}

    def _check_network(self, request: Request) -> Response | None:
        """Docker before 28 lets other machines reach a port that is published only on loopback."""
        if not self.settings.compose_url or self.settings.allow_keyless or not request.client:
            return None
        return None if is_on_dockers_host(request.client.host) else problem(403, OTHER_MACHINE)

    def _check_site(self, request: Request) -> Response | None:
        """A browser names the page's site in Origin, and the name that it looked up in Host."""
        allowed = set(self.settings.allowed_hosts.lower().replace(",", " ").split())
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if _name(host) not in allowed and _is_public(_name(host)):
            return problem(403, f"Add {_name(host)} to allowed_hosts, or set an API key.")
        site = host if origin is None else origin.partition("://")[2]
        is_listed = _name(site) in allowed or origin in self.settings.allowed_origins
        if site.lower() != host.lower() and not is_listed:
            return problem(403, OTHER_SITE)
        return None


def caller_of(scope: Scope) -> str:
    """The digest of the key that was let in. Where none is needed, the caller's address."""
    return str(scope.get("state", {}).get("key") or (scope.get("client") or [""])[0])


def only_predicts(request: Request) -> bool:
    return hasattr(request.state, "only_predicts")


def only_project(request: Request) -> bool:
    return hasattr(request.state, "only_project")


def _digest(key: SecretStr | None) -> str | None:
    """Comparing digests hides the key's length too."""
    return key_digest(key.get_secret_value().encode()) if key else None


def _fits(given: str, digest: str | None) -> bool:
    return digest is not None and secrets.compare_digest(given, digest)


def _name(host_and_port: str) -> str:
    return re.sub(r":\d*$", "", host_and_port).strip("[]").lower()


def _is_public(name: str) -> bool:
    """Whether a stranger could own the name, and point it at this machine."""
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return "." in name and not name.endswith(PRIVATE_DOMAINS)
    return False
