"""Screenshots as one small animated GIF."""

import io

from PIL import Image

COLOURS = 127  # With one more for "as in the frame before", a pixel takes seven bits.


def gif_of(pngs: list[bytes], times_ms: list[int]) -> bytes:
    # One palette for all frames, so that nothing flickers and only what changes is stored.
    samples = [_opened(pngs[third * len(pngs) // 3]) for third in range(3)]
    pixels = b"".join(sample.tobytes() for sample in samples)
    strip = Image.frombytes("RGB", (len(pixels) // 3, 1), pixels)
    palette = strip.quantize(COLOURS, Image.Quantize.FASTOCTREE)
    frames = (_opened(png).quantize(palette=palette, dither=Image.Dither.NONE) for png in pngs)
    film = io.BytesIO()
    next(frames).save(
        film, "GIF", save_all=True, append_images=frames, duration=times_ms, loop=0, optimize=True
    )
    return film.getvalue()


def _opened(png: bytes) -> Image.Image:
    return Image.open(io.BytesIO(png)).convert("RGB")
