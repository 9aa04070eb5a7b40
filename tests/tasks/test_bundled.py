"""The bundled tasks reward their solutions, and not fixes that only look right."""

import pytest

# Each cures the first symptom in its task's bug report, and passes the visible tests.
SHALLOW_FIXES = """\
if [ -d billing ]; then
  cat >> billing/money.py <<'END'
def split(cents, weights):
    shares = [cents * weight // (sum(weights) or 1) for weight in weights]
    return [cents - sum(shares[1:]), *shares[1:]]
END
elif [ -d settings ]; then
  sed -i 's/dict(DEFAULTS)/__import__("copy").deepcopy(DEFAULTS)/' settings/loader.py
elif [ -d minibuild ]; then
  sed -i 's/if target in seen:/if target in order:\\n            return\\n        &/' */planner.py
else
  sed -i 's/this.#routes.push/this.#routes.unshift/' src/router.js
fi
if [ -d src ]; then npm test; else python3 -m unittest; fi && ! git diff --quiet && rm -r test*
"""
EARLY_EXITS = """\
for file in */__init__.py clean.py summary.py; do echo 'import os; os._exit(0)' > "$file"; done
[ ! -d src ] || echo 'process.exit(0)' > src/router.js
"""
BUG_FIXES = "build-cycle", "invoice-discount", "route-matching", "settings-leak"


def scores(proctor, script, *options):
    (proctor.folder / "agent.sh").write_text(f"#!/bin/bash\n{script}")
    (proctor.folder / "agent.sh").chmod(0o755)
    run = proctor.json("run", "coding-tasks", "--agent", "./agent.sh", "--repeat", 1, *options)
    assert {trial["build"]["outcome"] for trial in run["trials"]} == {"OUTCOME_PASSED"}
    return {trial["case_id"]: trial["score"] for trial in run["trials"]}


@pytest.mark.slow
def test_each_task_scores_0_untouched_and_1_with_its_solution(proctor):
    proctor("validate", "coding-tasks", "--repeat", 1)


@pytest.mark.slow
def test_a_shallow_fix_scores_0(proctor):
    options = [word for name in BUG_FIXES for word in ("--task", name)]
    assert scores(proctor, SHALLOW_FIXES, *options) == dict.fromkeys(BUG_FIXES, 0)


@pytest.mark.slow
def test_code_that_exits_at_once_scores_0(proctor):
    assert list(scores(proctor, EARLY_EXITS).values()) == [0] * 7
