"""A stand-in for PyTorch's package index, which serves a folder of wheels as that index does.

Each wheel has a metadata file (PEP 658) with the name as its authors spell it, which Debian's
pip refuses for typing_extensions. A package that is not in the folder gets 403.
"""

import contextlib
import hashlib
import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote, unquote
from zipfile import ZipFile

PORT = 18503
"""It is fixed, as another address would make the engine build its layers again."""


def metadata_of(wheel):
    with ZipFile(wheel) as zip:
        return zip.read(next(it for it in zip.namelist() if it.endswith(".dist-info/METADATA")))


def link_to(wheel):
    digest = f"sha256={hashlib.sha256(metadata_of(wheel)).hexdigest()}"
    marks = f'data-dist-info-metadata="{digest}" data-core-metadata="{digest}"'
    return f'<a href="/{quote(wheel.name)}" {marks}>{wheel.name}</a>'


class Index(SimpleHTTPRequestHandler):
    def do_GET(self):
        folder, name = Path(self.directory), unquote(self.path).strip("/")
        if name.endswith(".whl"):
            return super().do_GET()
        if name.endswith(".whl.metadata"):
            body = metadata_of(folder / name.removesuffix(".metadata"))
        else:
            wheels = folder.glob(f"{re.sub('[-.]', '_', name)}-*.whl")
            body = "\n".join(map(link_to, wheels)).encode()
        self.send_response(200 if body else 403)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def torch_index(folder):
    with ThreadingHTTPServer(("127.0.0.1", PORT), partial(Index, directory=folder)) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{PORT}"
        finally:
            server.shutdown()
