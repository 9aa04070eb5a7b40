"""An app's own copy of the shop: the suite's tools, over a database for each session."""

import importlib.util
import inspect
import json
import os
import socket
from pathlib import Path

DESK = Path(__file__).resolve().parents[3] / "benchmarks/support-desk"
POLICY = (DESK / "policy.md").read_text()
MODEL = "gpt-5.4-mini"
_databases = {}


def load(path):
    spec = importlib.util.spec_from_file_location(f"desk_{path.stem}", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


_tools = load(DESK / "tools.py")


def call(session, name, **arguments):
    assert session, "the app was given no session"
    if session not in _databases:
        _databases[session] = json.loads(os.environ["SHOP_ORDERS"])
    try:
        return json.dumps(getattr(_tools, name)(_databases[session], **arguments))
    except ValueError as error:
        return json.dumps({"error": str(error)})


def tools(context_type, session_of, context_name="context"):
    """Returns the tools as functions that take a framework's context first."""

    def wrapped(name):
        tool = getattr(_tools, name)

        def function(*context, **arguments):
            given = context[0] if context else arguments.pop(context_name)
            named = dict(zip(parameters[1:], context[1:], strict=False))
            return call(session_of(given), name, **named, **arguments)

        signature = inspect.signature(tool)
        state, *rest = signature.parameters.values()
        first = state.replace(name=context_name, annotation=context_type)
        function.__signature__ = signature.replace(parameters=[first, *rest], return_annotation=str)
        function.__annotations__ = {each.name: each.annotation for each in (first, *rest)}
        function.__name__, function.__doc__ = name, tool.__doc__
        parameters = list(function.__signature__.parameters)
        return function

    public = [name for name, value in vars(_tools).items() if inspect.isfunction(value)]
    return [wrapped(name) for name in public if not name.startswith("_")]


def serve(make_app):
    """Prints the port, on which connections are accepted from then on."""
    import uvicorn

    listener = socket.create_server(("127.0.0.1", 0))
    app = make_app(port := listener.getsockname()[1])
    print(port, flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
