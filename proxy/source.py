"""Where settings come from, a file or the environment, and keeping them current."""

import json
import logging
import os
import re
from dataclasses import dataclass
from pathlib import Path

from policies.documents import Document, FileFault, read_text
from policies.traps import traps
from proxy.access import exposure_faults
from proxy.presets import PRESETS
from proxy.settings import Resolver, Settings

DEFAULT_FILE = Path("config.yaml")
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    path: Path | None = None
    upstream: str | None = None
    host: str | None = None

    @property
    def folder(self) -> Path:
        return self.path.parent if self.path else Path()

    def resolver(self) -> Resolver:
        if self.path:
            document = Document(str(self.path), read_text(self.path), os.environ)
        else:
            document = Document("the environment", self._implied_config(), os.environ)
        return Resolver(document, self.folder, os.environ)

    def _implied_config(self) -> str:
        def variable(name: str) -> str | None:
            return f"${{{name}}}" if os.environ.get(name) else None

        # A provider's key is never sent to another address unasked.
        provider = {"base_url": self.upstream, "api_key": variable("SPIRITLEVEL_UPSTREAM_KEY")}
        name = "upstream"
        if not self.upstream:
            if not (name := preset_with_key()):
                keys = ", ".join(
                    p.key_variable for p in PRESETS.values() if p.needs_key and p.base_url
                )
                raise FileFault(
                    f"There is no {DEFAULT_FILE} here and no provider's key in the environment. "
                    f"Set one of {keys}; or pass --upstream URL; or run `spiritlevel init`."
                )
            provider = {"preset": name}
        agent = {
            "policy": variable("SPIRITLEVEL_POLICY"),
            "client_keys": variable("SPIRITLEVEL_KEY"),
        }
        return json.dumps({"providers": {name: provider}, "agents": {"default": agent}})


def preset_with_key() -> str:
    """The first provider whose key is in the environment, if there is one."""
    return next(
        (n for n, p in PRESETS.items() if p.base_url and os.environ.get(p.key_variable)), ""
    )


def _stamp(path: Path) -> bytes | None:
    try:
        return read_text(path).encode()
    except FileFault:
        return None


class LiveSettings:
    """The last good settings. A request keeps the ones that it began with."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._host = source.host
        self._stamps: dict[Path, bytes | None] = {}
        self._seen: dict[Path, bytes | None] = {}
        self.current = self._load()

    def refresh(self) -> None:
        """Take in edits. Blocks on the files, so call it from a thread."""
        seen, self._seen = self._seen, {path: _stamp(path) for path in self._stamps}
        # A file that is half saved can be valid, with its last rules missing: let it rest first.
        if self._seen in (self._stamps, {}) or self._seen != seen:
            return
        try:
            settings = self._load()
        except FileFault as fault:
            log.error("An edit was not applied; the last good settings stay.\n%s", fault)
            return
        before, self.current = self.current, settings
        log.info("Settings reloaded.")
        if (before.database, before.spec.server) != (settings.database, settings.spec.server):
            log.warning("`database` and `server` change only at a restart.")
        for warning in warnings_of(settings):
            log.warning("%s", warning)

    def _load(self) -> Settings:
        path = self._source.path
        self._stamps = self._seen | ({path: _stamp(path)} if path else {})
        try:
            resolver = self._source.resolver()
            try:
                settings = resolver.settings()
            finally:
                self._stamps |= {f: _stamp(f) for f in resolver.files if f not in self._stamps}
            self._host = self._host or settings.spec.server.host
            if faults := [*settings.missing_keys, *exposure_faults(settings, self._host)]:
                raise FileFault("\n".join(faults))
        except FileFault as fault:
            raise FileFault(re.sub(r"(?m)^the environment:1: ", "", str(fault))) from None
        return settings


def warnings_of(settings: Settings) -> list[str]:
    policies = {agent.policy.version: agent.policy for agent in settings.agents.values()}
    return [trap for policy in policies.values() for trap in traps(policy)]
