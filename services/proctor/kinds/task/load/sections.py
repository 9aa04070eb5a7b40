"""Reads the sections of task.toml that name none of the task's files."""

import ipaddress
import posixpath
import re
from collections.abc import Iterator

from proctor.display import one_line
from proctor.kinds.task.load.tables import Table
from proctor.kinds.task.rewards import MAIN
from proctor.v1.task_pb2 import Environment, Healthcheck, Network, Phase, TaskArtifact

_HOST = re.compile(r"(\*\.)?[a-z0-9-]+(\.[a-z0-9-]+)*")


def environment(table: Table) -> Environment:
    table.accept("gpu_types")
    if (workdir := table.text("workdir")) and not workdir.startswith("/"):
        raise table.error("workdir", "must be an absolute path")
    has_internet = table.flag("allow_internet", True)
    return Environment(
        workdir=workdir and posixpath.normpath(f"/{workdir.lstrip('/')}"),
        setup=table.text("setup"),
        build_timeout_seconds=table.seconds("build_timeout_sec", 600),
        cpus=table.number("cpus", least=0.01, most=1024),
        memory_mib=table.mebibytes("memory"),
        storage_mib=table.mebibytes("storage"),
        variables=table.variables(),
        network=network(table, Network(public=has_internet)),
        healthcheck=healthcheck(table),
    )


def unsupported(table: Table) -> Iterator[str]:
    """Takes an environment's table."""
    wanted = {
        "GPUs": table.number("gpus"),
        "TPUs": table.raw("tpu"),
        "Windows": table.choice("os", ("linux", "windows")) == "windows",
        "MCP servers": table.raw("mcp_servers"),
        "skills_dir": table.text("skills_dir"),
    }
    return (name for name, is_wanted in wanted.items() if is_wanted)


def phase(tables: list[Table], timeout: float, default_network: Network) -> Phase:
    """Each of the tables overrides those before it."""
    found = Phase(timeout_seconds=timeout, network=default_network)
    for table in tables:
        found.timeout_seconds = table.seconds("timeout_sec", found.timeout_seconds)
        found.user = table.user() or found.user
        found.network.CopyFrom(network(table, found.network))
    return found


def network(table: Table, default: Network) -> Network:
    mode = table.choice("network_mode", ("public", "no-network", "allowlist"))
    hosts = [host.strip().lower().rstrip(".") for host in table.texts("allowed_hosts")]
    if hosts and mode != "allowlist":
        raise table.error("allowed_hosts", 'needs network_mode = "allowlist"')
    for host in hosts:
        try:
            _HOST.fullmatch(host) or ipaddress.ip_network(host)
        except ValueError as error:
            wanted = "names, addresses or CIDR ranges, with no scheme, port or path"
            raise table.error("allowed_hosts", f"takes {wanted}, not '{host}'") from error
    return Network(public=mode == "public", allowed_hosts=hosts) if mode else default


def healthcheck(parent: Table) -> Healthcheck | None:
    if "healthcheck" not in parent:
        return None
    table = parent.table("healthcheck")
    return Healthcheck(
        command=table.text("command", required=True),
        interval_seconds=table.number("interval_sec", 5),
        timeout_seconds=table.seconds("timeout_sec", 30),
        start_period_seconds=table.number("start_period_sec"),
        start_interval_seconds=table.number("start_interval_sec", 5),
        retries=int(table.number("retries", 3, most=100_000)),
    )


def min_rewards(step: Table) -> dict[str, float]:
    if not isinstance(step.raw("min_reward"), dict):
        return {MAIN: step.number("min_reward", least=-1e7)} if "min_reward" in step else {}
    table = step.table("min_reward")
    return {name: table.number(name, least=-1e7) for name in table.names()}


def artifact(table: Table) -> TaskArtifact:
    table.accept("destination")
    source = posixpath.normpath(table.text("source", required=True))
    if ".." in source.split("/") or not source.strip("/."):
        raise table.error("source", "must name a file or a folder, without '..'")
    return TaskArtifact(source=source, exclude=table.texts("exclude"))


def tags(root: Table) -> list[str]:
    """Metadata has no schema, so values of another type are passed over."""
    metadata = root.raw("metadata") if isinstance(root.raw("metadata"), dict) else {}
    listed = metadata["tags"] if isinstance(metadata.get("tags"), list) else []
    found = metadata.get("category"), metadata.get("difficulty"), *listed
    return list(dict.fromkeys(one_line(tag) for tag in found if isinstance(tag, str) and tag))
