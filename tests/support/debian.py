"""The real command on a machine whose Node is Debian 12's: nodejs 18 and npm 9."""

import os
import subprocess

import pytest

from tests.support.command import ROOT, Proctor

_PACKAGES = ROOT / ".tools/debian-node/usr"  # scripts/dev-tools.sh unpacks them
_OVERLAY = 'mount -t overlay overlay -o "lowerdir=$0:/usr" /usr && PATH=/usr/bin:$PATH exec "$@"'
_ON_DEBIAN = "unshare", "--mount", "sh", "-c", _OVERLAY, str(_PACKAGES)


class ProctorOnDebian(Proctor):
    """It begins with nothing installed, unless `installs` is a folder that others have filled."""

    def __init__(self, folder, installs=None):
        super().__init__(folder, cold=True)
        self.installs = installs or folder / "installs"
        self.environment["PROCTOR_INSTALLS"] = str(self.installs)
        if not (_PACKAGES.is_dir() and os.geteuid() == 0):
            _lacking("this needs root, and Debian 12's Node from scripts/dev-tools.sh")
        asking = [*_ON_DEBIAN, "sh", "-c", "node -v && npm -v"]
        done = subprocess.run(asking, capture_output=True, text=True)
        if done.returncode != 0:
            _lacking(f"Debian's Node cannot be laid over /usr: {done.stderr}")
        assert [version.partition(".")[0] for version in done.stdout.split()] == ["v18", "9"]

    def _argv(self, arguments):
        return [*_ON_DEBIAN, *super()._argv(arguments)]


def _lacking(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
