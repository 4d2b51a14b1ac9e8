import json

from dualnet.runtime.ports import LOOPBACK, free_port
from tests.service.support import dualnet
from tests.support import picture


def write_folder(root, seeds):
    for colour in ("red", "blue"):
        (root / colour).mkdir(parents=True)
        for seed in seeds:
            (root / colour / f"{seed}.png").write_bytes(picture(colour, seed))
    return root


def test_send_evaluate_predict_and_status(service, client, tmp_path):
    def run(*arguments):
        return dualnet(
            *arguments, DUALNET_URL=service.url, http_proxy=f"http://{LOOPBACK}:{free_port()}"
        )

    train = write_folder(tmp_path / "train", range(2000, 2020))
    test = write_folder(tmp_path / "test", range(3000, 3005))
    for folder in (train, test):
        (folder / "red" / "broken.png").write_text("hello")

    (train / "red" / "huge.png").write_bytes(bytes(1_000_000))

    assert (
        run("send", train, "--only=blue", "--task=sky & sea").stdout
        == "20 accepted, 0 duplicate, 0 skipped\n"
    )
    sent = run("send", train, "--wait")
    assert (sent.returncode, sent.stdout) == (1, "20 accepted, 20 duplicate, 2 skipped\n")
    assert "broken.png: This is not an image" in sent.stderr
    assert "huge.png: The body exceeds" in sent.stderr
    before = json.loads(run("status", "--json").stdout)["stream"]
    assert before["pending"] == 0

    evaluation = json.loads(run("evaluate", test, "--json").stdout)
    assert (evaluation["accuracy"], evaluation["count"], len(evaluation["failures"])) == (1, 10, 1)
    assert evaluation["per_class"]["red"] == {"accuracy": 1, "count": 5}
    narrowed = json.loads(run("evaluate", test, "--json", "--task=sky & sea").stdout)
    assert narrowed["accuracy"] == 0.5
    predicted = run(
        "predict", test / "red/3000.png", "missing.png", test / "blue/3000.png", "--json"
    )
    assert [each["label"] for each in json.loads(predicted.stdout)] == ["red", "blue"]
    assert "missing.png" in predicted.stderr
    assert client.status().stream.model_dump() == before

    run("send", test, "--unlabeled")
    assert f"{before['labeled']} labelled, {before['unlabeled'] + 10} unlab" in run("status").stdout
