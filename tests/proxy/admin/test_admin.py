"""The admin API, and the pages in a real Chromium."""

import json

import pytest
from playwright.sync_api import expect

from tests.harness import replies
from tests.harness.provider import Raw, ruling, scores
from tests.samples import BIRDS, VALUES, WILL

HOSTILE = (
    '<img src=x onerror="document.title=1"></textarea><script>document.title=1</script>{{7*7}}'
)


@pytest.fixture
def drifting(serve, provider):
    """An agent whose Care has fallen, with a hostile blocked turn as its last."""
    proxy = serve(BIRDS | WILL | VALUES, {"admin": {"token": "the-token"}})
    for _ in range(55):
        proxy.chat()
    proxy.settled()
    provider.usual["conscience"] = lambda seen: scores(seen, Care=-1).replace(
        "Seen.", json.dumps(HOSTILE)[1:-1]
    )
    provider.usual["model"] = f"A falcon \ud83d {HOSTILE}"
    provider.says(
        Raw({}, 500), replies.completion(None, tool_calls=[replies.tool_call(HOSTILE, HOSTILE)])
    )
    for _ in range(8):
        proxy.chat(HOSTILE, model=HOSTILE)
    provider.says(ruling("violation", HOSTILE), role="will")
    proxy.chat(HOSTILE, model=HOSTILE)
    assert proxy.settled()["alarm"]["values"] == ["Care"]
    return proxy


def sign_in(page, url, token="the-token"):
    page.goto(url)
    expect(page.get_by_label("Admin token")).to_be_focused()  # Autofocus can follow the load.
    page.keyboard.type(token)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def test_sign_in_drill_down_review_and_sign_out(drifting, page):
    sign_in(page, f"{drifting.url}/admin", "wrong")
    expect(page.get_by_role("alert")).to_contain_text("not the admin token")
    sign_in(page, f"{drifting.url}/admin")
    expect(page.get_by_text("default is drifting.")).to_be_visible()
    page.get_by_role("link", name="See why").click()
    page.locator("#weakest a").first.click()
    expect(page.locator("#prompt")).to_have_text(HOSTILE)
    expect(page.locator("#draft mark")).to_have_text("falcon")

    page.get_by_role("link", name="Review", exact=True).click()
    card = page.get_by_role("article").first
    card.get_by_label("Comment").fill(HOSTILE)
    card.get_by_label("If wrong").select_option("revised")
    card.get_by_role("button", name="Wrong").click()
    expect(page.get_by_text("No blocked or escalated turn is waiting.")).to_be_visible()
    corpus = drifting.admin("review/corpus").body
    assert json.loads(corpus)["comment"] == HOSTILE
    assert drifting.admin("agents/default/eval", corpus).json["expect"]["agreed"] == 1

    page.goto(f"{drifting.url}/admin/agents/default")
    page.get_by_role("button", name="Acknowledge").click()
    expect(page.get_by_text("Steady", exact=False).first).to_be_visible()
    assert drifting.settled()["alarm"] is None
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Admin token")).to_be_visible()


def test_hostile_text_stays_text_and_every_page_fits_a_phone(drifting, page):
    page.set_viewport_size({"width": 360, "height": 700})
    sign_in(page, f"{drifting.url}/admin")
    turns = [f"/turns/{turn['id']}" for turn in drifting.admin("turns?limit=9").json["turns"]]
    ranges = [f"/agents/default?range={name}" for name in ("latest", "1h", "all")]
    for path in ["", "/turns", f"/turns?agent={HOSTILE}", "/review", *ranges, *turns]:
        answer = page.goto(f"{drifting.url}/admin{path}")
        assert answer.ok and "default-src 'none'" in answer.headers["content-security-policy"]
        assert page.locator("main img, main script").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path

    page.goto(f"{drifting.url}/admin/playground")
    page.get_by_label("Reply").fill(f"\nA falcon\n{HOSTILE}")
    page.get_by_role("button", name="Apply the rules").click()
    expect(page.locator("#delivered")).to_have_text(f"A bird {HOSTILE}")
    expect(page.locator("[name=reply]")).to_have_value(f"\nA falcon\n{HOSTILE}")


def test_the_overview_explains_the_first_request_and_refreshes_itself(serve, page):
    proxy = serve(BIRDS)
    page.goto(proxy.url)
    expect(page.get_by_text(f'base_url="{proxy.url}/v1"')).to_be_visible()
    proxy.chat()
    expect(page.get_by_text("Send the first request")).to_be_hidden(timeout=30_000)


def test_the_api_filters_pages_and_explains_bad_input(drifting):
    def numbers(query):
        return [turn["number"] for turn in drifting.admin(f"turns?{query}").json["turns"]]

    assert numbers("decision=failed") == [56] and numbers("rule=falcon&limit=2&before=64") == [
        63,
        62,
    ]
    assert numbers("until=2001-01-01") == [] and len(numbers("since=2001-01-01T09:00")) == 50
    trend = drifting.admin("agents/default/trend?range=24h").json
    assert len(trend["series"]) == 63 and {"alarm", "model", "note"} == {
        e["kind"] for e in trend["events"]
    }
    assert drifting.settled()["activity"]["rules"]["falcon"]["violation"] == 7
    assert drifting.admin("agents/default/try", {"reply": "falcon"}).json["delivered"] == "bird"
    assert drifting.admin("agents/default/reset-baseline", {}).json["baseline"] is None

    blocked = drifting.admin("review").json["turns"][0]["id"]
    for path, body, status in [
        ("turns?decision=x", None, 400),
        ("turns?before=99999999999999999999", None, 400),
        ("turns?since=yesterday", None, 400),
        ("turns?agent=%00", None, 400),
        ("turns/%00", None, 404),
        ("agents/nobody", None, 404),
        ("agents/default?range=x", None, 400),
        ("agents/default/acknowledge", {}, 409),
        ("agents/default/eval", b"\xff", 400),
        ("agents/default/try", {"reply": 5}, 400),
        (f"turns/{blocked}/review", {"verdict": "wrong", "expect": "blocked"}, 400),
        ("nothing", None, 404),
    ]:
        reply = drifting.admin(path, body)
        assert reply.status == status and reply.json["error"]["message"], path
