"""Makes absl flags from options, parses a command line, and shows how a binary ends."""

import itertools
import re
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NoReturn

from absl import flags

from muzero_tf import streams, tensorflow_setup
from muzero_tf.cli.catalogue import Groups, help_text
from muzero_tf.config.options import Option, unknown_flag
from muzero_tf.errors import UserError
from muzero_tf.storage.migrations import retired
from muzero_tf.training.setup import memory
from muzero_tf.training.setup.request import train_options

_HELP = ("--help", "-help", "-h", "--helpfull", "--helpshort")


@streams.outlasting_readers()
def run(
    main: Callable[..., None],
    description: str | None,
    groups: Groups,
    *,
    trains: bool = False,
    repeated: Collection[str] = (),
    takes_folders: bool = False,
) -> NoReturn:
    """Calls `main` with the flags that the command line sets, and exits.

    The status is 2 for a user's mistake, and 130 after Ctrl-C.

    Args:
        main: takes the flags and, with `takes_folders`, the other arguments.
        description: the top of `--help`.
        groups: the binary's own flags.
        trains: whether it also takes the flags of `train`, and so those of any outside agent.
        repeated: flags that may be given several times. Each is passed on as a list.
        takes_folders: whether there may be arguments that are not flags.
    """
    tensorflow_setup.take_over_process()
    try:
        if any(argument in _HELP for argument in sys.argv[1:]):
            print(help_text(description or "", groups))
        else:
            options = {name: option for group in groups.values() for name, option in group.items()}
            options = train_options() | options if trains else options
            folders: list[str] | None = [] if takes_folders else None
            values = parse(sys.argv[1:], options, folders, repeated, trains)
            with memory.explaining_a_shortage():
                main(values, *[folders] * takes_folders)
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
    sys.exit(0)


def parse(
    arguments: Sequence[str],
    options: Mapping[str, Option],
    folders: list[str] | None = None,
    repeated: Collection[str] = (),
    trains: bool = False,
) -> dict[str, Any]:
    """The flags that are set, as text or as true and false. The dataclasses do the rest.

    Other arguments are added to `folders`, and without that are an error.
    """
    is_switch = {name: option.kind is bool for name, option in options.items()}
    if trains and re.search(r"agents?[= ]\S*:|--(config|flagfile|run_dir)", " ".join(arguments)):
        # The agent may be an outside one, whose flags are known only once it is imported.
        for argument, following in itertools.pairwise([*arguments, "--"]):
            flag = re.match(r"--([\w.-]+)(=?)", argument)
            if flag and not {flag[1], flag[1].removeprefix("no")} & {*options, "flagfile"}:
                is_switch[flag[1]] = not flag[2] and following.startswith("--")
    values = flags.FlagValues()
    for name in is_switch:
        define: Any = flags.DEFINE_boolean if is_switch[name] else flags.DEFINE_string
        define = flags.DEFINE_multi_string if name in repeated else define
        define(name, None, "", flag_values=values)
    # absl would read a --flagfile itself, and lose flags to a byte-order mark or a comment.
    arguments = [
        argument.replace("flagfile", "config", 1)
        if argument.startswith("-") and argument.lstrip("-").split("=")[0] == "flagfile"
        else argument
        for argument in arguments
    ]
    try:
        _, *stray = values(["", *arguments])
    except flags.UnrecognizedFlagError as error:
        if "agent" in options:
            retired.refuse_flag(error.flagname)
        raise UserError(unknown_flag(error.flagname, options)) from None
    except (flags.Error, ValueError) as error:  # absl raises the latter for --noflag=value.
        raise UserError(f"{error}.") from None
    for name in options:
        if str(values[name].value).startswith("--"):
            raise UserError(f"--{name} needs a value.")
    if folders is not None:
        folders += stray
    elif stray:
        raise UserError(f"Unexpected argument {stray[0]!r}. Write each flag as --name=value.")
    if "config" in options and values["config"].present > 1:
        raise UserError("Give --config once. A flagfile can name its base in a --config line.")
    return {name: values[name].value for name in is_switch if values[name].present}
