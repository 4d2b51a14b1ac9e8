"""HTTP cameras: their framing, their logins and their certificates."""

import base64
import queue
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from dualnet.errors import UnavailableError
from dualnet_camera.address import Address
from dualnet_camera.feeds import stream
from dualnet_camera.feeds.mjpeg import jpegs_in
from dualnet_camera.feeds.web import WebCamera
from tests.cameras import certificate, challenge, colour_of, is_signed, photo, read_once, web_server
from tests.films import save_film
from tests.support import COLOURS, eventually

BASIC = "Basic " + base64.b64encode(b"me:p@ss").decode()
MULTIPART = "multipart/x-mixed-replace; boundary=frame"
FRAMINGS = {
    "regular": (MULTIPART, b"--frame\r\nContent-Type: image/jpeg\r\n\r\n%s\r\n"),
    "no first boundary": (MULTIPART, b"Content-Type: image/jpeg\r\n\r\n%s\r\n--frame\r\n"),
    "wrong length": ("text/plain", b"--other\nContent-Length: 5\n\n%s"),
    "bare": ("video/x-motion-jpeg", b"%s"),
}


def snapshot(request):
    if request.headers["Authorization"] != BASIC:
        return request.reply(401, WWW_Authenticate='Basic realm="camera"')
    return request.reply(200, photo("red"))


def trouble_of(*arguments):
    with pytest.raises(UnavailableError) as raised:
        read_once(*arguments).take(0)
    return str(raised.value)


@pytest.mark.parametrize("framing", FRAMINGS)
def test_each_frame_of_a_stream_shows_before_the_next_has_begun(framing):
    (kind, part), requests = FRAMINGS[framing], queue.SimpleQueue()

    def answer(it):
        it.reply(200, Content_Type=kind)
        requests.put(it)
        it.server.over.wait()

    with web_server(answer) as camera:
        feed, request = read_once(f"http://{camera.place}/stream"), requests.get(timeout=20)
        for colour in ("red", "blue", "green"):
            request.wfile.write(part % photo(colour))
            eventually(lambda colour=colour: colour_of(feed) == colour, seconds=20)


@given(st.integers(1, 3000))
def test_a_thumbnail_or_a_frame_that_is_cut_short_splits_no_other(size):
    thumbnail, red, blue = photo("green"), photo("red"), photo("blue")
    nested = red[:2] + b"\xff\xe1" + (len(thumbnail) + 2).to_bytes(2) + thumbnail + red[2:]
    data = b"\xff\xff junk" + nested + blue[:-500] + b"\r\n" + blue
    chunks = (data[at : at + size] for at in range(0, len(data), size))
    assert list(jpegs_in(chunks)) == [nested, blue]


def test_another_format_of_stream_is_decoded(tmp_path):
    film = save_film(tmp_path / "a.ts", [Image.new("RGB", (64, 32), COLOURS["red"])] * 50)
    with web_server(lambda it: it.reply(200, film.read_bytes()) or it.server.over.wait()) as camera:
        assert colour_of(read_once(f"http://{camera.place}/live.ts")) == "red"


@pytest.mark.parametrize(
    ("format", "has_length"), [("JPEG", True), ("JPEG", False), ("PNG", False)]
)
def test_a_snapshot_is_fetched_only_when_it_is_due(format, has_length):
    file = photo("red", format)
    headers = {"Content_Length": len(file)} if has_length else {}
    with web_server(lambda it: it.reply(200, file, **headers)) as camera:
        feed = read_once(f"http://{camera.place}/snap.cgi?user=me&password=ab#c d")
        assert colour_of(feed) == "red"
        assert feed.take(due := time.monotonic() + 1)[-1].at >= due
        assert [it.path for it in camera.asked] == ["/snap.cgi?user=me&password=ab%23c%20d"] * 2


@pytest.mark.parametrize("algorithm", ["MD5", "SHA-256", "SHA-512-256"])
def test_a_digest_is_answered_and_a_wrong_password_is_tried_once(algorithm):
    def answer(it):
        if is_signed(it.headers["Authorization"], "GET", it.path, algorithm, "me", "pä@ss"):
            return it.reply(200, photo("red"))
        offers = f'Basic realm="x", {challenge("SHA-999")}, {challenge(algorithm)}'
        return it.reply(401, WWW_Authenticate=offers)

    with web_server(answer) as camera:
        assert trouble_of(f"http://me:hunter2@{camera.place}/a?b") == stream.WRONG_LOGIN
        assert len(camera.asked) == 2
        assert colour_of(read_once(f"http://me:pä@ss@{camera.place}/a?b")) == "red"


def test_a_camera_that_refuses_with_no_challenge_gets_the_password():
    def answer(it):
        it.reply(200 if it.headers["Authorization"] == BASIC else 403, photo("red"))

    with web_server(answer) as camera:
        assert colour_of(read_once(f"http://me:p@ss@{camera.place}/")) == "red"


@pytest.mark.parametrize(
    ("status", "body", "cause", "pause"),
    [
        (200, b'[{"error":{"detail":"login failed"}}]', "refuses the user name", 30),
        (200, b"<html>", "text, and no picture", 30),
        (401, b"", "refuses the user name", 30),
        (429, b"", "refuses more logins", 30),
        (404, b"", "that path", 1),
    ],
)
def test_a_refusal_is_named_and_not_soon_repeated(monkeypatch, status, body, cause, pause):
    def sleep(seconds):
        raise InterruptedError(seconds)

    monkeypatch.setattr(stream, "time", type("Time", (), {"sleep": sleep}))
    with web_server(lambda it: it.reply(status, body)) as camera:
        feed = WebCamera(Address.parse(f"http://{camera.place}/?password=hunter2", ["http"]), 1)
        with pytest.raises(InterruptedError, match=f"^{pause}$"):
            feed.run()
        with pytest.raises(UnavailableError, match=cause) as raised:
            feed.take(0)
        assert (len(camera.asked), "hunter2" in str(raised.value)) == (1, False)


def test_a_certificate_is_pinned_at_first_sight_and_another_gets_no_password(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    with web_server(snapshot, certificate(tmp_path / "own.pem")) as camera:
        url = f"https://me:p@ss@{camera.place}/"
        assert colour_of(read_once(url)) == colour_of(read_once(url)) == "red"
        camera.tls.load_cert_chain(certificate(tmp_path / "other.pem"))
        camera.asked.clear()
        [pin] = tmp_path.glob("dualnet/certificates/*")
        assert (trouble_of(url).endswith(f"delete {pin}"), camera.asked) == (True, [])
        pin.unlink()
        assert colour_of(read_once(url)) == "red"


@pytest.mark.parametrize("is_public", [False, True])
def test_an_authority_may_renew_a_certificate_and_nobody_else(tmp_path, monkeypatch, is_public):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    authority = certificate(tmp_path / "ca.pem")
    if is_public:
        monkeypatch.setenv("SSL_CERT_FILE", str(authority))
    with web_server(snapshot, certificate(tmp_path / "first.pem", authority)) as camera:
        source = f"https://me:p@ss@{camera.place}/", None if is_public else authority
        assert colour_of(read_once(*source)) == "red"
        camera.tls.load_cert_chain(certificate(tmp_path / "renewed.pem", authority))
        assert colour_of(read_once(*source)) == "red"
        camera.tls.load_cert_chain(certificate(tmp_path / "other.pem"))
        camera.asked.clear()
        assert ("certificate" in trouble_of(*source), camera.asked) == (True, [])


def test_a_redirect_takes_the_password_to_https_and_never_back(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))

    def answer(it):
        target = it.path.partition("?")[2]
        return it.reply(302, Location=target) if target else snapshot(it)

    with web_server(answer) as plain, web_server(answer, certificate(tmp_path / "a.pem")) as secure:
        down = f"https://me:p@ss@{secure.place}/?http://{plain.place}/"
        assert trouble_of(down) == stream.WRONG_LOGIN
        assert [each.headers["Authorization"] for each in plain.asked] == [None]
        assert (
            colour_of(read_once(f"http://me:p@ss@{plain.place}/?https://{secure.place}/")) == "red"
        )
