"""What a task needs to know about a project, in any language."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Project:
    language: str
    folder: str  # where the tests run; it is empty or ends with a slash
    install: list[str]  # shell commands, which start at the top of the repository
    configuration: tuple[str, ...]  # patterns for the names of files that configure the tests
    command: str  # runs the test files in "$@", and writes a report to "$report"
    passed: str  # a pattern that is in the report only if the runner finished and a test passed
    failed: str  # a pattern that is in the report if a test failed
    one_at_a_time: bool = False  # whether the command takes only one file
    prepare: list[str] = field(default_factory=list)  # shell commands to run before the tests
    added_dependencies: list[str] = field(default_factory=list)
