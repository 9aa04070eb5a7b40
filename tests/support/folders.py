from textwrap import dedent

from proctor_supervisor.archive import Entry


def files(contents):
    return {
        path: content if isinstance(content, Entry) else Entry(_bytes(content))
        for path, content in contents.items()
    }


def write(folder, contents):
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in contents.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(_bytes(content))
    return folder


def _bytes(content):
    return content if isinstance(content, bytes) else content.encode()


PROMPTS = {"initial-prompt.txt": "Write greet.sh.\n", "update-prompt.txt": "Add a farewell.\n"}

# A challenge that is tested by commands, and so takes a second, not a minute.
GREETER = PROMPTS | {
    "benchmark.yaml": dedent("""\
        kind: evolvability
        max_points: 10
        tests:
          - name: greets
            stage: base
            command: bash $TESTS/says.sh "" hello
          - name: bids farewell
            stage: feature
            command: bash $TESTS/says.sh bye goodbye
        """),
    "tests/says.sh": '[ "$(bash greet.sh $1)" = "$2" ] # hidden-test-text\n',
    "references/plain/program/greet.sh": "echo hello\n",
    "references/plain/changes/branch.patch": dedent("""\
        --- a/greet.sh
        +++ b/greet.sh
        @@ -1 +1,2 @@
        +[ "$1" = bye ] && exec echo goodbye # hidden-reference-text
         echo hello
        """),
}
BUILDS = "echo 'echo hello' > greet.sh\n"
EXTENDS = """sed -i '1i [ "$1" = bye ] && exec echo goodbye' greet.sh\n"""
