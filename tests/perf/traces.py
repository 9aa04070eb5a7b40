"""What traces cost, and whether a fast run loses spans."""

import os
from unittest import mock

from tests.perf.measuring import run
from tests.support.collector import collecting

_FEW, _MANY = 10, 3000


def rows(port):
    yield "Traces", "CPU per extra case", "CPU of 10 cases", "Trials received"
    for name in ("off", "all", "1%"):
        sampling = {"OTEL_TRACES_SAMPLER": "parentbased_traceidratio"}
        sampling["OTEL_TRACES_SAMPLER_ARG"] = "0.01" if name == "1%" else "1"
        with collecting() as collector:
            variables = {} if name == "off" else collector.variables() | sampling
            with mock.patch.dict(os.environ, variables):
                few = run("Proctor", _FEW, port)
                collector.spans.clear()
                many = run("Proctor", _MANY, port)
        yield (
            name,
            f"{(many.cpu_seconds - few.cpu_seconds) / (_MANY - _FEW) * 1000:.2f} ms",
            f"{few.cpu_seconds:.2f} s",
            f"{len(collector.named('trial')):,} of {_MANY:,}",
        )
