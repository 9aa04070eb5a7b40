"""Programs with one manifest share one install, and cannot reach each other through it."""

import json

import pytest

from proctor.programs.npm import shared_install
from proctor.settings import Limits
from proctor.v1.trial_pb2 import OUTCOME_PASSED
from tests.support.apps import inside, package
from tests.support.folders import files
from tests.support.services import embedded

NEEDS = {"dependencies": {"is-number": "7.0.0", "es5-ext": "0.10.64"}}  # the second has a script


@pytest.mark.slow
async def test_a_manifest_is_installed_once_and_each_program_gets_a_copy_of_its_own(tmp_path, site):
    # npm keeps a log of each of its runs, in the sandbox's own home.
    check = """
        grep -q optional package.json || node -e 'process.exit(+!require("is-number")(1))' || exit
        echo 'module.exports = () => false' > node_modules/is-number/index.js
        chmod -R u+w $TESTS/..; echo spoilt > $TESTS/../dependencies/packed
        echo ran: $(sed -n 's/.* verbose argv "\\(\\w*\\)".*/\\1/p' ~/.npm/_logs/*)
    """
    other = {"dependencies": {"is-number": "6.0.0"}}
    async with embedded(tmp_path, allowed_hosts=(site.url,)) as services:
        for program, ran in [
            (package(**NEEDS), "install rebuild"),
            (inside("app", package(**NEEDS) | {"more.js": ""}), "rebuild"),
            (package(**other), "install"),
            (
                package(optionalDependencies={"is-number": f"{site.url}/none.tgz?"}),
                "install install",
            ),
        ]:
            report = await services.test(program, [{"name": "a", "command": check}])
            assert report.outcome == OUTCOME_PASSED, report
            assert report.results[0].output.endswith(f"ran: {ran}\n")


@pytest.mark.parametrize(
    ("manifest", "more"),
    [
        ({"scripts": {"postinstall": "node setup.js"}}, {}),
        ({"workspaces": ["a"]}, {}),
        ({"dependencies": {"a": "file:a"}}, {}),
        ({"devDependencies": {"a": "../a"}}, {}),
        ({"dependencies": {"a": "a.tgz"}}, {}),
        ({"scripts": []}, {}),
        ({}, {".npmrc": "registry=http://127.0.0.1:1"}),
        ({}, {"package-lock.json": '{"resolved": "file:a"}'}),
    ],
)
def test_an_install_that_depends_on_the_program_is_not_shared(manifest, more):
    plain = {"dependencies": {"@a/b": "~1.2.3"}, "main": "./a.js"}
    assert shared_install("npm install", files({"package.json": json.dumps(plain)})).is_complete
    program = files({"package.json": json.dumps(plain | manifest), **more})
    assert not shared_install("npm install", program)


def test_a_script_that_follows_the_packages_is_left_to_the_programs_own_install():
    settings = {".npmrc": "; why\n\npackage-lock=false\n"}
    shared = shared_install("npm install", files(package(scripts={"prepare": "tsc"}) | settings))
    assert (shared.manifests, shared.is_complete) == (
        files({"package.json": "{}"} | settings),
        False,
    )


@pytest.mark.slow
async def test_a_disk_that_our_own_packing_filled_is_not_held_against_the_program(tmp_path):
    program = package(dependencies={"typescript": "5.4.5"})  # it fits once, and not twice
    tests = [{"name": "a", "command": "test -d node_modules/typescript && exit 7"}]
    async with embedded(tmp_path, limits=Limits(disk_mib=66)) as services:
        report = await services.test(program, tests)
    assert "copied from the install" not in report.log
    assert "exited with status 7" in report.reason
