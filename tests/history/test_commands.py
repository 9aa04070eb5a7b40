import re

from tests.history.helpers import commit, git
from tests.support.folders import write


def bot(right):
    return {"bot.py": f"def answer(n): return 'fine' if int(n) < {right} else 'wrong'\n"}


# It is one test, since each of pytest's workers would make a shared fixture again.
def test_a_team_finds_the_commit_at_which_its_agent_fell(proctor):
    def listed(*flags):
        return [run["id"] for run in proctor.json("runs", *flags)["runs"]]

    cases = "input,expect\n" + "".join(f"{n},fine\n" for n in range(25))
    folder = write(proctor.folder, {"cases.csv": cases, ".gitignore": "home\n__pycache__\n"})
    command = "run", "cases.csv", "--agent", "python:bot:answer"
    assert proctor("runs").stdout == "There are no runs yet.\n"
    assert "KEY=VALUE" in proctor(*command, "--label", "nightly", status=2).stderr
    git(folder, "init", "--quiet", "--initial-branch", "main")
    first = commit(write(folder, bot(1000)))
    good = proctor.json(*command, "--label", "team=a")["run"]
    assert good["spec"]["labels"] == {"commit": first, "branch": "main", "team": "a"}
    second = commit(write(folder, bot(11)))
    bad = proctor.json(*command, "--baseline", good["id"], status=1)["run"]

    rows = [re.split(r"  +", line) for line in proctor("runs").stdout.splitlines()]
    assert [row[:1] + row[6:] for row in rows] == [
        ["RUN", "SCORES", "GATE", "COMMIT", "BRANCH", "LABELS"],
        [bad["id"], "44%", "FAILED", second[:7], "main", "-"],
        [good["id"], "100%", "-", first[:7], "main", "team=a"],
    ]
    (scores,) = proctor.json("runs", "--limit", 1)["scores"]
    assert (scores["run_id"], scores["gate"]) == (bad["id"], "OUTCOME_FAILED")
    assert scores["agents"][0]["mean_score"] == 0.44
    flags = "--benchmark", "cases.csv", "--agent", "python:bot:answer", "--state", "completed"
    assert listed(*flags, "--since", "7d", "--label", f"commit={first[:7]}") == [good["id"]]
    assert proctor("runs", "--until", "7d").stdout == "No run fits these filters.\n"

    rescored = proctor.json("rescore", good["id"], "--label", "team=", "--label", "why=check")
    assert rescored["run"]["spec"]["labels"] == {"commit": first, "branch": "main", "why": "check"}
    words = " ".join(proctor("trend", "cases.csv").stdout.split())
    assert f"fell from 100% to 44% at commit {second[:7]} (in run {bad['id']})" in words
    (point,) = proctor.json("trend", "cases.csv", "--last", 1)["points"]
    assert point["run_id"] == bad["id"]
    (standing,) = proctor.json("leaderboard", "cases.csv")["standings"]
    assert (standing["mean_score"], standing["trials"]) == (0.44, 25)
    refused = proctor("leaderboard", "cases.csv", "--label", "team=b", status=2)
    assert "among the runs with these labels" in refused.stderr
