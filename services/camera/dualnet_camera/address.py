"""An address that may hold a password, and so is never shown whole."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self
from urllib.parse import quote, unquote

HOST = re.compile(
    r"(\[[0-9A-Fa-f:.]+\]|(?:[\w-]{1,63}\.)*[\w-]{1,63}\.?)(?::(\d{1,5}))?([/?].*)?", re.ASCII
)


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
        scheme, _, after = str(text).strip().partition("://")
        if scheme.lower() not in schemes:
            raise ValueError(f"The address must start with one of {'://, '.join(schemes)}://")
        login, has_login, place = after.rpartition("@")
        if "/" in login:
            raise ValueError("Write a / in the password as %2F, and an @ after the host as %40")
        if not (found := HOST.fullmatch(place)) or int(found[2] or 0) >= 2**16:
            raise ValueError(f"Write the address as {scheme}://user:password@host:port/path")
        user, _, password = map(unquote, login.partition(":"))
        port, rest = int(found[2]) if found[2] else None, (found[3] or "").replace(" ", "%20")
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
    def _place(self) -> str:
        return f"{self.host}:{self.port}" if self.port else self.host
