"""Reading from an HTTP address."""

from collections.abc import Iterator

from .errors import UserError
from .files import check_size
from .progress import progress_bar

CHUNK_BYTES, TIMEOUT_SECONDS = 2**18, 30


def is_address(place: str) -> bool:
    return place.startswith(('http://', 'https://'))


def chunks(address: str, limit: int) -> Iterator[bytes]:
    """The content, with a progress bar in kB. A reply that is cut short, or past ``limit`` bytes, is an error."""
    from http.client import HTTPException
    from urllib.request import urlopen  # loads the TLS library, which would slow every start

    try:
        with urlopen(address, timeout=TIMEOUT_SECONDS) as reply, progress_bar() as bar:
            size, received = reply.length, 0
            task = bar.add_task('downloading, kB', total=size and size // 1000)
            while chunk := reply.read(CHUNK_BYTES):
                received += len(chunk)
                check_size(address, max(received, size or 0), limit)
                bar.update(task, completed=received // 1000)
                yield chunk
    except (OSError, HTTPException, ValueError) as error:
        raise UserError(f'{address} could not be downloaded ({error})') from None
    if size and received < size:
        raise UserError(f'{address}: the download was cut short, at {received} of {size} bytes; try again')
