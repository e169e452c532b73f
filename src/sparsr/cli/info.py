"""`sparsr info`."""

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
lazy from nibabel.orientations import aff2axcodes

from sparsr._core.errors import SparsrError
from sparsr.cli import arguments
from sparsr.cli.terminal import say, say_table
from sparsr.methods import METHOD_NAMES, find_method
from sparsr.report.wording import Facts, by, size
lazy from sparsr import io
lazy from sparsr.batch import find_sources
lazy from sparsr.evaluation.atoms import draw_atoms
lazy from sparsr.image import Image
lazy from sparsr.io import Series
lazy from sparsr.io.archives import is_archive
lazy from sparsr.io.dicom import is_index
lazy from sparsr.model import Model
lazy from sparsr.models.registry import FAMILIES, Member, members


def info(
    subject: Annotated[
        str,
        typer.Argument(
            metavar="WHAT",
            help="An image, a DICOM folder or archive, a model's file or name, or a method.",
        ),
    ],
    series: arguments.Series = None,
    atoms: Annotated[
        Path | None, typer.Option(metavar="PICTURE", help="Draw a model's learned atoms.")
    ] = None,
    overwrite: arguments.Overwrite = False,
) -> None:
    """Describe an image, a DICOM folder, a model or a method."""
    path = Path(subject)
    bundled = {} if path.exists() else _bundled_models()
    if subject in bundled or path.suffix.lower() == ".npz":
        model = bundled[subject].load() if subject in bundled else Model.load(path)
        say(subject)
        say_table(model_facts(model), indent=2)
        if atoms:
            _draw(model, atoms, overwrite)
    elif atoms:
        raise SparsrError(f"{subject}: --atoms draws a model, and this is none")
    elif subject in METHOD_NAMES and not path.exists():
        _say_method(subject)
    elif family := [name for name in bundled if name.startswith(f"{subject}/")]:
        say_table([name] for name in family)
    elif series is None and (listed := _list_series(path)):
        _say_series(listed)
    else:
        facts = _image_facts(io.inspect(path, series=series))
        say(path)
        say_table(facts, indent=2)


def model_facts(model: Model) -> Facts:
    parameters = ", ".join(f"{name}={value}" for name, value in model.parameters.items())
    return [
        ("Method", model.method),
        ("Factors", by(model.factors)),
        ("Blur", model.blur),
        ("Noise", f"{model.noise:.3g} of the data range"),
        ("Parameters", parameters or "none"),
        ("Size", size(sum(array.nbytes for array in model.arrays.values()))),
    ]


def orientation(scan: Image) -> str:
    """The side of the patient that each axis points to, as in `RAS`."""
    return "".join(filter(None, aff2axcodes(scan.affine)))


def _image_facts(image: Image) -> Facts:
    facts = [
        ("Format", f"{image.metadata['source'].format} ({image.kind})"),
        ("Shape", f"{by(image.shape)} ({image.axes})"),
        ("Read as", f"{image.dtype.name} {image.colour or ''}"),
    ]
    if image.unit:
        facts.append(("Spacing", f"{by(image.spacing)} {image.unit}"))
    if image.unstated_spacing:
        facts.append(("Unstated", f"the spacing along {', '.join(image.unstated_spacing)}"))
    if image.uneven_slices is not None:
        thicknesses = image.uneven_slices[:, 1]
        extent = f"{thicknesses.min():.3g} to {thicknesses.max():.3g} {image.unit or ''}"
        facts.append(("Slices", f"uneven, with the mean spacing shown; thickness {extent}"))
    elif image.thickness:
        facts.append(("Thickness", f"{image.thickness:.3g} {image.unit or ''}"))
    if step := image.metadata.get("time_step"):
        facts.append(("Time step", f"{step:.4g} s"))
    facts += _value_facts(image)
    if image.kind == "scan":
        facts.append(("Orientation", orientation(image)))
    return facts + [("Note", note) for note in image.notes]


def _value_facts(image: Image) -> Facts:
    facts = [] if image.meaning == "intensity" else [("Values", image.meaning)]
    if image.padding:
        facts.append(("Padding", " to ".join(f"{end:g}" for end in dict.fromkeys(image.padding))))
    if image.gradients is not None:
        b_values = sorted(set(image.gradients[:, 3].round().tolist()))
        facts.append(("b-values", ", ".join(f"{b_value:g}" for b_value in b_values)))
    return facts


def _list_series(path: Path) -> list[tuple[Path, Series]]:
    """Return the DICOM series at a path, each with the path that chooses it along with its key."""
    if not (path.is_dir() or is_index(path)):
        is_dicom = is_archive(path) or io.is_dicom(path)
        listed = io.list_series(path) if is_dicom else []
        return [(path, series) for series in listed] if listed[1:] or is_archive(path) else []
    sources = []
    with suppress(SparsrError):  # it holds no image of any kind
        sources = find_sources([path]).sources
    rows = [(one.path, one.series) for one in sources if isinstance(one.series, io.Series)]
    if not rows:
        raise SparsrError(f"{path}: no DICOM series; `sparsr upscale --dry-run` lists other images")
    return rows


def _say_series(listed: list[tuple[Path, Series]]) -> None:
    rows = [("Folder", "Series", "Shape", "Spacing (mm)", "Thickness", "Plane", "Description")]
    for path, series in listed:
        thickness = f"{series.thickness:.3g}" if series.thickness else ""
        geometry = by(series.shape), by(series.spacing), thickness, series.plane
        problem = [f"unreadable: {series.problem}"] if series.problem else []
        remarks = "; ".join(filter(None, [series.traits, *series.notes, *problem]))
        words = [series.modality, series.description, f"({remarks})" if remarks else ""]
        rows.append((str(path), series.key, *geometry, " ".join(filter(None, words))))
    say_table(rows)


def _say_method(name: str) -> None:
    method = find_method(name)
    say(f"{name}: {method.summary}")
    if defaults := asdict(method.parameters()):
        say("Parameters for --set, with their defaults:")
        say_table(defaults.items(), indent=2)
    if models := _bundled_models(name):
        say("Bundled models:")
        say_table(([model] for model in models), indent=2)


def _bundled_models(*methods: str) -> dict[str, Member]:
    return {
        member.name: member
        for family in FAMILIES
        for method in methods or METHOD_NAMES
        for member in members(family, method)
    }


def _draw(model: Model, path: Path, overwrite: bool) -> None:
    io.save(Image(draw_atoms(model), "YX"), path, overwrite=overwrite)
    say(f"Atoms: {path}")
