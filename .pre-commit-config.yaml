# The hooks use the project's own pinned tools, so they agree with CI.
repos:
  - repo: local
    hooks:
      - id: format
        name: make format
        entry: make format
        language: system
        files: \.(py|proto)$
        pass_filenames: false
      - id: lint
        name: make lint
        entry: make lint
        language: system
        files: \.(py|pyi|proto|toml)$
        pass_filenames: false
