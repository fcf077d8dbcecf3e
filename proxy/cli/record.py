"""The commands that work on the record."""

from contextlib import closing
from pathlib import Path

import click

from policies import strict_json
from proxy.cli.options import config_option, record_of
from state import chain, history, retention
from state.schema import open_database
from state.sqlite import Sqlite
from state.transfer import copy_all


@click.command()
@config_option
@click.option("--agent", help="Only this agent's turns.")
def export(config: Path | None, agent: str | None) -> None:
    """Print the record as JSON Lines, oldest first."""
    for turn, _ in history.oldest_first(record_of(config), agent):
        click.echo(strict_json.dumps(turn))


@click.command()
@config_option
@click.option("--head", help="A head printed earlier, which must still be in the chain.")
def verify(config: Path | None, head: str | None) -> None:
    """Check the hash chain, and the stored text against it."""
    db = record_of(config)
    with db.transaction():
        result = chain.verify(db, head and head.strip().lower())
    if result.fault:
        click.echo(f"The chain is broken: {result.fault}.")
        raise SystemExit(1)
    click.echo(
        f"The chain holds: {result.turns} turns, {result.erased} of them without their text."
    )
    click.echo(f"head {result.head}")


@click.command()
@config_option
@click.option("--turn", "turns", metavar="ID", multiple=True, help="May be given many times.")
@click.option("--user", help="All turns whose request carried this `user`.")
def erase(config: Path | None, turns: tuple[str, ...], user: str | None) -> None:
    """Remove the text of turns for good. The chain and Spirit's memory stay valid."""
    if not (turns or user):
        raise click.UsageError("Say what to erase, with --turn or --user.")
    db = record_of(config)
    seqs = retention.turns_of_user(db, user) if user else []
    for turn_id in turns:
        if not (seq := history.seq_of(db, turn_id)):
            raise click.ClickException(f"There is no turn {turn_id!r}. Nothing was erased.")
        seqs.append(seq)
    erased = 0
    for start in range(0, len(seqs), retention.BATCH):
        with db.transaction(write=True):
            erased += retention.erase(db, seqs[start : start + retention.BATCH])
    click.echo(f"Turns whose text was erased: {erased}.")
    if not any(db.scrub() for _ in range(20)):
        raise click.ClickException(
            "A long read keeps old copies in the database's log. Run this again."
        )


@click.command()
@config_option
@click.argument("target", envvar="SPIRITLEVEL_COPY_TO")
def copy(config: Path | None, target: str) -> None:
    """Copy a SQLite record, whole, into TARGET: postgresql://… or, as a backup, a new file.

    To keep a password off the command line, give TARGET as SPIRITLEVEL_COPY_TO.
    """
    source = record_of(config)
    if not isinstance(source, Sqlite):
        raise click.ClickException("The record is in PostgreSQL already. Copy that with pg_dump.")
    with closing(open_database(target)) as db:
        result = copy_all(source, db)
    click.echo(f"Copied {result.turns} turns. The chain holds.\nhead {result.head}")


COMMANDS = (export, verify, erase, copy)
