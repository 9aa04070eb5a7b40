"""Writes the text of a task's files."""

import json
import shlex

from proctor.display import printable
from proctor.kinds.task.from_commit.commit import Commit
from proctor.kinds.task.from_commit.project import Project

SOLVE = """\
#!/bin/bash
git apply --whitespace=nowarn /solution/fix.patch
"""


def instruction(commit: Commit) -> str:
    return f"""\
Make the following change to the repository in the working directory.

{printable(commit.message)}

The dependencies are installed, and there is no network. Hidden tests will check the change. They
replace the repository's tests and test configuration.
"""


def setup(commit: Commit, project: Project) -> list[str]:
    git = "git -c user.name=Proctor -c user.email=proctor@localhost"
    return [
        "git init --quiet --initial-branch=main",
        "git add --all --force",
        f'{git} commit --quiet --allow-empty --message "Start of the task"',
        f"git tag {shlex.quote(commit.tag)}  # some packages take their version from git",
        *project.install,
    ]


def task_toml(commit: Commit, project: Project, setup: list[str]) -> str:
    lines = "".join(f"{line}\n" for line in setup).replace("\\", "\\\\").replace('"""', r"\"\"\"")
    setup_key = f'setup = """\n{lines}"""\n' if setup else ""
    return f"""\
schema_version = "1.4"

[metadata]
commit = "{commit.id}"
tags = [{json.dumps(project.language)}]

# With a network, the agent or its code could download the real fix.
[agent]
timeout_sec = 1800
network_mode = "no-network"

[verifier]
timeout_sec = 600
network_mode = "no-network"

[environment]
workdir = "/app"
network_mode = "public"
build_timeout_sec = 1200
{setup_key}"""


def dockerfile(image: str, prefix: str) -> str:
    return f"""\
FROM {image}
USER root
RUN command -v git || (apt-get update && apt-get install --yes --no-install-recommends git)
ENV PATH={prefix}/bin:$PATH
WORKDIR /app
COPY repository/ ./
COPY setup.sh /opt/setup.sh
RUN bash -e /opt/setup.sh
"""


def verifier(project: Project, tests: list[str], deleted: list[str], prefix: str) -> str:
    names = " -o ".join(f"-name {shlex.quote(pattern)}" for pattern in project.configuration)
    listed = "".join(f"  {shlex.quote('./' + t.removeprefix(project.folder))}\n" for t in tests)
    restore = [f"rm -rf -- {shlex.join(deleted)}"] if deleted else []
    restore.append("cp -RP --remove-destination /tests/files/. . || exit")
    if project.folder:
        restore.append(f"cd {shlex.quote(project.folder)} || exit")
    restored = "\n".join(restore + project.prepare)
    run = 'passes "${tests[@]}" || exit'
    if project.one_at_a_time:
        run = 'for file in "${tests[@]}"; do passes "$file" || exit; done'
    return f"""\
#!/bin/bash
# The reward is 1 if the tests in these files pass. Add files to catch more regressions.
tests=(
{listed})

run_tests() {{
  {project.command}
}}

echo 0 > /logs/verifier/reward.txt
export CI=true NO_COLOR=1 PATH={prefix}/bin:"$PATH"
top=$PWD
report=/logs/verifier/report.txt

# Put the commit's tests and test configuration in place of the agent's.
find . -type d \\( -name node_modules -o -name site-packages -o -name .git \\) -prune -o \\
  ! -type d \\( {names} \\) -exec rm -f {{}} +
{restored}

# An exit status of 0 is not enough: the runner must also report that tests ran and passed.
passes() {{
  : > "$report"
  if run_tests "$@" && grep -Eq {shlex.quote(project.passed)} "$report"; then
    grep -Eq {shlex.quote(project.failed)} "$report" || return 0
  fi
  grep -a -A 12 -m 5 '^ *not ok' "$report"
  echo "A test failed, or no test ran to its end: $*"
  return 1
}}

{run}
echo 1 > /logs/verifier/reward.txt
"""
