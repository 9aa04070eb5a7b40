"""The `proctor` command, with one more entry in the registry."""

from proctor.kinds import KINDS
from tests.kinds.echo import Echo

KINDS[Echo.name] = Echo()

from proctor.cli.main import main  # noqa: E402 (`proctor init` lists the kinds on import)

main()
