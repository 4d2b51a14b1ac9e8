"""Decides which certificates to trust, before any password is sent."""

import logging
import socket
import ssl
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import platformdirs

from dualnet.errors import SetupError

HANDSHAKE_SECONDS = 10
NO_CHECK_TIME = 0x200000
"""OpenSSL's flag. A camera that signs its own certificate often has no clock."""

log = logging.getLogger(__name__)


def authorities(ca_file: Path | None) -> ssl.SSLContext:
    """Trusts the system's authorities, and those in the file."""
    context = ssl.create_default_context()
    # Python 3.13 would refuse most home-made authorities, for a missing extension.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if ca_file:
        context.load_verify_locations(ca_file)
    return context


def refusal_in(error: BaseException | None) -> ssl.SSLCertVerificationError | None:
    """Libraries wrap it in errors of their own."""
    if error is None or isinstance(error, ssl.SSLCertVerificationError):
        return error
    return refusal_in(error.__cause__ or error.__context__)


def untrusted(refusal: ssl.SSLCertVerificationError) -> str:
    return (
        f"has a certificate that is not trusted ({refusal.verify_message.rstrip('.')}). "
        "If a private authority signed it, give that with --ca-file."
    )


class Trust(NamedTuple):
    """For devices, which mostly sign their own certificates. With no `ca_file`, those are pinned.

    An empty pin says that an authority vouched for the device, and must do so from then on.
    """

    ca_file: Path | None = None

    def context(self, host: str, port: int) -> ssl.SSLContext:
        """Raises OSError if a device that is new cannot be reached."""
        if self.ca_file:
            return authorities(self.ca_file)
        if not (pin := _pin_of(host, port)).exists():
            _save(pin, _first_sight(host, port))
        if not pin.stat().st_size:
            return authorities(None)
        context = _unnamed()
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN | NO_CHECK_TIME
        context.load_verify_locations(pin)
        return context

    def explain(self, refusal: ssl.SSLCertVerificationError, host: str, port: int) -> str:
        if self.ca_file:
            return untrusted(refusal)
        return (
            "has another certificate than at first sight, so it gets no password. "
            f"If you have replaced or reset it, delete {_pin_of(host, port)}"
        )


def _pin_of(host: str, port: int) -> Path:
    name = quote(f"{host.lower()}_{port}.pem", "")
    return platformdirs.user_state_path("dualnet") / "certificates" / name


def _unnamed() -> ssl.SSLContext:
    """A device's own certificate seldom names its address, and its key may be short."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.set_ciphers("DEFAULT:@SECLEVEL=1")
    return context


def _first_sight(host: str, port: int) -> str:
    try:
        _certificate(host, port, authorities(None))
    except ssl.SSLError:
        (context := _unnamed()).verify_mode = ssl.CERT_NONE
        certificate = _certificate(host, port, context)
        log.info("Pinned the certificate of %s:%d in %s", host, port, _pin_of(host, port))
        return certificate
    return ""


def _certificate(host: str, port: int, context: ssl.SSLContext) -> str:
    with (
        socket.create_connection((host, port), HANDSHAKE_SECONDS) as plain,
        context.wrap_socket(plain, server_hostname=host) as secured,
    ):
        return ssl.DER_cert_to_PEM_cert(secured.getpeercert(binary_form=True) or b"")


def _save(pin: Path, certificate: str) -> None:
    try:
        pin.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        pin.write_text(certificate)
    except OSError as error:
        raise SetupError(
            f"Its certificate cannot be pinned in {pin.parent}: {error.strerror}. "
            "Name another folder with XDG_STATE_HOME."
        ) from error
