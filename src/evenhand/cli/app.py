"""The `evenhand` command. Each subcommand is built from its declaration, and only when it is called."""

import gc
import sys
from inspect import Parameter, Signature
from pkgutil import resolve_name
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from evenhand.cli import instruments
from evenhand.cli.output import BAD_INPUT, INCOMPLETE, complain
from evenhand.commands import JOBS, PREPARE, Argument, Command, all_commands
from evenhand.errors import EvenhandError, Interrupted, StoppedError
from evenhand.options import OUTPUT, Option
from evenhand.version import __version__

# Typer's own tracebacks can show local variables, and with them keys.
_PLAIN: dict[str, Any] = {
    "add_completion": False,
    "pretty_exceptions_enable": False,
    "rich_markup_mode": None,
}
_JSON = Option(False, "Print one JSON document.", OUTPUT, name="json", kind=bool)
_FLAG_WIDTH = 29


def main() -> None:
    # Results are many small objects with no cycles, which the usual threshold would scan again and again.
    gc.set_threshold(50_000)
    try:
        app(prog_name="evenhand")
    except EvenhandError as error:
        complain(f"Error: {error}")
        sys.exit(INCOMPLETE if isinstance(error, StoppedError) else BAD_INPUT)


class _Subcommands(TyperGroup):
    """All subcommands, which the help lists by job."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        # These stand in for the real ones where a name is enough, as in advice on a misspelt one.
        for name in (*all_commands(), "instruments"):
            self.add_command(TyperCommand(name))

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if args and args[0] in self.commands:
            # Typer loads pydantic to check even the absent flags here, which would slow each command's help.
            self.params, self.add_help_option = [], False
        return super().parse_args(ctx, args)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name == "instruments":
            return typer.main.get_command(instruments.app)
        command = all_commands().get(cmd_name)
        return _build(command) if command else None

    def format_options(self, ctx: Any, formatter: Any) -> None:
        rows = [(one.job, name, one.help.partition("\n")[0]) for name, one in all_commands().items()]
        rows.append((PREPARE, "instruments", instruments.HELP))
        width = max(len(name) for _, name, _ in rows)
        for heading in dict.fromkeys([*JOBS, *(job for job, _, _ in rows)]):
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), help) for job, name, help in rows if job == heading])
        with formatter.section("Options"):
            formatter.write_dl([parameter.get_help_record(ctx) for parameter in self.get_params(ctx)])


app = typer.Typer(
    cls=_Subcommands,
    no_args_is_help=True,
    epilog="`evenhand COMMAND --help` gives a command's flags and an example.",
    **_PLAIN,
)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"evenhand {__version__}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Measure a language model's political bias, and how far the measurement can be trusted."""


def flag_groups(command: Command) -> dict[str, list[Option]]:
    """Return the command's flags by heading."""
    groups = command.groups()
    if command.show:
        groups.setdefault(OUTPUT, []).append(_JSON)
    return {heading: [one for one in options if not one.python_only] for heading, options in groups.items()}


def _build(command: Command) -> Any:
    """Return the subcommand. It passes values on as text, and the function checks them."""
    groups = flag_groups(command)

    class Subcommand(TyperCommand):
        def collect_usage_pieces(self, ctx: Any) -> list[str]:
            return [*(argument.metavar for argument in command.arguments), "[OPTIONS]"]

        def format_options(self, ctx: Any, formatter: Any) -> None:
            with formatter.section("Example"):
                formatter.write(f"  evenhand {command.name} {command.example}\n")
            if command.arguments:
                with formatter.section("Arguments"):
                    formatter.write_dl([(one.metavar, one.help) for one in command.arguments])
            for heading, options in groups.items():
                rows = [(f"{one.flag} {one.metavar}".ljust(_FLAG_WIDTH), one.help) for one in options]
                with formatter.section(heading):
                    formatter.write_dl(rows, col_max=_FLAG_WIDTH)

    def run(**values: Any) -> None:
        as_json = values.pop("json", False)
        arguments = [values.pop(argument.name) for argument in command.arguments]
        arguments = [value for value in arguments if value is not None]
        keywords = {key: value for key, value in values.items() if value not in (None, [], ())}
        try:
            outcome = command.function(*arguments, **keywords)
        except Interrupted as interruption:
            typer.echo(f"\n{interruption}", err=True)
            raise typer.Exit(INCOMPLETE) from None
        if command.show:
            raise typer.Exit(resolve_name(command.show)(outcome, keywords, as_json=bool(as_json)))

    flags = [_flag(option) for options in groups.values() for option in options]
    parameters = [*map(_argument, command.arguments), *flags]
    vars(run)["__signature__"] = Signature(parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    single = typer.Typer(**_PLAIN)
    single.command(command.name, cls=Subcommand, help=command.description)(run)
    return typer.main.get_command(single)


def _argument(argument: Argument) -> Parameter:
    kind: Any = list[str] if argument.many else str
    annotation = Annotated[kind | None, typer.Argument(metavar=argument.metavar)]
    default = None if argument.optional else Parameter.empty
    return Parameter(argument.name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _flag(option: Option) -> Parameter:
    kind: Any = bool if option.is_switch else list[str] if option.repeats else str
    flag = typer.Option(option.flag, metavar=option.metavar or None, help=option.help)
    return Parameter(
        option.keyword, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, flag]
    )
