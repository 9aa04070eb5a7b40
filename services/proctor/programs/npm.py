"""The part of an npm install that programs can share: a manifest's packages, with no scripts."""

import json
import re
from dataclasses import dataclass

from proctor.models.documents import parsed
from proctor.programs.files import MAX_MANIFEST_BYTES
from proctor_supervisor.archive import Entry, Files, Kind

NETWORK_CODES = r"E5\d\d|E429|ECONNRESET|EPIPE|FETCH_ERROR|\w*TIME\w*OUT|\w*CERT\w*"  # a pattern
_COMMANDS = "npm install", "npm ci"
_LOCKFILE = "package-lock.json"
# With any of these, an install depends on more of the program than its manifest.
_OWN_FILES = {"npm-shrinkwrap.json", "binding.gyp", "yarn.lock"}
_OWN_SCRIPTS = re.compile(r"(pre|post)?install|dependencies")
_LATER_SCRIPTS = re.compile(r"(pre|post)?prepare|prepublish")  # run once the packages are in place
_HARMLESS_SETTING = re.compile(
    rb"([#;].*|(package-lock|save-exact|save-prefix|legacy-peer-deps|engine-strict|ignore-scripts|"
    rb"min-release-age|allow-git|audit|fund) ?= ?[\w^~]*)?"
)
_OWN_PACKAGES = re.compile(
    r'"workspaces"|"(file:|link:|git[+:]|github:|[.~]*/|\.+")|\.t(ar|gz|ar\.gz)"'
)
# npm skips an optional package that it cannot fetch, and such an install must not be cached.
PACK = """ --ignore-scripts || exit
! grep -qE 'http fetch [A-Z]+ ([45][0-9][0-9] |.* attempt [0-9]+ failed)' ~/.npm/_logs/* || exit
tar -cf packed --ignore-failed-read node_modules package-lock.json || exit"""
UNPACK = """
tar -xf "$0" --no-same-owner || exit
! grep -qs '"hasInstallScript": true' node_modules/.package-lock.json || npm rebuild
"""


@dataclass(frozen=True)
class SharedInstall:
    manifests: Files
    is_complete: bool  # otherwise the command must run afterwards, for the program's own scripts


def shared_install(command: str, files: Files) -> SharedInstall | None:
    """`files` are those of the project's folder. Returns None if it cannot share an install."""
    found = {name: files[name] for name in ("package.json", _LOCKFILE, ".npmrc") if name in files}
    is_plain = all(entry.kind is Kind.FILE for entry in found.values())
    if not is_plain or command not in _COMMANDS or _OWN_FILES & files.keys():
        return None
    if any(entry.size > MAX_MANIFEST_BYTES for name, entry in found.items() if name != _LOCKFILE):
        return None
    settings = map(bytes.strip, found.get(".npmrc", Entry()).data.splitlines())
    manifest = parsed(found.get("package.json", Entry()).data)
    if not (isinstance(manifest, dict) and all(map(_HARMLESS_SETTING.fullmatch, settings))):
        return None
    if not isinstance(scripts := manifest.pop("scripts", {}), dict):
        return None
    sources = {
        k: v for k, v in manifest.items() if re.search("ependencies|overrides|workspaces", k)
    }
    is_own = _OWN_PACKAGES.search(json.dumps(sources)) or any(map(_OWN_SCRIPTS.fullmatch, scripts))
    if is_own or found.get(_LOCKFILE, Entry()).contains(b'"file:'):
        return None
    is_complete = not ("bin" in manifest or any(map(_LATER_SCRIPTS.fullmatch, scripts)))
    if not is_complete and command == "npm ci":  # it would start by removing the packages
        return None
    return SharedInstall(
        found | {"package.json": Entry(json.dumps(manifest).encode())}, is_complete
    )
