"""The same as `t5spec convert`."""

import sys

from t5spec.cli import main

if __name__ == "__main__":
    sys.exit(main(["convert", *sys.argv[1:]]))
