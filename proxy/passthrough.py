"""The routes that return no model text, and so need no checks."""

import re
from urllib.parse import quote

from policies import strict_json
from proxy.access import key_of
from proxy.caller import Caller
from proxy.errors import Answer, bad_request
from proxy.settings import Agent, Route
from proxy.upstream import Call, Upstream
from proxy.wire.failures import without_secrets

# No segment of a model's name may be a dot or two, or hold an escape: it could lead elsewhere.
_MODELS = re.compile(r"/models(/[\w@~-][\w.:@+~-]*)*", re.ASCII)


def method_for(path: str) -> str | None:
    """The one method that is passed through on a path."""
    if path in ("/embeddings", "/moderations"):
        return "POST"
    return "GET" if _MODELS.fullmatch(path) else None


async def pass_through(
    upstream: Upstream, caller: Caller, agent: Agent, path: str, body: bytes
) -> None:
    if name := path.removeprefix("/models/") if path.startswith("/models/") else "":
        path = "/models/" + quote(agent.routes[0].provider.spec.models.get(name, name), "/:@+")
    sent = _renamed(body, agent.routes[0]) if caller.method == "POST" else None
    call = Call(
        path, lambda _: sent, key_of(caller.headers), caller.headers, caller.query, caller.method
    )
    # No fallback: another provider's vectors could not be compared with this one's.
    with caller.attended(), await upstream.send(agent.routes[0], call) as response:
        rest = b""
        if response.status >= 300:
            rest = without_secrets(await response.whole(), agent.secrets)
        while data := await response.next(is_kept=False):
            await caller.write(response.headers, data, response.status)
    await caller.finish(Answer(response.status, response.headers, rest))


def _renamed(body: bytes, route: Route) -> bytes:
    names = route.provider.spec.models
    if not names:
        return body
    try:
        request = strict_json.loads(body)
    except ValueError as error:
        raise bad_request(f"it is not plain JSON ({error})") from None
    model = request.get("model") if isinstance(request, dict) else None
    is_mapped = isinstance(model, str) and model in names
    return strict_json.dumps(request | {"model": names[str(model)]}) if is_mapped else body
