"""The files and the command that start each kind of coding agent."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePosixPath

from proctor.errors import BadInput
from proctor.rpc.artifacts import Artifacts
from proctor.v1.runner_pb2 import RunAgentRequest
from proctor_supervisor.archive import Entry, Files

# When it finds no repository, `git apply` takes paths relative to the current folder.
_APPLY = 'GIT_CEILING_DIRECTORIES="${PWD%/*}" git apply --whitespace=nowarn "$0"'
# Shared files are read-only, and so are their copies until the `chmod`.
_COPY = 'cp -RP "$0/." . && chmod -R u+w .'


@dataclass(frozen=True)
class Launch:
    files: Files
    argv: Callable[[PurePosixPath], list[str]]  # takes the folder that holds the files
    is_stored: bool = False  # a stored solution: if its command fails, the benchmark is at fault


async def launch_for(request: RunAgentRequest, artifacts: Artifacts) -> Launch:
    if request.HasField("stored_program"):
        program = await artifacts.get_files(request.stored_program.workspace_digest)
        return Launch(program, lambda at: ["bash", "-c", _COPY, str(at)], is_stored=True)
    if request.HasField("stored_change"):
        files = {"patch": Entry(await artifacts.get(request.stored_change.patch_digest))}
        return Launch(files, lambda at: ["bash", "-c", _APPLY, str(at / "patch")], is_stored=True)
    if request.agent.HasField("script"):
        files = await artifacts.get_files(request.agent.script.files_digest)
        files["agent.sh"] = Entry(await artifacts.get(request.agent.script.script_digest))
        return Launch(files, lambda at: ["bash", str(at / "agent.sh"), request.prompt])
    raise BadInput("the runner cannot run this kind of agent", field="agent")


def agent_variables(
    prompt: str, workspace: PurePosixPath | str, files: PurePosixPath
) -> dict[str, str]:
    return {"CODING_PROMPT": prompt, "CODING_FOLDER": str(workspace), "AGENT_FILES": str(files)}
