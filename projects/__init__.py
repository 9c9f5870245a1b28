"""What each paper adds to YOLO11. The library reaches these blocks through the registry alone."""

from . import mpd, pgi_yolo

__all__ = ['mpd', 'pgi_yolo']
