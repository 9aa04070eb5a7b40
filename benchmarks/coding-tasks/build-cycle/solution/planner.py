from .errors import CycleError, UnknownTargetError


def plan(graph, targets):
    """Returns the targets to build, each after its dependencies."""
    # Both dictionaries serve as ordered sets. A stack allows chains that recursion would not.
    done, path, stack = {}, {}, [iter(targets)]
    while stack:
        target = next(stack[-1], None)
        if target is None:
            stack.pop()
            if path:
                done[path.popitem()[0]] = None
        elif target in path:
            names = list(path)
            raise CycleError([*names[names.index(target) :], target])
        elif target not in graph:
            raise UnknownTargetError(target)
        elif target not in done:
            path[target] = None
            stack.append(iter(graph[target]))
    return list(done)
