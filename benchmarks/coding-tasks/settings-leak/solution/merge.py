import copy


def merge(base, layer):
    """Lays a copy of `layer` over `base`, and returns `base`."""
    for key, value in layer.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            merge(base[key], value)
        elif value is not None:
            base[key] = copy.deepcopy(value)
    return base
