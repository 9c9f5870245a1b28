"""Whether a video file is shorter than its container says. FFmpeg takes such an end for the real one."""

import struct
from collections.abc import Callable
from math import inf
from pathlib import Path
from typing import BinaryIO

UNKNOWN_RIFF_SIZE, LARGEST_OFFSET = 2**32 - 1, 2**40
MATROSKA_SEGMENT, MATROSKA_CLUSTER = bytes.fromhex('18538067'), bytes.fromhex('1f43b675')
ASF_FILE_PROPERTIES = bytes.fromhex('a1dcab8c47a9cf118ee400c00c205365')
TRANSPORT_PACKET_SIZES = (188, 192, 204)


def states_its_size(container: str) -> bool:
    """``container`` is FFmpeg's name for the format."""
    return container in SIZE_READERS


def is_cut_short(path: Path, container: str) -> bool:
    size = path.stat().st_size
    if container == 'mpegts':
        return all(size % packet for packet in TRANSPORT_PACKET_SIZES)
    with path.open('rb') as file:
        return states_its_size(container) and SIZE_READERS[container](file) > size


def _mp4_size(file: BinaryIO) -> int:
    """The end of the last box of pictures or their index. Cameras append data of their own after those."""
    position = end = 0
    while len(header := file.read(16)) == 16:
        length, kind, long_length = struct.unpack('>I4sQ', header)
        length = long_length if length == 1 else length
        if not 8 <= length < LARGEST_OFFSET:
            break
        position = file.seek(position + length)
        end = position if kind in (b'mdat', b'moov', b'moof') else end
    return end


def _avi_size(file: BinaryIO) -> int:
    """A long AVI is several RIFF chunks in a row."""
    end = 0
    while file.read(4) == b'RIFF' and (length := int.from_bytes(file.read(4), 'little')) != UNKNOWN_RIFF_SIZE:
        end = file.seek(end + 8 + length)
    return end


def _matroska_size(file: BinaryIO) -> float:
    """Walks the blocks too: a recorder may leave the whole size open, and FFmpeg skips a broken cluster unseen."""
    position, end = 0, inf
    while position < end and (header := file.read(12)):
        name_width = _number_width(header[0])
        if name_width > 4 or len(header) <= name_width or (width := _number_width(header[name_width])) > 8:
            return inf
        name, unknown = header[:name_width], 2 ** (7 * width) - 1
        length = int.from_bytes(header[name_width : name_width + width], 'big') & unknown
        position += name_width + width
        if name == MATROSKA_SEGMENT and length not in (0, unknown):
            end = position + length
        position += 0 if name in (MATROSKA_SEGMENT, MATROSKA_CLUSTER) else length
        file.seek(min(position, LARGEST_OFFSET))
    return position if end == inf else max(position, end)


def _number_width(first_byte: int) -> int:
    """In Matroska, a number's leading zeros count the bytes that follow its first."""
    return 9 - first_byte.bit_length()


def _asf_size(file: BinaryIO) -> int:
    properties = file.read(2**16).partition(ASF_FILE_PROPERTIES)[2]
    is_broadcast = int.from_bytes(properties[72:76], 'little') & 1
    return 0 if is_broadcast else int.from_bytes(properties[24:32], 'little')


SIZE_READERS: dict[str, Callable[[BinaryIO], float]] = {
    'mov,mp4,m4a,3gp,3g2,mj2': _mp4_size,
    'avi': _avi_size,
    'matroska,webm': _matroska_size,
    'asf': _asf_size,
}
