import os

from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Nothing that a test starts may reach beyond loopback.
for name in [name for name in os.environ if name.startswith(("OTEL_", "TRACEGRADE_")) and "TEST" not in name]:
    del os.environ[name]
os.environ.update(NO_PROXY="127.0.0.1,localhost", no_proxy="127.0.0.1,localhost", DO_NOT_TRACK="1")
