"""Each host asks npm for its settings and its version, and the tests start hundreds of hosts."""

import os

from proctor.gateway import egress
from proctor.sandboxes import node


def remember_answers(patch):
    """npm is asked once for each value of PATH, HOME and its own variables."""
    answers, settings, versions = {}, egress._npm_settings, node._versions_on_path

    def key(question):
        names = [name for name in os.environ if name.lower().startswith(("npm_", "path", "home"))]
        return question, *sorted((name, os.environ[name]) for name in names)

    def remembered_settings():
        if (asked := key("settings")) not in answers:
            answers[asked] = settings()
        return answers[asked]

    async def remembered_versions():
        if (asked := key("versions")) not in answers:
            answers[asked] = await versions()
        return answers[asked]

    patch.setattr(egress, "_npm_settings", remembered_settings)
    patch.setattr(node, "_versions_on_path", remembered_versions)
