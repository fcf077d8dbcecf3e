"""Send the alerts in the outbox to the webhook: signed, in order, and until they arrive."""

import asyncio
import hmac
import json
import logging
import ssl
import time
from collections.abc import Mapping

from proxy.configuration.config import AlertsSpec
from proxy.providers.upstream import address_of
from state.alerting import alerts
from state.store import Store

_LONGEST_WAIT = 300
_WEBHOOK_SECONDS = 10
log = logging.getLogger(__name__)


async def send_alerts(store: Store, spec: AlertsSpec) -> None:
    while await store.read(lambda db: alerts.next_due(db, time.time())):
        if alert := await store.write(lambda db: alerts.lease(db, time.time())):
            await _send(store, spec, *alert[1:])


async def notify(webhook: str, body: bytes, signed: Mapping[str, str]) -> str | None:
    """Returns what went wrong, without the address, which is a secret."""
    import httpx  # Only a config with a webhook pays for loading it.

    proxy = address_of(webhook, "")[1]
    trust = await asyncio.to_thread(ssl.create_default_context)
    headers = {"content-type": "application/json", **signed}
    try:
        async with (
            asyncio.timeout(_WEBHOOK_SECONDS),
            httpx.AsyncClient(proxy=proxy, verify=trust, trust_env=False, timeout=None) as client,
            client.stream("POST", webhook, content=body, headers=headers) as response,
        ):
            return None if response.is_success else f"status {response.status_code}"
    except (httpx.HTTPError, TimeoutError) as error:
        return type(error).__name__


async def _send(store: Store, spec: AlertsSpec, at: float, attempts: int, body: str) -> None:
    if not attempts:
        log.warning("%s", json.loads(body)["text"])
    headers = {}
    if spec.secret:
        digest = hmac.new(spec.secret.encode(), body.encode(), "sha256").hexdigest()
        headers["x-spiritlevel-signature"] = f"sha256={digest}"
    fault = spec.webhook and await notify(spec.webhook, body.encode(), headers)
    now = time.time()
    if fault and now - at < alerts.GIVE_UP_SECONDS:
        wait = min(_LONGEST_WAIT, 2 ** min(attempts, 10))
        log.warning("The webhook did not take an alert (%s). Next try in %d s.", fault, wait)
        await store.write(lambda db: alerts.postpone(db, body, now + wait))
        return
    if fault:
        log.error("The webhook did not take an alert for 24 hours (%s). It is dropped.", fault)
    await store.write(lambda db: alerts.remove(db, body))
