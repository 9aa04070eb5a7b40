import json

PREFIX = "APP_"


def as_layer(environ):
    """Turns APP_DATABASE__PORT=6543 into {"database": {"port": 6543}}."""
    layer = {}
    for name, text in environ.items():
        if name.startswith(PREFIX) and text:
            *sections, key = name[len(PREFIX) :].lower().split("__")
            target = layer
            for section in sections:
                target = target.setdefault(section, {})
            target[key] = _parse(text)
    return layer


def _parse(text):
    try:
        return json.loads(text)
    except ValueError:
        return text
