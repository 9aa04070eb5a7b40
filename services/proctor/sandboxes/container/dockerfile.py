"""Finds and replaces the images that a Dockerfile builds on."""

import re
from collections.abc import Iterator, Mapping

_INSTRUCTION = re.compile(
    r"^[ \t]*([a-z]+)\b((?:.*\\[ \t]*\r?\n(?:[ \t]*(?:#.*)?\r?\n)*)*.*)", re.I | re.M
)
_HERE_DOCUMENT = re.compile(r"(?<!<)<<-?([\"']?)([A-Za-z_]\w*)\1")
_FROM = re.compile(r"(?:[\s\\]+--\S+)*[\s\\]+([^\s\\]+)(?:[\s\\]+AS[\s\\]+(\S+))?", re.I)
_COPY_FROM = re.compile(r"(?:[\s\\]+--\S+)*?[\s\\]+--from=([^\s\\]+)", re.I)
_ARGUMENT = re.compile(r"(\w+)=[\"']?([^\s\"']*)")
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)(?::-([^}]*))?\}")


def full_name(image: str) -> str:
    """Spells a name out as Docker does: `debian` is `docker.io/library/debian:latest`."""
    first, slash, _ = image.partition("/")
    if not slash:
        image = f"docker.io/library/{image}"
    elif not re.search(r"[.:]|^localhost$", first):
        image = f"docker.io/{image}"
    elif first == "docker.io" and image.count("/") == 1:
        return full_name(image.removeprefix("docker.io/"))
    return image if re.search(r"[:@][^/]*$", image) else f"{image}:latest"


def images_in(text: str) -> list[str]:
    return list(dict.fromkeys(image for image, _ in _references(text)))


def with_images(text: str, replacements: Mapping[str, str]) -> str:
    for image, (start, end) in reversed(list(_references(text))):
        if image in replacements:
            text = text[:start] + replacements[image] + text[end:]
    return text


def _references(text: str) -> Iterator[tuple[str, tuple[int, int]]]:
    """Yields each image that is not one of the file's own stages, and where it is named."""
    stages, arguments = {"scratch"}, dict[str, str]()
    for word, start, end in _instructions(text):
        if word == "ARG":
            arguments = dict(_ARGUMENT.findall(text, start, end)) | arguments
        pattern = {"FROM": _FROM, "COPY": _COPY_FROM}.get(word)
        if pattern and (found := pattern.match(text, start, end)):
            image = _VARIABLE.sub(lambda v: arguments.get(v[1] or v[2]) or v[3] or "", found[1])  # noqa: B023
            if image and image.lower() not in stages and not image.isdigit():
                yield image, found.span(1)
            if word == "FROM" and found[2]:
                stages.add(found[2].lower())


def _instructions(text: str) -> Iterator[tuple[str, int, int]]:
    """Skips here-documents, whose lines may look like instructions."""
    position = 0
    while found := _INSTRUCTION.search(text, position):
        yield found[1].upper(), *found.span(2)
        position = found.end()
        for _, word in _HERE_DOCUMENT.findall(found[2]):
            if last := re.compile(rf"^\t*{word}\r?$", re.M).search(text, position):
                position = last.end()
