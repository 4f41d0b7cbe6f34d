"""The same as `t5spec eval`."""

import sys

from t5spec.cli import main

if __name__ == "__main__":
    sys.exit(main(["eval", *sys.argv[1:]]))
