"""Runs programs that use the real Google ADK."""

import os
import subprocess
import sys

# Importing ADK is slow, so one process imports it and forks for each run. The audit hook refuses, and so fails
# the run on, any look-up of or connection to an address other than loopback.
_LAUNCHER = """
import ast, importlib, os, runpy, sys

def keep_to_loopback(event, args):
    if event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.connect", "socket.sendto"):
        host = args[0] if "get" in event else args[1][0]
        if host != "127.0.0.1":
            print("reached for", host, file=sys.stderr, flush=True)
            os._exit(70)

sys.addaudithook(keep_to_loopback)
preload, module, arguments, runs = ast.literal_eval(sys.argv[1])
importlib.import_module(preload)

for settings in runs:
    if os.fork() == 0:
        os.environ.update(settings)
        sys.argv[1:] = arguments
        runpy.run_module(module, run_name="__main__")
        sys.exit()
    print("\\nexit code", os.waitstatus_to_exitcode(os.wait()[1]), end="\\0", flush=True)
"""


def run_with_adk(module, runs, *, cwd, arguments=(), preload="google.adk.runners"):
    """Run the module once with each dict of variables. Returns each run's exit code and output."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith(("OTEL_", "ADK_", "GOOGLE_", "BROKEN_")) and not name.upper().endswith("_PROXY")
    }
    plan = repr((preload, module, list(map(str, arguments)), runs))
    options = {"cwd": cwd, "env": inherited, "stderr": subprocess.STDOUT, "stdin": subprocess.DEVNULL, "timeout": 150}
    output = subprocess.check_output([sys.executable, "-c", _LAUNCHER, plan], text=True, **options)
    return [(int(each.rpartition(" ")[2]), each) for each in output.split("\0")[:-1]]
