"""Answers a camera's request for a password, over HTTP or RTSP (RFC 7616 and 7617)."""

import base64
import hashlib
import re
import secrets
from collections.abc import Iterable

HASHES = {"MD5": "md5", "SHA-256": "sha256", "SHA-512-256": "sha512_256", "SHA-512": "sha512"}
WEAKNESS = {"md5": 1, None: 2}
WORD = re.compile(r'([\w-]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?')
"""A scheme, or one of its parameters. A header may hold several schemes."""

Challenge = dict[str, str]


class Login:
    def __init__(self, user: str, password: str) -> None:
        self._user, self._password = user, password
        self.challenge: Challenge | None = None
        self._count = 0

    def take(self, offers: Iterable[Challenge]) -> bool:
        """Choose a SHA-2 digest, or else MD5, or else Basic. False if none is offered."""
        usable = (it for it in offers if it["scheme"] == "basic" or hash_of(it))
        self.challenge = min(usable, key=lambda it: WEAKNESS.get(hash_of(it), 0), default=None)
        self._count = 0
        return self.challenge is not None

    def header(self, method: str, uri: str) -> str | None:
        if not (challenge := self.challenge):
            return None
        if not (algorithm := hash_of(challenge)):
            return "Basic " + base64.b64encode(f"{self._user}:{self._password}".encode()).decode()

        def digest(*parts: str) -> str:
            return hashlib.new(algorithm, ":".join(parts).encode()).hexdigest()

        self._count += 1
        realm, nonce = challenge.get("realm", ""), challenge.get("nonce", "")
        count, own_nonce = f"{self._count:08x}", secrets.token_hex(8)
        secret = digest(self._user, realm, self._password)
        if challenge.get("algorithm", "").lower().endswith("-sess"):
            secret = digest(secret, nonce, own_nonce)
        quoted = {"username": self._user, "realm": realm, "nonce": nonce, "uri": uri}
        quoted |= {key: it for key, it in challenge.items() if key == "opaque"}
        bare = {key: it for key, it in challenge.items() if key == "algorithm"}
        if "qop" in challenge:
            quoted["response"] = digest(
                secret, nonce, count, own_nonce, "auth", digest(method, uri)
            )
            quoted["cnonce"], bare["qop"], bare["nc"] = own_nonce, "auth", count
        else:
            quoted["response"] = digest(secret, nonce, digest(method, uri))
        fields = {key: '"' + re.sub(r'["\\]', r"\\\g<0>", it) + '"' for key, it in quoted.items()}
        return "Digest " + ", ".join(f"{key}={it}" for key, it in (fields | bare).items())


def challenges_in(headers: Iterable[str]) -> list[Challenge]:
    found: list[Challenge] = []
    for word in WORD.finditer(", ".join(headers)):
        name, quoted, bare = word.groups()
        if quoted is None and bare is None:
            found.append({"scheme": name.lower()})
        elif found:
            found[-1].setdefault(name.lower(), bare or re.sub(r"\\(.)", r"\1", quoted or ""))
    return found


def hash_of(challenge: Challenge) -> str | None:
    algorithm = challenge.get("algorithm", "MD5").upper().removesuffix("-SESS")
    return HASHES.get(algorithm) if challenge["scheme"] == "digest" else None
