"""Addresses and the TOML file, as people type them."""

import httpx
import pytest

from dualnet.errors import DualnetError
from dualnet_camera.address import Address
from dualnet_camera.config import CAMERA_SCHEMES, load_config
from tests.cameras import save_coco

GOOD = """
mqtt = "mqtt://broker"
[cameras.yard]
source = "rtsp://admin:hunter2@cam/live"
every = 0.5
regions.gate = { box = [0, 0, 0.5, 1], project = "gates" }
regions."Tür" = { box = "0.5,0,1,1", hold = 9 }
[cameras.line]
source = "incoming"
"""


def load(folder, text, encoding="utf-8", **flags):
    (folder / "incoming").mkdir(exist_ok=True)
    (folder / "cameras.toml").write_bytes(text.encode(encoding))
    return load_config(str(folder / "cameras.toml"), None, {"webhook": None}, **flags)


@pytest.mark.parametrize(
    ("typed", "password"),
    [("p@ss#1?", "p@ss#1?"), ("p%40ss%2F", "p@ss/"), ("a:b c", "a:b c"), ("100%", "100%")],
)
def test_a_password_may_be_pasted_or_escaped_and_is_never_shown(typed, password):
    address = Address.parse(f" RTSP://admin:{typed}@[::1]:554/live?key=secret", CAMERA_SCHEMES)
    assert (address.password, str(address)) == (password, "rtsp://[::1]:554")
    assert Address.parse(address.with_secrets(), CAMERA_SCHEMES) == address


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("rtsp://admin:hunter2/x@cam/live", "as %2F"),
        ("rtsp://admin:hunter2", "Write the address as"),
        ("http://admin:hunter2@192.168..1/snap.jpg", "Write the address as"),
        ("rtsp:/admin:hunter2@cam", "no such file"),
        ("admin:hunter2@cam/live", "starts with rtsp://"),
        ("ftp://admin:hunter2@cam", "must start with"),
        ("http://cam/snap?user=a@b.example&password=hunter2", "as %40"),
        ("rtsp://admin:hunter2@cam:99999", "Write the address as"),
    ],
)
def test_a_mistyped_address_is_explained_without_its_password(source, cause):
    with pytest.raises(DualnetError, match=cause) as raised:
        load_config(source, None, {})
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("saved", [{}, {"encoding": "utf-8-sig"}])
def test_a_file_gives_cameras_and_flags_give_what_it_leaves_out(tmp_path, saved):
    config = load(tmp_path, GOOD.replace("\n", "\r\n"), every=3, project="ours", **saved)
    yard, line = config.cameras.values()
    assert (yard.every, line.every, line.project) == (0.5, 3, "ours")
    assert [(name, it.box) for name, it in yard.regions.items()] == [
        ("gate", (0, 0, 0.5, 1)),
        ("Tür", (0.5, 0, 1, 1)),
    ]
    assert (line.source, line.regions[""].box) == (tmp_path / "incoming", (0, 0, 1, 1))
    assert "hunter2" not in repr(config)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("every", "evry", "cameras.yard.evry: Unknown field"),
        ("0.5\n", "nan\n", "finite"),
        ("[0, 0, 0.5, 1]", "[0, 0, 960, 1080]", "shares of the image"),
        ("cameras.line", 'cameras."a/b"', "no slash"),
        ("cameras.line", 'cameras."yard "', "look the same"),
        ('regions."Tür"', 'regions."gate "', "look the same"),
        ("every = 0.5", "region = [0, 0, 1, 1]", "either region or regions"),
        ('"incoming"', '"missing"', "no such file"),
        ('"gates"', '"my gates"', "A project's name"),
        ('"mqtt://broker"', '"broker"', "must start with"),
        ('"rtsp://admin:hunter2@cam/live"', "rtsp://admin:hunter2@cam/live", "line 4"),
    ],
)
def test_a_fault_in_the_file_is_named(tmp_path, old, new, cause):
    with pytest.raises(DualnetError, match=cause) as raised:
        load(tmp_path, GOOD.replace(old, new))
    assert "hunter2" not in str(raised.value)


def test_another_encoding_is_named(tmp_path):
    with pytest.raises(DualnetError, match="not UTF-8"):
        load(tmp_path, GOOD, "cp1252")


def test_secrets_come_from_the_environment_as_they_are(monkeypatch):
    monkeypatch.setenv("SECRET", secret := "a/b@c#d%41&e {X}")
    monkeypatch.setenv("PLACE", "cam:8080")
    address = Address.parse("http://me:{SECRET}@{PLACE}/snap?key=${SECRET}", CAMERA_SCHEMES)
    assert (address.password, address.endpoint) == (secret, ("cam", 8080))
    assert httpx.URL(address.with_secrets()).params["key"] == secret
    monkeypatch.setenv("CAMERA", address.with_secrets())
    assert load_config("{CAMERA}", None, {}).cameras["cam"].source == address
    with pytest.raises(DualnetError, match="Set the variable ABSENT_SECRET"):
        load_config("rtsp://me:{ABSENT_SECRET}@cam", None, {})


@pytest.mark.parametrize(
    ("name", "cause"), [("absent.pem", "Cannot read"), ("cameras.toml", "PEM")]
)
def test_a_wrong_file_of_authorities_is_named(tmp_path, name, cause):
    with pytest.raises(DualnetError, match=cause):
        load(tmp_path, f'ca_file = "{name}"{GOOD}')


def test_regions_come_from_the_boxes_of_one_frame_or_of_several_alike(tmp_path):
    def regions(*frames):
        save_coco(tmp_path / "lot.json", (200, 100), *frames)
        camera = load(tmp_path, GOOD + 'boxes = "lot.json"').cameras["line"]
        assert camera.count
        return {name: each.box for name, each in camera.regions.items()}

    stalls, expected = [(0, 0, 2, 1), (100, 50, 100, 50)], [(0, 0, 0.01, 0.01), (0.5, 0.5, 1, 1)]
    assert (
        regions(stalls) == regions(stalls, stalls[::-1]) == dict(zip("12", expected, strict=True))
    )
    with pytest.raises(DualnetError, match="different boxes"):
        regions(stalls, stalls[:1])
    with pytest.raises(DualnetError, match="box 3: The box is outside"):
        regions([*stalls, (300, 0, 9, 9)])
