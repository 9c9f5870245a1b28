"""The same as ``maizedet test``."""

import sys

from maizedet.cli import main

if __name__ == '__main__':
    sys.exit(main(['test', *sys.argv[1:]]))
