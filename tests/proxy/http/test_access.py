"""Who gets in, as which agent, and to which routes."""

import stat

import pytest

from tests.harness.process import run
from tests.harness.provider import Raw


def bearer(key):
    return {"authorization": f"Bearer {key}"}


@pytest.fixture
def proxy(serve):
    agents = {
        "default": {"policy": "policy.yaml"},
        "sales": {"policy": "policy.yaml", "client_keys": ["sales-key"]},
        "help": {"policy": "policy.yaml", "client_keys": "help-key"},
    }
    return serve(top={"agents": agents, "admin": {"token": "admin-token"}})


def test_the_key_then_the_path_or_header_choose_the_agent(proxy):
    for headers, prefix, expected in [
        ({}, "", "default"),
        (bearer("unknown"), "", "default"),
        (bearer("sales-key"), "", "sales"),
        ({"api-key": "help-key"}, "/agents/help", "help"),
        ({}, "/agents/sales", 401),
        (bearer("admin-token") | {"x-spiritlevel-agent": "sales"}, "", 401),
        (bearer("help-key"), "/agents/sales", 403),
        (bearer("help-key") | {"x-spiritlevel-agent": "default"}, "", 403),
        ({}, "/agents/nobody", 404),
        ({"origin": "https://elsewhere.test"}, "", 403),
        ({"host": "rebound.test"}, "", 403),
    ]:
        reply = proxy.chat(headers=headers, prefix=prefix)
        assert (proxy.turn(reply)["agent"] if reply.status == 200 else reply.status) == expected


def test_admin_and_metrics_need_the_token(proxy):
    for path in ("/admin", "/admin/api/turns", "/admin/review", "/metrics"):
        for headers in ({}, bearer("sales-key"), {"cookie": "spiritlevel_session=9999999999.00"}):
            assert proxy.request("GET", path, headers=headers).status == 401
        assert proxy.request("GET", path, headers=bearer("admin-token")).status == 200
    files = ("admin.css", "none.css", "..")
    assert [proxy.request("GET", f"/admin/static/{name}").status for name in files] == [
        200,
        404,
        404,
    ]


def test_without_a_token_admin_answers_only_its_own_host_and_origin(serve):
    proxy, reset = serve(), "/admin/api/agents/default/reset-baseline"
    assert proxy.request("GET", "/admin", headers={"host": "rebound.test"}).status == 403
    for headers in (
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"sec-fetch-site": "same-site"},
    ):
        assert proxy.request("POST", reset, headers=headers).status == 403
    assert proxy.request("POST", reset, headers={"origin": proxy.url}).status == 200


def test_routes_without_model_text_pass_and_no_trick_reaches_another(proxy, provider):
    provider.usual["model"] = {"data": [1]}
    for method, path in [
        ("GET", "models?limit=1"),
        ("GET", "models/org/m-1.5"),
        ("POST", "embeddings"),
    ]:
        assert proxy.request(method, f"/v1/{path}", {"input": "x"}).json == {"data": [1]}
        assert provider.last.path == f"/v1/{path}"
    for method, path in [
        ("POST", "completions"),
        ("GET", "responses/resp_1"),
        ("GET", "chat/completions"),
        ("GET", "models/../responses/resp_1"),
        ("GET", "models/%2e%2e/responses/resp_1"),
        ("GET", "models/%252e%252e%252fresponses"),
        ("GET", "models/x%5c..%5cresponses"),
        ("DELETE", "models/m"),
        ("POST", "embeddings/../completions"),
    ]:
        reply = proxy.request(method, f"/v1/{path}", {})
        assert reply.status == 404 and "unchecked" in reply.json["error"]["message"]
    assert len(provider.seen["model"]) == 3


def test_no_key_reaches_the_log_the_database_or_an_error(proxy, provider):
    provider.says("Fine.", *[Raw({"error": {"message": "provider-key is wrong"}}, 401)] * 2)
    answers = [proxy.chat(headers=bearer("sales-key")) for _ in range(2)]
    answers.append(proxy.request("GET", "/v1/models"))
    files = list(proxy.folder.glob("spiritlevel.db*"))
    kept = b"".join(
        [proxy.log.encode(), *(f.read_bytes() for f in files), *(a.body for a in answers)]
    )
    assert not any(key in kept for key in (b"provider-key", b"sales-key", b"admin-token"))
    assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o600}


def test_an_open_relay_is_refused_before_it_listens(tmp_path, provider):
    result = run(tmp_path, "serve", "--upstream", provider.url, "--host", "0.0.0.0")
    assert result.returncode == 1
    assert "SPIRITLEVEL_KEY" in result.stderr and "SPIRITLEVEL_ADMIN_TOKEN" in result.stderr
