"""`dualnet watch` as a process, and a webhook for it to call."""

import contextlib
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from tests.support import eventually, pictures

WATCH = [sys.executable, "-m", "dualnet_cli", "watch"]
STILL = {"slow_learning": False, "promotion_interval": 10**6}
"""Only a label changes the revision."""


def teach(client):
    client.learn(pictures("red", 30) + pictures("blue", 30))
    client.wait()


def watch_once(url, *arguments):
    command = [*WATCH, *map(str, arguments), f"--url={url}"]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


class Watcher:
    def __init__(self, folder, url, *arguments):
        self._out, self._err = folder / "watch.out", folder / "watch.err"
        command = [*WATCH, *map(str, arguments), f"--url={url}", "--json"]
        with self._out.open("w") as out, self._err.open("w") as err:
            self.process = subprocess.Popen(command, stdout=out, stderr=err)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        print(self._out.read_text(), self.log)

    @property
    def log(self):
        return self._err.read_text()

    @property
    def changes(self):
        return list(map(json.loads, self._out.read_text().split("\n")[:-1]))

    def labels(self, source):
        assert self.process.poll() is None
        return [each["label"] for each in self.changes if each["source"] == source]

    def says(self, source, label):
        eventually(lambda: self.labels(source)[-1:] == [label], seconds=60)


@contextlib.contextmanager
def webhook(statuses=()):
    """Answers with those statuses, and then with 204. Gives its address and all that was posted."""
    posts, statuses = [], iter(statuses)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(next(statuses, 204))
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/hunter2", posts
        finally:
            server.shutdown()
