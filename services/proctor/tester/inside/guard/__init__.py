"""Guards the Python processes of a command test that runs beside the program.

The guard is loaded as Python starts, so it imports little. It blocks the ordinary ways to pass
without being checked. Code that shares a process with the checker can always find others.
"""

import sys

from . import calls, ending, startup


def install() -> None:
    startup.keep_planted_code_out()
    calls.install()
    sys.addaudithook(ending.take_over_a_checker)
