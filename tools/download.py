"""The same as ``maizedet zoo get``."""

import sys

from maizedet.cli import main

if __name__ == '__main__':
    sys.exit(main(['zoo', 'get', *sys.argv[1:]]))
