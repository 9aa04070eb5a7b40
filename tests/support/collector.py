"""Receives OTLP over HTTP and gRPC, and decodes it with OpenTelemetry's own types."""

import contextlib
import http.server
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as otlp
from opentelemetry.proto.collector.trace.v1.trace_service_pb2_grpc import (
    add_TraceServiceServicer_to_server,
)
from opentelemetry.proto.trace.v1.trace_pb2 import Status


def _values(pairs):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in pairs}


class Span:
    def __init__(self, span, resource):
        self.name, self.id, self.trace = span.name, span.span_id.hex(), span.trace_id.hex()
        self.parent, self.links = span.parent_span_id.hex(), [x.span_id.hex() for x in span.links]
        self.attributes, self.resource = _values(span.attributes), _values(resource.attributes)
        self.error = span.status.message if span.status.code == Status.STATUS_CODE_ERROR else None
        self.service = self.resource["service.name"]

    def __repr__(self):
        return f"{self.name} {self.attributes}"


class Collector:
    def __init__(self):
        self.spans, self.headers, self.received = [], [], b""
        self.endpoints = {}  # by protocol
        self.answers = threading.Event()  # a test clears it to make every request hang
        self.answers.set()

    def variables(self, protocol="http/protobuf"):
        return {
            "OTEL_EXPORTER_OTLP_ENDPOINT": self.endpoints[protocol],
            "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
        }

    def named(self, name):
        return [span for span in self.spans if span.name == name]

    def paths(self, root):
        """The names on the way from `root` to each span at or below it, with that span."""
        yield root.name, root
        for child in self.spans:
            if (child.trace, child.parent) == (root.trace, root.id):
                for path, span in self.paths(child):
                    yield f"{root.name} > {path}", span

    def Export(self, request, context):
        return self.take(request, context.invocation_metadata())

    def take(self, request, headers):
        self.headers.append({name.lower(): value for name, value in headers})
        self.answers.wait()
        self.received += request.SerializeToString()
        for part in request.resource_spans:
            self.spans += [Span(s, part.resource) for each in part.scope_spans for s in each.spans]
        return otlp.ExportTraceServiceResponse()


@contextlib.contextmanager
def collecting():
    collector = Collector()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if self.path == "/v1/traces":
                collector.take(
                    otlp.ExportTraceServiceRequest.FromString(body), self.headers.items()
                )
            with contextlib.suppress(OSError):
                self.send_response(200 if self.path == "/v1/traces" else 404)
                self.end_headers()

        def log_message(self, *_):
            pass

    over_grpc = grpc.server(ThreadPoolExecutor(4))
    add_TraceServiceServicer_to_server(collector, over_grpc)
    collector.endpoints["grpc"] = f"http://127.0.0.1:{over_grpc.add_insecure_port('127.0.0.1:0')}"
    over_grpc.start()
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as over_http:
        collector.endpoints["http/protobuf"] = f"http://127.0.0.1:{over_http.server_port}"
        threading.Thread(target=over_http.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield collector
        finally:
            collector.answers.set()
            over_http.shutdown()
            over_grpc.stop(None).wait()
