"""The preflight, which checks that a model can be the tester."""

import functools

from proctor.models import preflight
from proctor.models.providers import Providers
from proctor.tester.model.tools import definitions
from proctor.v1.preflight_pb2 import CheckModelRequest, ModelCheck


async def check_tester_model(request: CheckModelRequest, providers: Providers) -> ModelCheck:
    """Sends the real tool definitions, since a server may reject part of their schemas."""
    probe = functools.partial(preflight.probe_tools_and_vision, definitions("finish"), "finish")
    return await preflight.check_model(request, providers, probe)
