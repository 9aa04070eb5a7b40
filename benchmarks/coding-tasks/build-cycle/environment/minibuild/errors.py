class BuildError(Exception):
    pass


class UnknownTargetError(BuildError):
    def __init__(self, target):
        super().__init__(f"unknown target: {target}")


class CycleError(BuildError):
    def __init__(self, targets):
        super().__init__("dependency cycle: " + " -> ".join(targets))
