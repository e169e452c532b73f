"""`sparsr info`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sparsr._core.errors import SparsrError
from sparsr.cli import arguments
from sparsr.cli.terminal import say, say_table
from sparsr.methods import METHOD_NAMES, find_method
from sparsr.report.wording import Facts, by, size

if TYPE_CHECKING:
    from sparsr.image import Image
    from sparsr.model import Model


def info(
    subject: Annotated[
        str,
        typer.Argument(
            metavar="WHAT",
            help="An image, a DICOM folder, a model file, a method, or a bundled model's name.",
        ),
    ],
    series: arguments.Series = None,
    atoms: Annotated[
        Path | None, typer.Option(metavar="PICTURE", help="Draw a model's learned atoms.")
    ] = None,
    overwrite: arguments.Overwrite = False,
) -> None:
    """Describe an image, a DICOM folder, a model or a method."""
    from sparsr import io
    from sparsr.model import Model

    path = Path(subject)
    bundled = {} if path.exists() else _bundled_models()
    if subject in bundled or path.suffix.lower() == ".npz":
        model = Model.load(bundled.get(subject, path))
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
    elif path.is_dir() and series is None:
        _say_series(path)
    else:
        facts = _image_facts(io.inspect(path, series=series))
        say(path)
        say_table(facts, indent=2)


def model_facts(model: "Model") -> Facts:
    parameters = ", ".join(f"{name}={value}" for name, value in model.parameters.items())
    return [
        ("Method", model.method),
        ("Factors", by(model.factors)),
        ("Blur", model.blur),
        ("Noise", f"{model.noise:.3g} of white"),
        ("Parameters", parameters or "none"),
        ("Size", size(sum(array.nbytes for array in model.arrays.values()))),
    ]


def _image_facts(image: "Image") -> Facts:
    facts = [
        ("Format", f"{image.metadata['source'].format} ({image.kind})"),
        ("Shape", f"{by(image.shape)} ({image.axes})"),
        ("Read as", f"{image.dtype.name} {image.colour or ''}"),
    ]
    if image.unit:
        facts.append(("Spacing", f"{by(image.spacing)} {image.unit}"))
    if image.thickness:
        facts.append(("Thickness", f"{image.thickness:.3g} {image.unit}"))
    if image.kind == "scan":
        from nibabel.orientations import aff2axcodes

        facts.append(("Orientation", "".join(filter(None, aff2axcodes(image.affine)))))
    return facts + [("Note", note) for note in image.notes]


def _say_series(root: Path) -> None:
    """A row for each DICOM series in a tree, with the folder and key that choose it."""
    from sparsr import io

    rows = [("Folder", "Series", "Shape", "Spacing (mm)", "Thickness", "Plane", "Description")]
    for folder in (root, *sorted(root.rglob("*/"))):
        for found in io.list_series(folder):
            thickness = f"{found.thickness:.3g}" if found.thickness else ""
            geometry = by(found.shape), by(found.spacing), thickness, found.plane
            problem = f" (unreadable: {found.problem})" if found.problem else ""
            words = f"{found.modality} {found.description}{problem}"
            rows.append((str(folder), found.key, *geometry, words))
    if len(rows) == 1:
        raise SparsrError(f"{root}: no DICOM series; `sparsr upscale --dry-run` lists other images")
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


def _bundled_models(*methods: str) -> dict[str, Path]:
    from sparsr.api.catalogue import FAMILIES, members

    return {
        member.name: member.path
        for family in FAMILIES
        for method in methods or METHOD_NAMES
        for member in members(family, method)
    }


def _draw(model: "Model", path: Path, overwrite: bool) -> None:
    from sparsr import io
    from sparsr.evaluation.atoms import draw_atoms
    from sparsr.image import Image

    io.save(Image(draw_atoms(model), "YX"), path, overwrite=overwrite)
    say(f"Atoms: {path}")
