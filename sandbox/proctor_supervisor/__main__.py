"""Every step of a trial waits for a supervisor to start and to end, so both are kept short."""

import gc
import os
import sys

if __name__ == "__main__":
    gc.set_threshold(50_000)  # collect seldom: most objects come from imports, and stay
    # A task's image does not set these.
    os.environ.update(GRPC_ENABLE_FORK_SUPPORT="0", GRPC_VERBOSITY="NONE")
    sys.modules["ssl"] = None  # type: ignore[assignment]  # asyncio would load it, for nothing
    from proctor_supervisor.server import main

    main()
    os._exit(0)  # nothing is left to flush or to close
