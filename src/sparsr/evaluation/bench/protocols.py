"""The experiments that `sparsr bench` knows by name."""

from dataclasses import dataclass, replace

from sparsr._core.errors import SparsrError
from sparsr.evaluation.bench import cases, lesions, measures, real, stacks, tissues
from sparsr.evaluation.bench.conditions import Condition


@dataclass(frozen=True)
class Protocol:
    """An experiment.

    Attributes:
        name: What `--protocol` calls it.
        description: What it does, for the reader of its results.
        read: Takes the cases from a file.
        conditions: The degradations, each with a table of its own.
        measure: Scores a result.
        methods: The variants that it compares, unless the user names others.
        ablations: More of them, which mean something only if their models are trained.
        references: The rows that it always has. Gains are counted from the first.
        read_training: Takes the training images from a file, where that differs from `read`.
    """

    name: str
    description: str
    read: cases.Reader
    conditions: tuple[Condition, ...]
    measure: measures.Measure
    methods: tuple[str, ...]
    ablations: tuple[str, ...] = ()
    references: tuple[str, ...] = ("bicubic", "bicubic-step", "denoised-bicubic")
    read_training: cases.Reader | None = None

    @property
    def simulates(self) -> bool:
        """Whether it starts from sharp images, rather than from real slices."""
        return not isinstance(self.conditions[0], real.InPairs)

    def under(self, **changes: float | str | None) -> Protocol:
        """The protocol with some fields of every condition replaced. None changes nothing."""
        given: dict = {name: value for name, value in changes.items() if value is not None}
        if given and not self.simulates:
            raise SparsrError(
                f"the {self.name} protocol simulates nothing: it takes no {min(given)}"
            )
        conditions = dict.fromkeys(replace(each, **given) for each in self.conditions)
        return replace(self, conditions=tuple(conditions))


_LEARNED = ("scsr", "scdl", "zeyde", "srkf", "romp", "two-layer", "csr", "hcsr")
_NOISY_SLICES = (Condition(3, noise=0.01), Condition(3, noise=0.1))
_VOLUME_REFERENCES = ("b-spline", "bicubic-step", "denoised-bicubic")
_SLICES = Condition(4, "slice:1", stated=False)
_RICIAN_SLICES = replace(_SLICES, noise=0.02)
_PARTITIONS = replace(_SLICES, blur="band:1")
_STATED_GAUSSIAN = Condition(4, "fwhm:1")

_ALL = (
    Protocol(
        "general",
        "Pictures are shrunk in luma, and volumes along their last axis. Results are scored "
        "over the whole image.",
        cases.luma,
        (Condition(2),),
        measures.whole,
        ("cascade:quality=fast", "cascade"),
    ),
    Protocol(
        "hcsr",
        "Table I and Fig. 2 of the HCSR paper (Liu, Zhai, Zhao and Gao): the red channel, "
        "scored with its border. On its six images the paper has 27.68 dB for hcsr, 27.49 for csr, "
        "25.58 for scdl and 24.83 for scsr, which it calls CDL.",
        cases.red_channel,
        (Condition(3, "gaussian:1.5:6"),),
        measures.whole,
        (*_LEARNED, "hcsr:preset=paper", "cascade"),
        ablations=("hcsr:model=photo", "hcsr:coupling=0", "hcsr:preset=paper:coupling=0"),
        read_training=cases.picture,
    ),
    Protocol(
        "romp",
        "Table 1 and Fig. 2 of the ROMP paper (Sajjad, Mehmood and Baik): two slices in each "
        "plane of each volume, with the paper's noise of 0.01 read as a deviation and as a "
        "variance. The paper scores whole slices, and has romp 9.0 dB over bicubic.",
        cases.scored_slices,
        _NOISY_SLICES,
        measures.head_and_whole,
        ("adaptive", *_LEARNED, "cascade:model=brain"),
        ablations=(
            "romp:prune=true",
            "romp:coder=omp",
            "romp:coder=oomp",
            "romp:update=primitive-simco",
            "romp:update=ksvd",
            "romp:data_step=false",
        ),
        read_training=cases.training_slices,
    ),
    Protocol(
        "tumour",
        "Fig. 3 of the ROMP paper: tumours are segmented in restored slices, and in the "
        "originals. AUC is of score maps inside the head, and Dice of masks. The segmenters find "
        "the brain themselves.",
        cases.tumour_slice,
        _NOISY_SLICES,
        measures.tumour,
        ("original", "adaptive", *_LEARNED, "cascade:model=brain"),
        read_training=cases.training_slices,
    ),
    Protocol(
        "classic",
        "The convention of Set5 and Set14: studio-range luma, with a border as wide as the "
        "factor left out of the score.",
        cases.picture,
        (Condition(3),),
        measures.without_border,
        (*_LEARNED, "cascade:model=photo"),
    ),
    Protocol(
        "thick",
        "Volumes are given thick slices along their last axis, and scored inside the head. "
        "slice:1 is a 2-D sequence, slice:0.8 one with a gap, and band:1 a 3-D sequence. Input "
        "PSNR compares the result, thickened again, with its input.",
        cases.volume,
        (
            _SLICES,
            _RICIAN_SLICES,
            *(replace(_SLICES, scale=scale) for scale in (2, 3, 6)),
            Condition(5.5, "slice:0.8", stated=False),
            _PARTITIONS,
            _STATED_GAUSSIAN,
        ),
        measures.head_and_input,
        ("cascade",),
        references=_VOLUME_REFERENCES,
    ),
    Protocol(
        "lesions",
        "Bright and dark spheres, a fifth of the data range in contrast, are planted in volumes "
        "before their slices are thickened. For each diameter, the share of that contrast in the "
        "result; and the 99.9th percentile of the error in the rest of the head, as a share of "
        "the data range.",
        lesions.planted_volume,
        (_SLICES, _RICIAN_SLICES, _PARTITIONS, _STATED_GAUSSIAN),
        lesions.measure_lesions,
        ("cascade",),
        references=_VOLUME_REFERENCES,
        read_training=cases.volume,
    ),
    Protocol(
        "tissues",
        "T1 heads are given thick slices, and their brains split into fluid (CSF), grey matter "
        "(GM) and white matter (WM) by two thresholds fitted on the truth. These classes are "
        "model-labelled. For each, its Dice and the bias of its volume; and per litre of eroded "
        "white matter, the spots of 2.5 cubic mm or more that differ by 5% of the data range "
        "both from the truth and from their surroundings.",
        tissues.brain_volume,
        (_SLICES, _RICIAN_SLICES),
        tissues.measure_tissues,
        ("cascade",),
        references=_VOLUME_REFERENCES,
        read_training=cases.volume,
    ),
    Protocol(
        "real",
        "Real thick slices are averaged in pairs and restored with the defaults. The result is "
        "measured again with the real slices' profile, and scored against them in tissue. The "
        "rows without learning go straight to the real slices' positions.",
        real.real_scan,
        (real.InPairs(),),
        real.measure_slices,
        ("cascade",),
        references=("b-spline", "bicubic-step"),
    ),
    Protocol(
        "fusion",
        "Volumes are given thick slices in three planes, or two, and scored inside the head. "
        "b-spline and cascade see the first stack alone. mean-b-spline and tikhonov are told every "
        "pose, and tikhonov's weight on the gradient is the one that scores best, with that search "
        "in its time. fuse gets headers that are wrong by up to 3 degrees and 3 mm on each axis, "
        "and gains from 0.7 to 1.4.",
        cases.volume,
        tuple(stacks.InPlanes(4, "slice:1", 0.02, stated=False, planes=n) for n in (3, 2)),
        measures.in_head,
        ("cascade", "fuse"),
        references=("b-spline", "mean-b-spline", "tikhonov"),
    ),
)
PROTOCOLS = {protocol.name: protocol for protocol in _ALL}


def find_protocol(name: str) -> Protocol:
    if name not in PROTOCOLS:
        raise SparsrError(f"unknown protocol {name!r}; choose from {', '.join(PROTOCOLS)}")
    return PROTOCOLS[name]
