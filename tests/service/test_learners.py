"""The gateway and the learners, with Ray between them."""

from concurrent.futures import ThreadPoolExecutor

from tests.support import eventually, picture, pictures


def test_unlabelled_samples_reach_the_slow_learner_and_its_work_the_fast_one(client):
    before = client.status()
    assert client.learn(pictures("grey", 40, start=500, labeled=False)).accepted == 40
    eventually(lambda: client.status().slow.unlabeled_seen > before.slow.unlabeled_seen)
    published = client.status().slow.snapshot
    eventually(lambda: client.status().fast.slow_snapshot > published)
    assert client.status().stream.unlabeled == before.stream.unlabeled + 40


def test_concurrent_predictions_each_get_their_own_answer(client):
    client.learn(pictures("red", 20) + pictures("blue", 20))
    client.wait()
    colours = ["red", "blue"] * 20
    with ThreadPoolExecutor(16) as pool:
        answers = pool.map(lambda colour: client.predict(picture(colour, 7)).label, colours)
    assert list(answers) == colours


def test_a_learners_refusal_keeps_its_status_and_its_words(http):
    reply = http.post("/versions/v99/pin")
    assert (reply.status_code, reply.json()["detail"]) == (404, "No version has the name 'v99'.")
