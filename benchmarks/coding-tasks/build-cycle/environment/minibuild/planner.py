from .errors import CycleError, UnknownTargetError


def plan(graph, targets):
    """Returns the targets to build, each after its dependencies."""
    order, seen = [], set()

    def visit(target, path):
        if target not in graph:
            raise UnknownTargetError(target)
        if target in seen:
            raise CycleError([*path, target])
        seen.add(target)
        for dependency in graph[target]:
            visit(dependency, [*path, target])
        order.append(target)

    for target in targets:
        visit(target, [])
    return order
