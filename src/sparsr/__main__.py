"""`python -m sparsr`."""

import sys

from sparsr.cli import main

if __name__ == "__main__":
    sys.exit(main())
