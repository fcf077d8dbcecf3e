"""Send the alerts in the outbox to the webhook: signed, in order, and until they arrive."""

import hmac
import json
import logging
import time

from proxy.config import AlertsSpec
from proxy.upstream import Upstream
from state import alerts
from state.store import Store

_LONGEST_WAIT = 300
log = logging.getLogger(__name__)


async def send_alerts(store: Store, upstream: Upstream, spec: AlertsSpec) -> None:
    while await store.read(lambda db: alerts.next_due(db, time.time())):
        if alert := await store.write(lambda db: alerts.lease(db, time.time())):
            await _send(store, upstream, spec, *alert[1:])


async def _send(
    store: Store, upstream: Upstream, spec: AlertsSpec, at: float, attempts: int, body: str
) -> None:
    if not attempts:
        log.warning("%s", json.loads(body)["text"])
    headers = {}
    if spec.secret:
        digest = hmac.new(spec.secret.encode(), body.encode(), "sha256").hexdigest()
        headers["x-spiritlevel-signature"] = f"sha256={digest}"
    fault = spec.webhook and await upstream.notify(spec.webhook, body.encode(), headers)
    now = time.time()
    if fault and now - at < alerts.GIVE_UP_SECONDS:
        wait = min(_LONGEST_WAIT, 2 ** min(attempts, 10))
        log.warning("The webhook did not take an alert (%s). Next try in %d s.", fault, wait)
        await store.write(lambda db: alerts.postpone(db, body, now + wait))
        return
    if fault:
        log.error("The webhook did not take an alert for 24 hours (%s). It is dropped.", fault)
    await store.write(lambda db: alerts.remove(db, body))
