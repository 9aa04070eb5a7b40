"""Guards the Python processes of a command test that runs beside the program.

It is loaded as Python starts, and so imports little. It stops ordinary ways to pass unchecked.
Code that shares a process with the checker can always do more.
"""

import sys

from . import calls, ending, startup


def install() -> None:
    startup.keep_planted_code_out()
    calls.install()
    sys.addaudithook(ending.take_over_a_checker)
