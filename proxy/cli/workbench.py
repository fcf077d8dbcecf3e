"""The commands with which a policy is written, tested and measured."""

import asyncio
import json
from dataclasses import replace
from pathlib import Path

import click

from policies.corpus import read_corpus
from policies.documents import FileFault, read_text
from policies.language import PolicySpec
from policies.policy import SHIPPED, Policy, shipped_names
from policies.replay import replay_all
from policies.report import report_on
from policies.traps import failing_tests, traps
from proxy.access import exposure_faults
from proxy.cli.options import (
    FILE,
    config_option,
    json_option,
    policy_named,
    record_of,
    unknown_agent,
)
from proxy.config import ConfigSpec
from proxy.presets import PRESETS
from proxy.source import DEFAULT_FILE, Source, preset_with_key
from state import history, tallies

_SCHEMAS = {"config": ConfigSpec, "policy": PolicySpec}


def _schema(kind: str) -> str:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | _SCHEMAS[kind].model_json_schema(), indent=2)  # type: ignore[attr-defined]


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default=Path())
@click.option(
    "--policy", type=click.Choice(shipped_names()), default="starter", help="Start from this one."
)
def init(folder: Path, policy: str) -> None:
    """Write a config and a policy to edit."""
    preset = preset_with_key() or "openai"
    config = read_text(Path(__file__).with_name("first_config.yaml"))
    files = {
        DEFAULT_FILE.name: config.replace("PRESET", preset).replace(
            "VARIABLE", PRESETS[preset].key_variable
        ),
        "policy.yaml": "# yaml-language-server: $schema=policy.schema.json\n"
        + read_text(SHIPPED / f"{policy}.yaml"),
    }
    if taken := [name for name in files if (folder / name).exists()]:
        raise click.ClickException(f"{folder / taken[0]} exists already. Nothing was written.")
    files |= {f"{kind}.schema.json": _schema(kind) for kind in _SCHEMAS}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8")
    except OSError as error:
        raise click.ClickException(f"Cannot write in {folder}: {error.strerror}") from None
    click.echo(
        f"Wrote {DEFAULT_FILE} and policy.yaml in {folder.resolve()}, with schemas for your editor."
    )
    click.echo("Next: edit them, then run `spiritlevel check` and `spiritlevel serve` there.")


@click.command()
@click.argument("kind", type=click.Choice(list(_SCHEMAS)))
def schema(kind: str) -> None:
    """Print the JSON Schema of a config or a policy, for editors."""
    click.echo(_schema(kind))


@click.command()
@click.argument("policies", nargs=-1, metavar="[POLICY]...")
@click.option("--config", type=FILE, help=f"Default with no POLICY: {DEFAULT_FILE}.")
def check(policies: tuple[str, ...], config: Path | None) -> None:
    """Validate a config and policies, and run the policies' tests."""
    faults: list[str] = []
    loaded: list[Policy] = []
    if config or not policies:
        try:
            settings = Source(config or DEFAULT_FILE).resolver().settings()
            loaded += [agent.policy for agent in settings.agents.values()]
            faults += exposure_faults(settings, settings.spec.server.host)
            for missing in settings.missing_keys:  # A policy's owner need not hold the keys.
                click.echo(f"Warning: {missing}", err=True)
            if not faults:
                click.echo(f"{config or DEFAULT_FILE}: ok")
        except FileFault as fault:
            faults.append(str(fault))
    for reference in policies:
        try:
            loaded.append(policy_named(reference))
        except FileFault as fault:
            faults.append(str(fault))
    for name, policy in {policy.document.name: policy for policy in loaded}.items():
        if found := traps(policy) + failing_tests(policy):
            faults += found
        else:
            rules = len(policy.rules) + len(policy.request_rules)
            click.echo(f"{name}: ok (rules: {rules}, tests passed: {len(policy.tests)})")
    if faults:
        click.echo("\n".join(faults), err=True)
        raise SystemExit(1)


@click.command("eval")
@click.argument("policy")
@click.argument("file", type=FILE)
@json_option
@click.option("--config", type=FILE, help="Also run the Will and the Conscience of this config.")
@click.option("--agent", help="Whose judges to run. Default: default, or the only agent.")
@click.option("--model", help="The judges' model, if the config names none.")
def evaluate(
    policy: str,
    file: Path,
    as_json: bool,
    config: Path | None,
    agent: str | None,
    model: str | None,
) -> None:
    """Measure POLICY on the replies in FILE, which is JSON Lines or CSV."""
    from proxy.cli import judging, tables

    candidate = policy_named(policy)
    if config:
        settings = Source(config).resolver().settings()
        names = list(settings.agents)
        name = agent or (names[0] if len(names) == 1 else "default")
        if name not in names:
            raise unknown_agent(name, names)
        report = asyncio.run(
            judging.judged_report(replace(settings.agents[name], policy=candidate), file, model)
        )
    elif agent or model:
        raise click.UsageError("--agent and --model choose judges, so they need --config.")
    else:
        report = report_on(candidate, read_corpus(file))
    click.echo(json.dumps(report)) if as_json else tables.print_report(report)
    if report["faults"]["count"]:
        raise SystemExit(1)


@click.command()
@click.argument("policy")
@config_option
@click.option("--agent", default="default", help="Whose turns. Default: default.")
@json_option
def replay(policy: str, config: Path | None, agent: str, as_json: bool) -> None:
    """Show which recorded turns POLICY would have decided differently. It calls no model."""
    from proxy.cli import tables

    candidate, db = policy_named(policy), record_of(config)
    if (known := tallies.known_agents(db)) and agent not in known:
        raise FileFault(f"The record has no turn of {agent!r}. It has turns of {', '.join(known)}.")
    turns = (
        (turn, (said.conversation, said.draft) if said else None)
        for turn, said in history.oldest_first(db, agent)
    )
    report = replay_all(candidate, turns)
    click.echo(json.dumps(report)) if as_json else tables.print_replay(report)


COMMANDS = (init, check, evaluate, replay, schema)
