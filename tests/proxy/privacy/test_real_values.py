"""Rules read real values. Whatever leaves, or is stored, holds placeholders."""

from tests.proxy.turns.test_doors import on_disk
from tests.samples import forbid

RIVAL, CARD = "bob@rival.example", "4242 4242 4242 4242"


def test_masking_switches_off_no_rule_and_no_finding_gives_a_value_away(serve, provider):
    to_rival = forbid("launch date") | {"applies_when": {"prompt": {"contains_regex": "@rival"}}}
    no_cards = {"name": "cards", "severity": "high", "must": {"not_contains_entity": "card"}}
    no_domain = {"name": "domain", "severity": "low", "must": {"not_contains_regex": r"@rival\S+"}}
    no_digits = {
        "name": "digits",
        "severity": "low",
        "applies_when": {"contains_regex": "room"},
        "must": {"not_contains_regex": r"\d"},
        "fix": {"replace_regex": {"pattern": r"\d", "replacement": "#"}},
    }
    policy = {"rules": [to_rival], "request_rules": [no_cards, no_domain, no_digits]}
    proxy = serve(policy | {"privacy": {"mask": ["email", "card"]}}, stream="early")

    provider.usual["model"] = "The launch date is near."
    leaked = proxy.chat(f"Write to {RIVAL}", stream=True)
    assert proxy.turn(leaked)["decision"] == "blocked" and b"launch" not in leaked.body
    assert proxy.chat(f"card {CARD}").decision == "blocked"

    provider.usual["model"] = lambda seen: seen.body["messages"][-1]["content"]
    assert proxy.chat(f"room 12, {RIVAL}").text == f"room ##, {RIVAL}"
    outside = on_disk(proxy) + b"".join(seen.raw for seen in provider.seen["model"])
    assert b"@rival.example" not in outside and CARD.encode() not in outside
