"""Reads the machine's pip settings. Asking pip would be slow, and the machine may have none."""

import configparser
import os
from pathlib import Path

import platformdirs

from proctor.errors import Misconfigured

_PYPI = "https://pypi.org/simple/"


def read() -> tuple[tuple[str, ...], str]:
    """Returns the URLs of the indexes, and the file of certificates to trust."""
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read(_files())
    except (configparser.Error, UnicodeError) as error:
        # Not the error's own text, which may quote a password.
        where = getattr(error, "source", "pip.conf")
        raise Misconfigured(f"cannot read pip's settings in {where}") from error
    sections = [parser[name] for name in ("global", "install") if name in parser]
    given = {key.replace("-", "_"): value for each in sections for key, value in each.items()}

    def setting(name: str) -> str:
        return os.getenv(f"PIP_{name.upper()}") or given.get(name, "")

    urls = [setting("index_url") or _PYPI, *setting("extra_index_url").split()]
    # A sandbox cannot see an index that is a folder of this machine.
    return tuple(url for url in urls if url.startswith(("http://", "https://"))), setting("cert")


def _files() -> list[Path]:
    """Later files override earlier ones."""
    if (chosen := os.getenv("PIP_CONFIG_FILE", "")) == os.devnull:
        return []
    system = platformdirs.site_config_path("pip"), Path("/etc")
    user = Path.home() / ".pip", Path.home() / ".config/pip", platformdirs.user_config_path("pip")
    files = [folder / "pip.conf" for folder in (*system, *(() if chosen else user))]
    return [*files, Path(chosen)] if chosen else files
