"""One image file: decoded, turned upright, and stored no larger than any extractor needs."""

import hashlib
import io
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageChops, ImageOps
from pillow_heif import register_heif_opener

from core.data.limits import MAX_IMAGE_PIXELS

register_heif_opener()

SUFFIXES = tuple(".jpg .jpeg .jpe .jfif .png .gif .bmp .tif .tiff .webp .avif .heic .heif .hif .ppm .pgm .pbm".split())  # noqa: SIM905
SMALL_SIDE = 64
"""Images up to this size are stored without loss."""

# Pillow knows many more, some of which start other programs.
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "TIFF", "WEBP", "AVIF", "HEIF", "PPM")
_SIDE = 224
_QUALITY = 92


class Unreadable(Exception):
    """The message completes "Skipped as..."."""


@dataclass(frozen=True)
class Picture:
    file: bytes
    """JPEG or PNG, in mode L or RGB."""
    size: tuple[int, int]
    grey: bool
    fingerprint: bytes


def read_picture(data: bytes) -> Picture:
    too_large = Unreadable(f"larger than the limit of {MAX_IMAGE_PIXELS:,} pixels")
    try:
        image: Image.Image = Image.open(io.BytesIO(data), formats=_FORMATS)
        area = image.width * image.height
        if area > MAX_IMAGE_PIXELS:
            raise too_large
        # A JPEG decodes several times faster at a half, a quarter or an eighth of its size.
        image.draft(None, (_SIDE, _SIDE))
        ImageOps.exif_transpose(image, in_place=True)
        image = _plain(image)
    except Unreadable:
        raise
    except Image.DecompressionBombError as error:
        raise too_large from error
    except Exception as error:  # Pillow's decoders raise nearly every built-in error for damaged bytes.
        raise Unreadable("damaged, or not images") from error
    if image.mode == "RGB" and _is_grey(image):
        image = image.getchannel(0)
    mark = hashlib.sha256(repr((area, *image.size)).encode() + image.tobytes()).digest()
    image = _shrunk(image)
    file = io.BytesIO()
    if max(image.size) <= SMALL_SIDE:
        image.save(file, "PNG", compress_level=1, icc_profile=None, transparency=None)
    else:
        image.save(file, "JPEG", quality=_QUALITY, comment=b"")
    return Picture(file.getvalue(), image.size, image.mode == "L", mark)


def _plain(image: Image.Image) -> Image.Image:
    """In mode L or RGB, with white behind whatever is transparent."""
    if image.mode.startswith(("I", "F")):
        return _eight_bit(image)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode in ("L", "RGB") else image.convert("RGB")


def _eight_bit(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips at 255. Cameras often fill only 12 of 16 bits, which would look black."""
    values = np.nan_to_num(np.asarray(image, np.float32))
    top = next((top for top in (1, 255, 4095) if values.max() <= top), 65535)
    return Image.fromarray((values.clip(0, top) * (255 / top)).round().astype(np.uint8))


def _shrunk(image: Image.Image) -> Image.Image:
    """The shorter side comes down to what an extractor takes; a panorama is squeezed as well."""
    scale = min(1, _SIDE / min(image.size))
    width, height = (min(round(side * scale), 4 * _SIDE) for side in image.size)
    return image.resize((width, height), Image.Resampling.BICUBIC, reducing_gap=3)


def _is_grey(image: Image.Image) -> bool:
    red, green, blue = image.split()
    return not any(ImageChops.difference(red, other).getbbox() for other in (green, blue))
