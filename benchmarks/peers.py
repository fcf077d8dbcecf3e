"""LiteLLM and Portkey, installed from their packages, on loopback with one regex guardrail."""

import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

LITELLM = "litellm[proxy]==1.108.*"
PORTKEY = {
    "dependencies": {"@portkey-ai/gateway": "~1.15.0"},
    # With later versions of these two, Portkey 1.15 cannot stream.
    "overrides": {"@hono/node-server": "1.13.5", "hono": "4.9.7"},
}
PATTERN = r"\binternal-only\b"
_OFFLINE = [
    "MODEL_COST_MAP",
    "ANTHROPIC_BETA_HEADERS",
    "BLOG_POSTS",
    "POLICY_TEMPLATES",
    "AUTOROUTER_PRESETS",
]
# Portkey has no flag for its host.
_LOOPBACK_ONLY = """
const server = require("net").Server.prototype, listen = server.listen;
server.listen = function (port, ...rest) {
  return listen.call(this, port, "127.0.0.1", ...rest.filter((x) => typeof x === "function"));
};
"""


class Launch(NamedTuple):
    command: list[str]
    environment: dict[str, str] = {}
    headers: dict[str, str] = {}


def install(scratch: Path) -> dict[str, str]:
    """Returns the versions."""
    scratch.mkdir(parents=True, exist_ok=True)
    if not (scratch / "litellm/bin/litellm").exists():
        subprocess.run([sys.executable, "-m", "venv", scratch / "litellm"], check=True)
        subprocess.run([scratch / "litellm/bin/pip", "install", "-q", LITELLM], check=True)
    gateway = scratch / "node_modules/@portkey-ai/gateway"
    if not gateway.exists():
        (scratch / "package.json").write_text(json.dumps(PORTKEY))
        subprocess.run(
            ["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund"],
            cwd=scratch,
            check=True,
        )
    installed = next(scratch.glob("litellm/lib/*/site-packages/litellm-*.dist-info"))
    return {
        "LiteLLM": installed.stem.removeprefix("litellm-"),
        "Portkey": json.loads((gateway / "package.json").read_text())["version"],
    }


def litellm(scratch: Path, port: int, upstream: str) -> Launch:
    pattern = {"pattern_type": "regex", "name": "internal", "pattern": PATTERN, "action": "BLOCK"}
    guardrail = {
        "guardrail": "litellm_content_filter",
        "mode": "post_call",
        "default_on": True,
        "patterns": [pattern],
    }
    route = {"model": "openai/*", "api_base": upstream, "api_key": "none"}
    config = {
        "model_list": [{"model_name": "*", "litellm_params": route}],
        "guardrails": [{"guardrail_name": "regex", "litellm_params": guardrail}],
        "general_settings": {"master_key": "sk-benchmark-on-loopback"},
    }
    (scratch / "litellm.yaml").write_text(json.dumps(config))
    command = [str(scratch / "litellm/bin/litellm"), "--config", str(scratch / "litellm.yaml")]
    return Launch(
        [*command, "--host", "127.0.0.1", "--port", str(port)],
        {f"LITELLM_LOCAL_{name}": "True" for name in _OFFLINE}
        | {"LITELLM_MODE": "PRODUCTION", "LITELLM_LOG": "ERROR"},
        {"authorization": "Bearer sk-benchmark-on-loopback"},
    )


def portkey(scratch: Path, port: int, upstream: str) -> Launch:
    (scratch / "loopback.cjs").write_text(_LOOPBACK_ONLY)
    server = scratch / "node_modules/@portkey-ai/gateway/build/start-server.js"
    guardrail = {"default.regexMatch": {"rule": PATTERN, "not": True}, "deny": True}
    config = {
        "provider": "openai",
        "api_key": "none",
        "custom_host": upstream,
        "output_guardrails": [guardrail],
    }
    return Launch(
        [
            "node",
            "--require",
            str(scratch / "loopback.cjs"),
            str(server),
            f"--port={port}",
            "--headless",
        ],
        {"NODE_ENV": "production"},
        {"x-portkey-config": json.dumps(config)},
    )
