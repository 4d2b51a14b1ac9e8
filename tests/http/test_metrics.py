"""What Prometheus reads. test_compose.py has a real one scrape it."""

import re
import subprocess
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.service.support import needs
from tests.support import picture, pictures

ALERT_TESTS = Path(__file__).with_name("alerts.yml")


def scrape(http):
    families = text_string_to_metric_families(http.get("/metrics").text)
    return {
        (each.name, *each.labels.values()): each.value for it in families for each in it.samples
    }


def test_metrics_count_what_happens(http, client):
    before = scrape(http)
    client.learn([*pictures("red", 2, start=9000), b"no image"])
    client.predict([picture("red")] * 3)
    client.wait()
    after, status = scrape(http), client.status()

    def rise(*series):
        return after.get(series, 0) - before.get(series, 0)

    assert [rise("dualnet_posted_samples_total", it) for it in ("accepted", "rejected")] == [2, 1]
    assert sum(rise("dualnet_predictions_total", it) for it in ("true", "false")) == 3
    assert rise("dualnet_request_seconds_count", "/predict") == 1
    assert after["dualnet_samples", "labeled"] == status.stream.labeled
    assert [after["dualnet_up", part] for part in ("store", "slow", "fast")] == [1, 1, 1]


def test_what_users_send_makes_no_new_series(http):
    def visit(word):
        http.post(f"/stream?label={word}&id={word}&task={word}", content=picture("yellow"))
        for path in (f"/{word}", f"/samples/{word}", f"/console/{word}"):
            http.get(path)
        http.request(word.upper(), "/status")
        http.delete(f"/classes/{word}")
        return {series for series in scrape(http) if series[0].startswith("dualnet_request")}

    visit("search")
    assert visit("purge") == visit("merge")
    assert not re.search("purge|merge", http.get("/metrics").text, re.IGNORECASE)


@needs("promtool")
def test_promtool_accepts_the_metrics(http):
    subprocess.run(["promtool", "check", "metrics"], input=http.get("/metrics").content, check=True)


@needs("promtool")
def test_each_alert_fires_when_it_should():
    subprocess.run(["promtool", "test", "rules", ALERT_TESTS], check=True)
