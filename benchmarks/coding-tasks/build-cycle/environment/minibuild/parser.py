from .errors import BuildError


def parse(text):
    """Maps each target to its dependencies. Several lines for one target add up."""
    graph = {}
    for number, line in enumerate(text.splitlines(), 1):
        target, colon, dependencies = line.partition("#")[0].partition(":")
        if colon:
            graph.setdefault(target.strip(), []).extend(dependencies.split())
        elif target.strip():
            raise BuildError(f"line {number}: expected a colon")
    return graph
