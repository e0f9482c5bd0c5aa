"""The entry point: runs a command, and turns bad input into one line."""

import sys
from collections.abc import Sequence

from keras_gnl.cli.parser import build_parser


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status: 2 for bad input."""
    flags = build_parser().parse_args(argv)
    # Imported late, so that help and mistakes in flags answer at once.
    from keras_gnl.cli import commands

    try:
        (vars(flags).get("run") or getattr(commands, flags.command))(flags)
    except BrokenPipeError:
        return 141
    except KeyboardInterrupt:
        return 130
    except (ValueError, OSError) as error:
        print("keras-gnl:", *str(error).split(), file=sys.stderr)
        return 2
    return 0
