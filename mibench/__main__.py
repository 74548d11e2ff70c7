"""`python -m mibench`."""

import sys

from mibench.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
