"""Where the service listens."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Addresses:
    """A port of 0 asks for any free one."""

    host: str = "127.0.0.1"
    grpc_port: int = 4317
    http_port: int = 4318
    web_port: int = 9464

    def authority(self, port: int) -> str:
        return f"[{self.host}]:{port}" if ":" in self.host else f"{self.host}:{port}"

    def url(self, port: int) -> str:
        """An address that a client on this machine can use."""
        return f"http://127.0.0.1:{port}" if self.host in ("0.0.0.0", "::") else f"http://{self.authority(port)}"
