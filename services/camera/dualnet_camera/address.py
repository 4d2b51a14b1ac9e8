"""An address that may hold a password, and so is never shown whole."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self
from urllib.parse import quote, unquote

HOST = re.compile(
    r"(\[[0-9A-Fa-f:.]+\]|(?:[\w-]{1,63}\.)*[\w-]{1,63}\.?)(?::(\d{1,5}))?([/?].*)?", re.ASCII
)
VARIABLE = re.compile(r"\$?\{([A-Z_][A-Z0-9_]*)\}")
PORTS = {"http": 80, "https": 443, "rtsp": 554, "rtsps": 322, "mqtt": 1883, "mqtts": 8883}


@dataclass(frozen=True, repr=False)
class Address:
    scheme: str
    host: str
    port: int | None
    rest: str
    """The path and the query. Many cameras and webhooks take their secret there."""
    user: str | None
    password: str

    @classmethod
    def parse(cls, text: object, schemes: Collection[str]) -> Self:
        """People paste a password as it is, with any @, # or ? in it."""
        scheme, _, after = _filled_in(str(text).strip()).partition("://")
        if scheme.lower() not in schemes:
            raise ValueError(f"The address must start with one of {'://, '.join(schemes)}://")
        login, has_login, place = after.rpartition("@")
        if "/" in login:
            raise ValueError("Write a / in the password as %2F, and an @ after the host as %40")
        if not (found := HOST.fullmatch(place)) or int(found[2] or 0) >= 2**16:
            raise ValueError(f"Write the address as {scheme}://user:password@host:port/path")
        user, _, password = map(unquote, login.partition(":"))
        port = int(found[2]) if found[2] else None
        rest = re.sub(r"[#\s]", lambda sign: quote(sign[0]), found[3] or "")
        return cls(scheme.lower(), found[1], port, rest, user if has_login else None, password)

    def __repr__(self) -> str:
        return f"{self.scheme}://{self._place}"

    def with_secrets(self) -> str:
        login = (
            f"{quote(self.user, '')}:{quote(self.password, '')}@" if self.user is not None else ""
        )
        return f"{self.scheme}://{login}{self._place}{self.rest}"

    @property
    def bare_host(self) -> str:
        return self.host.strip("[]")

    @property
    def endpoint(self) -> tuple[str, int]:
        return self.bare_host, self.port or PORTS[self.scheme]

    @property
    def is_secure(self) -> bool:
        return self.scheme.endswith("s")

    @property
    def _place(self) -> str:
        return f"{self.host}:{self.port}" if self.port else self.host


def is_address(text: str) -> bool:
    return "://" in text or bool(VARIABLE.fullmatch(text.strip()))


def _filled_in(text: str) -> str:
    """`{NAME}` is a variable of the environment, which other users of the machine cannot read."""

    def value(found: re.Match[str]) -> str:
        if not (given := os.environ.get(found[1], "").strip("\r\n")):
            raise ValueError(f"Set the variable {found[1]}, or write a {{ as %7B")
        if found[0] == text:
            return given.strip()
        before, after = text[: found.start()].partition("://")[2], text[found.end() :]
        is_host = "@" not in after and not re.search("[/?]", before)
        return given if is_host else quote(given, "")

    return VARIABLE.sub(value, text)
