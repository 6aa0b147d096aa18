"""Exports one trace and one log line with the OpenTelemetry SDK, and prints the trace id.

The argument is `http` or `grpc`. Everything else comes from the standard OTEL_* variables.
"""

import importlib
import sys

from opentelemetry._logs import SeverityNumber
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import SpanKind, StatusCode


def main(protocol: str) -> None:
    exporters = f"opentelemetry.exporter.otlp.proto.{protocol}"
    span_exporter = importlib.import_module(f"{exporters}.trace_exporter")
    log_exporter = importlib.import_module(f"{exporters}._log_exporter")
    traces, logs = TracerProvider(), LoggerProvider()
    traces.add_span_processor(BatchSpanProcessor(span_exporter.OTLPSpanExporter()))
    logs.add_log_record_processor(
        BatchLogRecordProcessor(log_exporter.OTLPLogExporter())
    )

    tracer = traces.get_tracer("test")
    with tracer.start_as_current_span("POST /pay", kind=SpanKind.SERVER) as root:
        # More than one batch of 512.
        for number in range(600):
            tracer.start_span("step", attributes={"number": number}).end()
        logs.get_logger("test").emit(
            body="card declined", severity_number=SeverityNumber.ERROR
        )
        root.set_status(StatusCode.ERROR)
    traces.shutdown()
    logs.shutdown()
    print(f"{root.get_span_context().trace_id:032x}")


if __name__ == "__main__":
    main(sys.argv[1])
