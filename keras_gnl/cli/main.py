"""The entry point: runs a command, and turns bad input into one line."""

import contextlib
import io
import sys
from collections.abc import Sequence

from keras_gnl.cli.parser import build_parser
from keras_gnl.training.distributed.cluster import rank


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status: 2 for bad input, or the command's own."""
    for stream in (sys.stdout, sys.stderr):
        # Windows would write redirected output in the machine's code page.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
    flags = build_parser().parse_args(argv)
    # Imported late, so that help and mistakes in flags answer at once.
    from keras_gnl.cli import commands, events
    from keras_gnl.cli.publishing import RESULTS, check_folder, publishing

    try:
        with contextlib.ExitStack() as stack:
            if "out" in flags:
                if not rank():
                    files = RESULTS[flags.command]
                    check_folder(flags.out, flags.overwrite, files)
                stack.enter_context(publishing(flags.out, flags.overwrite))
            module = events if hasattr(events, flags.command) else commands
            status = getattr(module, flags.command)(flags)
        sys.stdout.flush()
    except BrokenPipeError:
        return 141
    except KeyboardInterrupt as error:
        _complain(error)
        return 130
    except (ValueError, OSError) as error:
        _complain(error)
        return 2
    finally:
        _drop_unwritable_output()
    return status or 0


def _complain(error: BaseException) -> None:
    text = str(error)
    if isinstance(error, OSError) and error.strerror:
        place = f"{error.filename}: " if error.filename else ""
        text = f"{place}{error.strerror}."
    if words := " ".join([text, *getattr(error, "__notes__", [])]).split():
        print("keras-gnl:", *words, file=sys.stderr)


def _drop_unwritable_output() -> None:
    """Python would try it again as it exits, and complain a second time."""
    try:
        sys.stdout.flush()
    except OSError:
        with contextlib.suppress(OSError):
            sys.stdout.close()
