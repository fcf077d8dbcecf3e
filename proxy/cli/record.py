"""The commands that work on the record."""

import getpass
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from policies.text import strict_json
from proxy.admin import moments
from proxy.cli.options import FILE, config_option, record_of, spec_of
from proxy.configuration.config import RetentionSpec, seconds_in
from state.alerting.alerts import timestamp
from state.db.database import Database
from state.db.schema import open_database
from state.db.sqlite import Sqlite
from state.db.transfer import copy_all
from state.jobs import inbox
from state.record import actions, chain, history, retention, texts


def _read_with(read: Callable[[str], float]) -> Callable[[Any, Any, str | None], float | None]:
    def callback(_context: Any, _parameter: Any, text: str | None) -> float | None:
        try:
            return read(text) if text else None
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    return callback


@click.command()
@config_option
@click.option("--agent", help="Only this agent's turns.")
@click.option("--since", callback=_read_with(moments.start_of), help="A date or a time, in UTC.")
@click.option("--until", callback=_read_with(moments.end_of), help="A bare date takes in that day.")
@click.option("--sqlite", "tables", type=FILE, help="Write flat tables to this new file instead.")
def export(
    config: Path | None,
    agent: str | None,
    since: float | None,
    until: float | None,
    tables: Path | None,
) -> None:
    """Print the record as JSON Lines, oldest first."""
    turns = (turn for turn, _ in history.oldest_first(record_of(config), agent, since, until))
    if not tables:
        for turn in turns:
            click.echo(strict_json.dumps(turn))
        return
    from state.reports.flat_tables import write_tables

    try:
        click.echo(f"Wrote {write_tables(tables, turns)} turns to {tables}.")
    except OSError as error:
        raise click.ClickException(
            f"Cannot write {tables}: {error.strerror}. Name a new file."
        ) from None


@click.command()
@config_option
@click.option("--head", help="A head printed earlier, which must still be in the chain.")
@click.option(
    "--retention",
    "kept_for",
    callback=_read_with(lambda text: seconds_in(text, "")),
    help="The shortest `retention.turns` that was ever set, such as 30d. Default: the config's.",
)
def verify(config: Path | None, head: str | None, kept_for: float | None) -> None:
    """Check the hash chain, and the stored text, scores and reviews against it."""
    db = record_of(config)
    if kept_for is None:
        kept_for = (spec_of(config).retention if config else RetentionSpec()).turns
    with db.transaction():
        result = chain.verify(
            db, head and head.strip().lower(), time.time() - kept_for if head else None
        )
        anchor = chain.read_link(db, "anchor")
    if result.fault:
        click.echo(f"The chain is broken: {result.fault}.")
    else:
        click.echo(
            f"The chain holds: {result.turns} turns, {result.erased} of them without their text."
        )
    pruned = (
        f"the first {anchor.seq} turns, up to {timestamp(anchor.at)}" if anchor.seq else "nothing"
    )
    click.echo(f"Pruned: {pruned}.")
    if result.fault:
        raise SystemExit(1)
    click.echo(f"head {result.head}")


@click.command()
@config_option
@click.option("--turn", "turns", metavar="ID", multiple=True, help="May be given many times.")
@click.option("--user", help="All turns whose request carried this `user`.")
@click.option(
    "--conversation", metavar="NAME", help="All turns of the conversation with this name."
)
@click.option(
    "--whole-conversation",
    is_flag=True,
    help="With --turn: also the turns that resent it, or share its name.",
)
def erase(
    config: Path | None,
    turns: tuple[str, ...],
    user: str | None,
    conversation: str | None,
    whole_conversation: bool,
) -> None:
    """Remove the text of turns for good. The chain and Spirit's memory stay valid."""
    if not (turns or user or conversation):
        raise click.UsageError("Say what to erase, with --turn, --user or --conversation.")
    db = record_of(config)
    for turn_id in turns:
        if not (inbox.holds(db, turn_id) or history.seq_of(db, turn_id)):
            raise click.ClickException(f"There is no turn {turn_id!r}. Nothing was erased.")
    # The inbox comes first: a turn that leaves it meanwhile is then found in the record.
    with db.transaction(write=True):
        erased = inbox.erase(db, inbox.ids_of(db, user, conversation, turns))
    named = {seq for turn_id in turns if (seq := history.seq_of(db, turn_id))}
    resent = {later for seq in named for later in retention.turns_that_resent(db, seq)}
    seqs = {
        *named,
        *texts.named(db, "user", user or ""),
        *texts.named(db, "conversation", conversation or ""),
    }
    if whole_conversation:
        seqs |= resent | {other for seq in named for other in texts.of_same_name(db, seq)}
    listed = sorted(seqs)
    for start in range(0, len(listed), retention.BATCH):
        with db.transaction(write=True):
            erased += retention.erase(db, listed[start : start + retention.BATCH])
    with db.transaction(write=True):
        actions.note(
            db,
            time.time(),
            f"{getpass.getuser()} (command line)",
            "erase",
            detail=f"turns: {erased}",
        )
    click.echo(f"Turns whose text was erased: {erased}.")
    _tell_of_resent(db, sorted(resent - seqs))
    if not any(db.scrub() for _ in range(50)):
        raise click.ClickException(
            "A long read keeps old copies in the database's log. Run this again."
        )


def _tell_of_resent(db: Database, seqs: list[int]) -> None:
    if seqs:
        ids = [turn["id"] for turn in history.turns_at(db, seqs, with_diff=False)]
        click.echo(
            "Later turns of the conversation resent that text as history, "
            f"and still hold it: {len(ids)}.\n"
            "To erase them too, run: "
            f"spiritlevel erase --whole-conversation --turn {' --turn '.join(ids)}"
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
