"""What is asked of the model hub, by processes of their own that a stand-in for it serves."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

COMMIT = "c0" * 20
DINOV2 = {"config.json": b'{"model_type": "dinov2"}', "model.safetensors": b"weights"}
MODELS = {
    "facebook/dinov2-base": DINOV2,
    "some/plain-dino": DINOV2,
    "some/rad-dino": DINOV2 | {"preprocessor_config.json": b'{"image_mean": 0.5}'},
    "some/vit": DINOV2 | {"config.json": b'{"model_type": "vit"}'},
}
LOCATE = """
import sys
from dualnet.model import pretrained
from dualnet_cli import main

main.app = lambda **_: print(
    [pretrained.normalization(pretrained.locate(name))["mean"][0] for name in sys.argv[1:]]
)
main.main()
"""


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.asked.append((self.path.rpartition("/")[2], self.headers["User-Agent"]))
        model, _, rest = self.path[1:].partition("/resolve/")
        content = MODELS.get(model, {}).get(rest.partition("/")[2])
        refusal = "EntryNotFound" if model in MODELS else "GatedRepo"
        self.send_response(200 if content else 404 if model in MODELS else 403)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("Content-Length", str(len(content or b"")))
        if content:
            self.send_header("ETag", hashlib.sha1(content).hexdigest())
        else:
            self.send_header("X-Error-Code", refusal)
        self.end_headers()
        return content or b""

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path):
    def locate(*names):
        variables = {key: it for key, it in os.environ.items() if not key.startswith("HF_")}
        variables |= {"HF_HOME": str(tmp_path), "no_proxy": "127.0.0.1"}
        variables["HF_ENDPOINT"] = f"http://127.0.0.1:{server.server_port}"
        command = [sys.executable, "-c", LOCATE, *names]
        run = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=120)
        return run.stderr if run.returncode else json.loads(run.stdout)

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.asked, server.locate = [], locate
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_cached_models_cost_no_request_and_downloads_tell_nothing_of_the_machine(hub):
    names = "facebook/dinov2-base", "some/plain-dino", "some/rad-dino"
    assert hub.locate(*names) == [0.485, 0.485, 0.5]
    assert {file for file, _ in hub.asked} == MODELS["some/rad-dino"].keys()
    assert [agent for _, agent in hub.asked if "torch" in agent or "agent/" in agent] == []

    hub.asked.clear()
    assert hub.locate(*names) == [0.485, 0.485, 0.5]
    assert hub.asked == []


def test_a_refusal_is_explained_before_any_weights_are_fetched(hub):
    assert "copy among timm's" in hub.locate("some/vit")
    assert "Accept its terms on the model hub, and set HF_TOKEN" in hub.locate("some/dino")
    assert {file for file, _ in hub.asked} == {"config.json"}
