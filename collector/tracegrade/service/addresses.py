"""Where the service listens."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Role = Literal["all", "receive", "evaluate"]


@dataclass(frozen=True)
class Addresses:
    """The host and ports of a service. A port of 0 asks for any free one."""

    host: str = "127.0.0.1"
    grpc_port: int = 4317
    http_port: int = 4318
    web_port: int = 9464
    tls: bool = False
    send_token_needed: bool = False

    def authority(self, port: int) -> str:
        return f"[{self.host}]:{port}" if ":" in self.host else f"{self.host}:{port}"

    def url(self, port: int) -> str:
        """An address that a client on this machine can use."""
        authority = f"127.0.0.1:{port}" if self.host in ("0.0.0.0", "::") else self.authority(port)
        return f"{'https' if self.tls else 'http'}://{authority}"

    def agent_environment(self) -> str:
        """The shell lines that make an agent send its traces here, with their content."""
        token = 'export OTEL_EXPORTER_OTLP_HEADERS="authorization=Bearer%20$TRACEGRADE_SEND_TOKEN"\n'
        return (
            "export OTEL_SERVICE_NAME=my-agent\n"
            "export OTEL_RESOURCE_ATTRIBUTES=service.version=1.0.0\n"
            f"export OTEL_EXPORTER_OTLP_ENDPOINT={self.url(self.http_port)}\n"
            "export OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf\n"
            f"{token if self.send_token_needed else ''}"
            "export OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental\n"
            "export OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY"
        )
