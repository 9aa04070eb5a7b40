"""A package index on this machine, for the real pip."""

import contextlib
import io
import zipfile

from tests.support.web import web_server

# Builds a project's editable wheel with no build dependency, and leaves a generated file behind.
BACKEND = """
import os, zipfile

def build_editable(folder, *_, **__):
    open("generated.py", "w").write("VERSION = 1\\n")
    with zipfile.ZipFile(f"{folder}/own-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("own.pth", os.path.abspath("src"))
        wheel.writestr("own-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: own\\nVersion: 1")
        wheel.writestr("own-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
        wheel.writestr("own-1.dist-info/RECORD", "")
    return "own-1-py3-none-any.whl"
"""


def _wheel(name):
    """Its module has a NAME, and its command prints that."""
    files = {
        f"{name}.py": f"NAME = {name!r}\ndef main(): print(NAME)\n",
        f"{name}-1.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n",
        f"{name}-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        f"{name}-1.dist-info/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
        f"{name}-1.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(data := io.BytesIO(), "w") as wheel:
        for path, text in files.items():
            wheel.writestr(path, text)
    return data.getvalue()


@contextlib.contextmanager
def package_index(patch, *names):
    with web_server() as index:
        for name in names:
            path = f"/{name}-1-py3-none-any.whl"
            index.pages[f"/{name}/"] = 200, "text/html", f'<a href="{path}">{path[1:]}</a>'
            index.pages[path] = 200, "application/zip", _wheel(name)
        patch.setenv("PIP_INDEX_URL", index.url)
        patch.setenv("PIP_CONFIG_FILE", "/dev/null")
        patch.delenv("PIP_EXTRA_INDEX_URL", raising=False)
        yield index


def downloads(index):
    return sorted(path[1:].partition("-")[0] for path in index.requests if path.endswith(".whl"))
