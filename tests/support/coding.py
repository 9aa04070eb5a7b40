"""A scripted model for the real coding agents."""

import json

from tests.support.provider import Say

CLIS = "claude-code", "codex", "mini-swe-agent"  # each is tested on its default model
_SHELLS = {"Bash": "command", "exec_command": "cmd", "bash": "command", "exec": None}


def is_coding(request):
    return bool(_SHELLS.keys() & request.tools)


def runs(request, *commands, **more):
    """Has the agent run each command in a turn of its own, and then end."""
    if not is_coding(request):
        return Say("A side call.", **more)
    (shell,) = _SHELLS.keys() & request.tools
    if shell == "bash":
        commands = *commands, "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
    elif request.turn >= len(commands):
        return Say("All done.", **more)
    call = shell, {_SHELLS[shell]: commands[request.turn]}
    if shell == "exec":
        call = (
            shell,
            f"text(await tools.exec_command({json.dumps({'cmd': commands[request.turn]})}))",
        )
    return Say("All done." if request.turn else "I will look.", calls=[call], **more)
