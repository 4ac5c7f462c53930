"""`python -m tracegrade`."""

from tracegrade.cli import main

if __name__ == "__main__":
    main()
