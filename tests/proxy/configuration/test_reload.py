"""Edits apply without a restart, and a broken one changes nothing."""

import json

from tests.harness import eventually
from tests.samples import BIRDS


def test_a_policy_edit_applies_and_a_broken_one_is_logged(serve, provider):
    proxy = serve()
    provider.usual["model"], policy = "A kestrel.", proxy.folder / "policy.yaml"
    before = proxy.turn(proxy.chat())["policy_version"]
    policy.write_text(json.dumps(BIRDS))
    eventually(lambda: proxy.chat().decision == "blocked")
    assert proxy.turn(proxy.chat())["policy_version"] != before
    for broken, fault in ("rulez: []", "rulez: unknown key"), ("", "the file is empty"):
        policy.write_text(broken)
        eventually(lambda fault=fault: f"policy.yaml:1: {fault}" in proxy.log)
        assert proxy.chat().decision == "blocked"


def test_a_config_edit_adds_an_agent_and_rotates_a_key(serve):
    proxy = serve(client_keys=["old"])
    path = proxy.folder / "config.yaml"
    config = json.loads(path.read_text().replace('"old"', '"new"'))
    config["agents"]["second"] = {"policy": "rules-only"}
    path.write_text(json.dumps(config))
    eventually(lambda: proxy.chat(prefix="/agents/second").status == 200)
    statuses = [
        proxy.chat(headers={"authorization": f"Bearer {key}"}).status for key in ("old", "new")
    ]
    assert statuses == [401, 200]
