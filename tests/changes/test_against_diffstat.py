"""The count must equal `git diff -M --ignore-space-change | diffstat -m`."""

import os
import random
import re
import shutil
import subprocess

import pytest

from proctor import changes, loader
from proctor.changes.git import patched
from proctor.loader.folder import PREMADE
from tests.support.command import TODOLIST, need
from tests.support.folders import files, write

COMMON_LINES = ["", "}", "  }", "  return x;", "-- x", "++ y", "@@ z"]


def oracle(folder, before, after):
    def git(*arguments):
        clean = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        places = [f"--git-dir={folder}/git", f"--work-tree={folder}/tree"]
        return subprocess.check_output(["git", *places, *arguments], env=clean, cwd=folder)

    (folder / "tree").mkdir(parents=True)
    git("init", "-q")
    trees = []
    for side in (before, after):
        shutil.rmtree(folder / "tree")
        write(folder / "tree", {path: entry.data for path, entry in side.items()})
        git("read-tree", "--empty")
        git("add", "-A")
        trees.append(git("write-tree").decode().strip())
    diff = git("diff", "-M", "--ignore-space-change", *trees)
    totals = subprocess.check_output([need("diffstat"), "-m", "-s"], input=diff).decode()
    return sum(map(int, re.findall(r"(\d+) (?:insertion|deletion|modification)", totals)))


def generated(seed):
    rng = random.Random(seed)

    def lines(most):
        return [
            rng.choice(COMMON_LINES) if rng.random() < 0.3 else f"  call({rng.randrange(999)}, a);"
            for _ in range(rng.randrange(most + 1))
        ]

    def edited(old):
        new = list(old)
        for _ in range(rng.randrange(5)):
            at = rng.randrange(len(new) + 1)
            if rng.random() < 0.3:
                new[at : at + 3] = [line.replace(" ", "  ") + " " for line in new[at : at + 3]]
            else:
                new[at : at + rng.randrange(4)] = lines(4)
        return new

    def saved(tree):
        ending = rng.choice(["\n", "\n", "\n", "\r\n"])
        return files(
            {p: ending.join(t) + rng.choice([ending, ending, ""]) for p, t in tree.items()}
        )

    before = {f"src/file{n}.js": lines(60) for n in range(rng.randrange(1, 5))}
    after = {f"new{n}.js": lines(8) for n in range(rng.randrange(2))}
    for path, text in before.items():
        if fate := rng.choice([path, path, path, f"moved/{path}", f"{path}x", None]):
            after[fate] = edited(text)
    return saved(before), saved(after)


@pytest.mark.slow
def test_generated_changes(tmp_path):
    counts = set()
    for seed in range(120):
        before, after = generated(seed)
        count = changes.measure(before, after)[0].lines_changed
        assert count == oracle(tmp_path / str(seed), before, after), f"seed {seed}"
        counts.add(count)
    assert len(counts) > 40


@pytest.mark.parametrize("patch", sorted(TODOLIST.glob("**/*.patch")), ids=lambda path: path.stem)
def test_the_stored_changes(tmp_path, patch):
    folder = loader.read(TODOLIST)
    before = folder.under(f"references/{patch.parents[1].name}/program") or folder.under(PREMADE)
    after = patched(before, patch.read_bytes())
    assert changes.measure(before, after)[0].lines_changed == oracle(tmp_path, before, after) > 0
