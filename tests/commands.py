"""Running the command in this process, and small inputs for it."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass

import nibabel
import numpy as np
import PIL.Image
from scipy.ndimage import gaussian_filter

from sparsr.cli import main

QUICK = ("--method", "bicubic", "--threads", "1")


@dataclass
class Run:
    status: int
    out: str
    errors: list

    @property
    def results(self):
        return json.loads(self.out)["results"]

    @property
    def statuses(self):
        return [result["status"] for result in self.results]

    def refuses(self, words):
        """Whether the run ended with one line of error, which holds the words."""
        return self.status != 0 and len(self.errors) == 1 and words in self.errors[0]


def sparsr(*arguments):
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        status = main([str(argument) for argument in arguments])
    errors = [line for line in err.getvalue().splitlines() if not line.startswith("Compiling")]
    return Run(status, out.getvalue(), errors)


def upscale(*arguments):
    return sparsr("upscale", *QUICK, *arguments)


def texture(shape, seed=0):
    values = gaussian_filter(np.random.default_rng(seed).standard_normal(shape), 1.5)
    return (255 * (values - values.min()) / np.ptp(values)).astype(np.float32)


def write_picture(path, seed=0, shape=(12, 16)):
    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.fromarray(texture(shape, seed).astype(np.uint8)).save(path)
    return path


def write_scan(path, seed=0):
    """12 x 14 x 6 voxels of 1 x 1 x 3 mm."""
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(texture((12, 14, 6), seed), np.diag([1, 1, 3, 1])), path)
    return path


def contents(folder):
    """Everything under a folder, hidden or not: bytes for a file, None for a folder."""
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() if path.is_file() else None
        for path in folder.rglob("*")
    }


def visible(folder):
    names = [name for name, data in contents(folder).items() if data is not None]
    return sorted(name for name in names if "/." not in f"/{name}")
