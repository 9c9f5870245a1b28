"""The one way from a photo to a network's input."""

from dataclasses import dataclass

import cv2
import numpy as np

from .errors import UserError

PAD_COLOUR = 114
SIZE_MULTIPLE = 32
MIN_IMG_SIZE, MAX_IMG_SIZE, MAX_PADDING = 64, 4096, 128


def rounded_size(size: float) -> int:
    """The nearest size that a network accepts."""
    return max(MIN_IMG_SIZE, round(size / SIZE_MULTIPLE) * SIZE_MULTIPLE)


def check_img_size(size: int) -> None:
    if type(size) is not int or not MIN_IMG_SIZE <= size <= MAX_IMG_SIZE:
        raise UserError(f'img_size is {size!r}; it must be a whole number from {MIN_IMG_SIZE} to {MAX_IMG_SIZE}')
    if size % SIZE_MULTIPLE:
        raise UserError(f'img_size is {size}; use a multiple of {SIZE_MULTIPLE}, such as {rounded_size(size)}')


@dataclass(frozen=True)
class Letterbox:
    """A photo's long side scaled to ``img_size``, centred on the smallest rectangle that the network accepts.

    ``padding`` is the least padding on each side, and ``square`` is for a network that takes only one shape.
    """

    width: int
    height: int
    img_size: int
    padding: int = 0
    square: bool = False

    @property
    def scale(self) -> float:
        return self.img_size / max(self.width, self.height)

    @property
    def scaled_size(self) -> tuple[int, int]:
        return max(1, round(self.width * self.scale)), max(1, round(self.height * self.scale))

    @property
    def input_size(self) -> tuple[int, int]:
        width, height = (
            side + 2 * self.padding for side in ((self.img_size,) * 2 if self.square else self.scaled_size)
        )
        return width + -width % SIZE_MULTIPLE, height + -height % SIZE_MULTIPLE

    @property
    def offset(self) -> tuple[int, int]:
        (width, height), (input_width, input_height) = self.scaled_size, self.input_size
        return (input_width - width) // 2, (input_height - height) // 2

    def resize(self, pixels: np.ndarray) -> np.ndarray:
        """Scale the photo, which may have been decoded at a reduced size."""
        width, height = self.scaled_size
        while pixels.shape[1] >= 2 * width and pixels.shape[0] >= 2 * height:  # bilinear alone would alias thin stems
            pixels = cv2.resize(pixels, (pixels.shape[1] // 2, pixels.shape[0] // 2), interpolation=cv2.INTER_LINEAR)
        return pixels if pixels.shape[:2] == (height, width) else cv2.resize(pixels, (width, height))

    def apply(self, pixels: np.ndarray) -> np.ndarray:
        (width, height), (input_width, input_height), (left, top) = self.scaled_size, self.input_size, self.offset
        padding = top, input_height - height - top, left, input_width - width - left
        return cv2.copyMakeBorder(self.resize(pixels), *padding, cv2.BORDER_CONSTANT, value=(PAD_COLOUR,) * 3)

    def to_photo(self, boxes: np.ndarray) -> np.ndarray:
        """(N, 5) boxes on the input as boxes on the photo."""
        result = boxes.astype(float)
        result[:, :2] = (result[:, :2] - self.offset) * np.divide((self.width, self.height), self.scaled_size)
        result[:, 2:4] /= self.scale
        return result
