"""Decibels over Lanczos with no options, by kind of picture: python -m benchmarks.kinds DIR."""

import io
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter
from scipy import ndimage

import sparsr

FACTORS = (1.5, 2, 3, 4)


def in_bytes(values):
    return Image.fromarray(np.clip(np.rint(values), 0, 255).astype(np.uint8))


def stored(picture, kind, cut=0):
    """Compressed at quality 75, on a grid that begins `cut` pixels outside the picture."""
    framed = np.pad(picture, ((cut, 0), (cut, 0), (0, 0)), "reflect")
    Image.fromarray(framed).save(file := io.BytesIO(), kind, quality=75)
    return Image.fromarray(np.asarray(Image.open(file))[cut:, cut:])


def kinds(scene, factor):
    size = (round(scene.width / factor), round(scene.height / factor))
    small = scene.resize(size, Image.BICUBIC)
    values, rng = np.asarray(small, float), np.random.default_rng(0)
    white = rng.normal(size=values.shape)
    grain = ndimage.gaussian_filter(white, (0.6, 0.6, 0))
    grain *= np.sqrt(0.5 + values / 255) / grain.std()
    points = scene.transform(size, Image.EXTENT, (0, 0, *scene.size), Image.BICUBIC)
    # Pillow's box takes whole pixels only, so at 1.5x it needs halves of them.
    doubled = scene.resize((2 * scene.width, 2 * scene.height), Image.NEAREST)
    grey = values.mean(axis=2, keepdims=True)
    return {
        "Shrunk bicubically": small,
        "Shrunk with a box": doubled.resize(size, Image.BOX),
        "Shrunk by Lanczos": scene.resize(size, Image.LANCZOS),
        "Point-sampled": points,
        "Sharpened": small.filter(ImageFilter.UnsharpMask(1, 80, 0)),
        "A soft lens": in_bytes(ndimage.gaussian_filter(values, (0.8, 0.8, 0))),
        "White noise": in_bytes(values + 6 * white),
        "A camera's grain": in_bytes(values + 7 * grain),
        "The same, in grey": in_bytes((grey + 7 * grain)[..., 0]),
        "JPEG, then cropped": stored(small, "JPEG", 5),
        "WebP": stored(small, "WEBP"),
        "Dithered to 32 colours": small.quantize(palette=small.quantize(32)).convert("RGB"),
    }


def gain(picture, scene, factor):
    is_grey = picture.mode == "L"
    truth = np.asarray(scene, float).mean(axis=2) if is_grey else np.asarray(scene, float)
    result = sparsr.upscale(np.asarray(picture), factor, channel_axis=None if is_grey else -1)
    lanczos = np.asarray(picture.resize(scene.size, Image.LANCZOS))
    ours, theirs = (np.mean((own - truth)[4:-4, 4:-4] ** 2) for own in (result, lanczos))
    return 10 * np.log10(theirs / ours)


def main(folder):
    gains = defaultdict(lambda: defaultdict(list))
    for path in sorted(folder.glob("*.png")):
        scene = Image.open(path).convert("RGB")
        scene = scene.crop((0, 0, scene.width // 12 * 12, scene.height // 12 * 12))
        for factor in FACTORS:
            for name, picture in kinds(scene, factor).items():
                gains[name][factor].append(gain(picture, scene, factor))
    print("| Input |", " | ".join(f"{factor}x" for factor in FACTORS), "| Worst picture |")
    for name, by_factor in gains.items():
        table = np.array(list(by_factor.values()))
        cells = (f"{own:+.1f}" for own in (*table.mean(axis=1), table.min()))
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
