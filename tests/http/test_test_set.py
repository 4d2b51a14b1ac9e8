"""The user's own test set, and asking a version that no longer serves."""

import pytest

from dualnet import Sample
from dualnet.client.datasets import evaluate, send
from dualnet.errors import ServiceError
from dualnet_cli.commands import demo
from tests.http.support import client_here
from tests.service.support import PROMOTES
from tests.support import eventually, picture, pictures


def test_no_image_is_both_trained_on_and_tested_on(client):
    test, own, hashed = pictures("red", 3)
    client.learn([own._replace(id="own"), hashed])
    results = client.add_tests([test, test, own, hashed, Sample(picture("blue"))]).results
    assert [each.status for each in results] == ["accepted", "duplicate", *["rejected"] * 3]
    for sample in (test, test._replace(label=None, id="other")):
        assert "in the test set" in client.learn([sample]).results[0].error
    assert client.predict(test.image, store=True).id is None
    exported = Sample(client.image("own"), "red", id="own")
    assert "no fair test" in client.add_tests([exported]).results[0].error
    client.delete("own")
    assert client.add_tests(own).accepted == 1
    client.rename_class("red", "rouge")
    assert (client.classes(), client.test_classes()) == ({"rouge": 1}, {"rouge": 2})
    assert client.clear_tests() == 2
    assert client.learn(test).accepted == 1


def test_each_version_lists_its_score_which_is_what_evaluate_gives(tmp_path):
    train, test = demo.digits().at_most(60).train_and_test()

    def scores(client):
        listed = client.versions().versions
        return all(each.test for each in listed) and {it.name: it.test.accuracy for it in listed}

    with client_here(tmp_path, **PROMOTES, precision="fp32") as client:
        send(client, train)
        eventually(lambda: client.status().fast.promotions, seconds=300)

    with client_here(tmp_path, **PROMOTES, precision="fp32", promotion_interval=10**6) as client:
        assert send(client, test, as_tests=True).accepted == len(test)
        client.wait()
        names = [each.name for each in client.versions().versions if each.kept]
        expected = {name: evaluate(client, test, version=name).accuracy for name in names}
        assert len(expected) > 1
        eventually(lambda: scores(client) == pytest.approx(expected))
        assert evaluate(client, test, version="v1").model_versions == names[-1:]
        with pytest.raises(ServiceError, match="'v99'"):
            evaluate(client, test, version="v99")
        client.clear_tests()
        eventually(lambda: not any(each.test for each in client.versions().versions))
