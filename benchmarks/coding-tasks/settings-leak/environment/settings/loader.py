from .defaults import DEFAULTS
from .environment import as_layer
from .merge import merge


def load(*layers, environ=None):
    settings = dict(DEFAULTS)
    for layer in (*layers, as_layer(environ or {})):
        merge(settings, layer)
    return settings
