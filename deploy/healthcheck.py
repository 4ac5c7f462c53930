"""The image's health check: exits 0 if the service in this container is ready."""

import http.client
import os
import ssl
import sys

port = int(os.environ.get("TRACEGRADE_WEB_PORT") or 9464)
if os.environ.get("TRACEGRADE_TLS_CERT"):
    # The certificate names the service, not loopback, and nothing secret is sent.
    context = ssl.create_default_context()
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    connection = http.client.HTTPSConnection("127.0.0.1", port, timeout=5, context=context)
else:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=5)
try:
    connection.request("GET", "/readyz")
    status = connection.getresponse().status
except (OSError, http.client.HTTPException) as error:
    sys.exit(f"port {port}: {error}")
if status != 200:
    sys.exit(f"/readyz answered {status}")
