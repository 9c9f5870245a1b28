"""The same as ``maizedet train``."""

import sys

from maizedet.cli import main

if __name__ == '__main__':
    sys.exit(main(['train', *sys.argv[1:]]))
