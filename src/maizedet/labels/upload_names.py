"""The names that Label Studio gives to uploaded photos."""

import re
from urllib.parse import unquote

# An upload gets `237fd12f-`, and a copy in an export `9b1c07aa__`. A date such as `20240612-` is the user's own.
PREFIX = re.compile(r'^((?!(19|20)\d\d[01]\d[0-3]\d)[0-9a-f]{8}(-|__))+(?=.)')


def without_prefix(stem: str) -> str:
    return PREFIX.sub('', stem)


def as_uploaded(stem: str) -> str:
    """A name as the server stores it: spaces become underscores, and most punctuation goes."""
    return re.sub(r'[^-\w.]', '', unquote(stem).strip().replace(' ', '_'))


def path_in_address(address: str) -> str:
    """The file in an address like ``/data/local-files/?d=day%201/a.jpg``, which is never fetched. A path is kept."""
    if not re.match(r'/data/|\w{2,}://', address):
        return address
    path, _, query = address.partition('?')
    return unquote(query.removeprefix('d=') if query.startswith('d=') else path)
