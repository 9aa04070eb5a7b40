def merge(base, layer):
    """Lays `layer` over `base`, and returns `base`."""
    for key, value in layer.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            merge(base[key], value)
        elif value:
            base[key] = value
    return base
