"""A customer's data: export, erasure over the API, and erasure after a restore."""

import json

import pytest

from proxy.wire.names import UNUSUAL, recorded_model

USERS = [{"name": "lead", "token": "reviewer-token", "role": "reviewer"}]


def test_a_customer_is_exported_and_erased_and_stays_erased_after_a_restore(
    serve, provider, tmp_path
):
    admin = {"token": "admin-token", "users": USERS}
    proxy = serve({"privacy": {"mask": ["email"]}}, {"admin": admin})
    own = proxy.turn(proxy.chat("OWN-WORDS", user="kim@mail.test", model="MY NAME IS KIM"))
    other = proxy.chat("OTHER-WORDS", user="u-8")
    shown = own["user"]
    assert shown.startswith("EMAIL_") and own["model"] == UNUSUAL
    assert provider.seen["model"][0].body["model"] == "MY NAME IS KIM"
    [exported] = proxy.run("export", "--user", shown).stdout.splitlines()
    assert json.loads(exported)["prompt"] == "OWN-WORDS"
    assert proxy.run("export", "--user", "").returncode == 2
    assert "No turn" in proxy.run("export", "--user", "U-8").stderr
    proxy.run("copy", "backup.db")

    reviewer = {"authorization": "Bearer reviewer-token"}
    assert proxy.request("POST", "/admin/api/erase", {"user": shown}, reviewer).status == 403
    for bad in ({}, {"user": ""}, {"usr": "u-8"}, {"turns": [1]}, {"turns": ["\0"]}):
        assert proxy.admin("erase", bad).status == 400, bad
    assert proxy.admin("erase", {"turns": [other.turn, "f00d"]}).status == 404
    erased = proxy.admin("erase", {"user": shown}).json
    assert erased == {"turns": 1, "ids": [own["id"]], "resent": [], "notes": []}
    assert proxy.admin("erase", {"user": shown}).json["notes"]
    assert proxy.admin("actions").json["actions"][0]["by"] == "admin"
    stored = b"".join(file.read_bytes() for file in tmp_path.glob("spiritlevel.db*"))
    assert b"OTHER-WORDS" in stored and b"OWN-WORDS" not in stored and b"IS KIM" not in stored

    later = proxy.chat()
    proxy.admin("erase", {"turns": later.turn})
    listed = proxy.run("erasures").stdout
    assert listed.split() == [own["id"], later.turn]
    proxy.stop()
    (tmp_path / "backup.db").replace(tmp_path / "spiritlevel.db")
    (tmp_path / "erased.txt").write_text(f"{listed}kim\n")
    assert "erased.txt:3" in proxy.run("erase", "--again", "erased.txt").stderr
    (tmp_path / "erased.txt").write_text("\ufeff" + listed.replace("\n", " \r\n\r\n"), "utf-8")
    assert "erased: 1." in proxy.run("erase", "--again", "erased.txt").stdout
    assert b"OWN-WORDS" not in (tmp_path / "spiritlevel.db").read_bytes()
    assert sorted(proxy.run("erasures").stdout.split()) == sorted(listed.split())


@pytest.mark.parametrize(
    "name",
    [
        "gpt-5.2-2026-01-15",
        "ft:gpt-4o-2024-08-06:acme::9xYz",
        "claude-opus-4-1@20250805",
        "opus[1m]",
        "@cf/meta/llama-3.1-8b-instruct",
        "arn:aws:bedrock:us-east-1:123456789012:inference-profile/us.amazon.nova-pro-v1:0",
        f"/hub/models--org--name/snapshots/{'c0ffee1a' * 5}/a.gguf",
        f"/hub/snapshots/{'1' * 20}{'c0' * 10}",
        f"meta/llama-2-70b-chat:{'02e509c7' * 8}",
        "projects/123456789012/locations/us-central1/endpoints/1234567890123456789",
        "accounts/acme/models/tuned#accounts/acme/deployments/ab12cd34",
        "ep-20250611073937-zbsgl",
        f"ocid1.generativeaimodel.oc1.us-chicago-1.{'amaaaaaask7d' * 5}",
        "gpt://b1gabc/yandexgpt/latest",
        "openrouter,anthropic/claude-3.5",
        "gpt-5(high)",
        r"C:\models\a.gguf",
        "",
    ],
)
def test_a_models_name_is_recorded(name):
    assert recorded_model(name, name) == name


@pytest.mark.parametrize(
    "text",
    [
        "my name is Kim",
        "kim@mail.test",
        "https://host/path",
        "+1-415-555-0132",
        "card-4111111111111111",
        "m/4111-1111-1111-1111",
        "sk-proj-abc",
        "AKIAIOSFODNN7EXAMPLE",
        "www.shop.test/kim",
        "(415)555-0132",
        "gpt://kim@mail.test",
        "ghp_" + "a1" * 18,
        "山田太郎",
        "m-" * 101,
    ],
)
def test_other_text_is_recorded_only_if_the_operator_wrote_it(text):
    assert recorded_model(text, text) == UNUSUAL
    assert recorded_model(text, "m") == text
