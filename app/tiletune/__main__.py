"""`python -m tiletune`."""

import sys

from tiletune.cli import main

if __name__ == "__main__":
    sys.exit(main())
