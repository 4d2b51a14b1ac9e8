"""Made-up cameras on loopback, with their certificates and their logins."""

import contextlib
import hashlib
import json
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import parse_http_list, parse_keqv_list

import numpy as np
from PIL import Image

from dualnet_camera.address import Address
from dualnet_camera.config import CAMERA_SCHEMES
from dualnet_camera.feeds import feed_of
from dualnet_camera.tls import Trust
from tests.support import COLOURS, encode


def photo(colour, format="JPEG"):
    noise = np.random.default_rng(0).normal(COLOURS[colour], 20, (96, 128, 3))
    return encode(noise.clip(0, 255).astype(np.uint8), format)


def colour_of(feed):
    """By the left of the last rows, which a half-written file lacks."""
    mean = np.asarray(feed.take(0)[-1].image())[-8:, :64].mean(axis=(0, 1))
    return next(name for name, it in COLOURS.items() if np.abs(mean - it).max() < 15)


def read_once(url, ca_file=None):
    """A feed that does not connect again, so that its thread ends with its camera."""
    feed = feed_of(Address.parse(url, CAMERA_SCHEMES), 1, Trust(ca_file))
    threading.Thread(target=lambda: feed.fail(feed._read()), daemon=True).start()
    return feed


def save_coco(path, size, *frames):
    """Each frame is a list of boxes: left, top, width and height."""
    images = [{"id": at, "file_name": f"{at}.png"} for at in range(len(frames))]
    for each in images:
        Image.new("RGB", size).save(path.with_name(each["file_name"]))
    boxes = [{"image_id": at, "bbox": box} for at, each in enumerate(frames) for box in each]
    path.write_text(json.dumps({"images": images, "annotations": boxes, "categories": []}))
    return path


def certificate(path, signer=None):
    """One file with its key. Only one that has a signer names the address."""
    command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    command += ["-nodes", "-subj", f"/CN={path.stem}", "-keyout", "-"]
    if signer:
        command += ["-CA", signer, "-addext", "subjectAltName=IP:127.0.0.1"]
    path.write_bytes(subprocess.run(command, check=True, capture_output=True).stdout)
    return path


def is_signed(header, method, uri, algorithm, user, password):
    """Whether the header answers `challenge(algorithm)`, by RFC 7616."""

    def digest(text):
        name = {"SHA-512-256": "sha512_256"}.get(algorithm, algorithm.replace("-", "").lower())
        return hashlib.new(name, text.encode()).hexdigest()

    scheme, _, fields = (header or "").partition(" ")
    if scheme != "Digest":
        return False
    given = parse_keqv_list(parse_http_list(fields))
    secret, request = digest(f"{user}:IP Camera, 1:{password}"), digest(f"{method}:{uri}")
    expected = {"username": user, "uri": uri, "algorithm": algorithm, "opaque": "kept"}
    expected["response"] = digest(f"{secret}:n0nce:{given['nc']}:{given['cnonce']}:auth:{request}")
    return expected.items() <= given.items()


def challenge(algorithm):
    fields = 'realm="IP Camera, 1", qop="auth", nonce="n0nce", opaque="kept"'
    return f"Digest {fields}, algorithm={algorithm}"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self)
        with contextlib.suppress(OSError):
            self.server.answer(self)

    def do_POST(self):
        self.body = self.rfile.read(int(self.headers["Content-Length"]))
        self.do_GET()

    def reply(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def web_server(answer, certificate=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        vars(server).update(answer=answer, asked=[], over=threading.Event())
        server.place = f"127.0.0.1:{server.server_port}"
        if certificate:
            server.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            server.tls.load_cert_chain(certificate)
            server.socket = server.tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.over.set()
            server.shutdown()
