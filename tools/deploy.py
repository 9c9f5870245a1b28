"""The same as ``maizedet export``."""

import sys

from maizedet.cli import main

if __name__ == '__main__':
    sys.exit(main(['export', *sys.argv[1:]]))
