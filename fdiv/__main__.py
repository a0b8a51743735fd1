"""`python -m fdiv` is the `fdiv` command."""

import sys

from fdiv.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
