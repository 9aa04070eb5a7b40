DEFAULTS = {
    "allowed_origins": ["http://localhost"],
    "banner": "Welcome",
    "database": {"host": "localhost", "port": 5432, "pool": {"size": 5, "recycle": True}},
}
