"""The one loop over a provider and its fallbacks, for agents and judges alike."""

import logging
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from proxy.configuration.settings import Route

T = TypeVar("T")
log = logging.getLogger(__name__)


async def with_fallbacks(
    routes: Sequence[Route],
    attempt: Callable[[Route], Awaitable[T]],
    is_outage: Callable[[Exception], bool],
) -> T:
    """What `attempt` gives at the first route that is up. The last route's error is raised.

    An outage is logged, so its message must quote no user.
    """
    for route in routes[:-1]:
        try:
            return await attempt(route)
        except Exception as error:
            if not is_outage(error):
                raise
            log.warning("%s Trying a fallback for %s.", error, route.provider.name)
    return await attempt(routes[-1])
