"""Command-line options, made from the dataclasses that declare them."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import Field, fields
from typing import Any, TypeVar

import click

from evensplit.spec.cluster import ClusterOptions
from evensplit.spec.options import Form, Options
from evensplit.spec.reading import ReadOptions
from evensplit.spec.text import read_options
from evensplit.spec.writing import WriteOptions

Kind = TypeVar("Kind")

_HEADINGS = {ReadOptions: "Files", WriteOptions: "Files", ClusterOptions: "Where it runs"}
_REPEATABLE = (Form.COLUMNS, Form.LIMITS)
_METAVARS = {Form.COLUMNS: "A,B", Form.LIMITS: "A=0.1", Form.NUMBER: "VALUE"}


class _Option(click.Option):
    heading = "Options"


class Command(click.Command):
    """Its help shows the options under headings."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Options": []}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (line := parameter.get_help_record(ctx)):
                sections.setdefault(getattr(parameter, "heading", "Options"), []).append(line)
        for heading, lines in sections.items():
            with formatter.section(heading):
                formatter.write_dl(lines)


def taking(*kinds: type, without: Collection[str] = ()) -> Callable[[click.Command], click.Command]:
    """Give a command an option for each field of `kinds`. They arrive in its ** argument."""

    def declare(command: click.Command) -> click.Command:
        for kind in kinds:
            command.params += [_option(kind, f) for f in fields(kind) if f.name not in without]
        return command

    return declare


def chosen(kind: type[Kind], given: Mapping[str, Any]) -> Kind:
    """The options of `kind` among those that a command received."""
    texts = {n: ",".join(v) if isinstance(v, tuple) else v for n, v in given.items() if v != ()}
    return kind(**read_options(kind, texts))


def _option(kind: type, field: Field[Any]) -> _Option:
    form, word = field.metadata["form"], field.name.replace("_", "-")
    help = field.metadata["help"]
    if form is Form.FLAG:
        flag = f"--{word}" if field.default is False else f"--{word}/--no-{word}"
        option = _Option([flag], is_flag=True, default=None, help=help)
    else:
        option = _Option(
            [f"--{word}"],
            multiple=form in _REPEATABLE,
            metavar=_METAVARS.get(form, form.name),
            help=help if field.default is None else f"{help} Default: {field.default}.",
        )
    is_role = any(field.name == role.name for role in fields(Options))
    option.heading = _HEADINGS.get(kind, "What the columns mean" if is_role else option.heading)
    return option
