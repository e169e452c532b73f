"""What operators' descriptions and files' names say, in the spellings that scanners and labs use.

Such text is only ever matched against these patterns. None of it goes into a result.
"""

import re

_PLANE = "(?:ax|sag|cor|tra|[23]d|[esv])?"  # Philips puts a letter before a weighting, as in sT1W


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{'|'.join(patterns)})(?![a-z])")


def _weighting(name: str, endings: str = "") -> str:
    return rf"{_PLANE}{name}(?!\d(?!d))(?:w|wi|fs|se|tse|fse|ax|sag|cor|tra{endings})?"


# The first that matches names the contrast, so the more particular come first.
MAPS = {
    "ADC": _any_of("d?adc", "apparent diffusion"),
    "FA": _any_of(r"fa(?! ?\d)", "fractional aniso[a-z]*"),
    "map": _any_of("(?:t[12]|r2|t2star)? ?map", "eadc", "r?cb[fv]", "mtt", "ttp", "tmax", "qsm"),
}
SEQUENCES = {
    "dwi": _any_of("dwi", "dti", "diff(?:usion)?", "tracew?", "resolve"),
    "angio": _any_of("tof(?:3d)?", "mr[av]", "angio[a-z]*"),
    "swi": _any_of("swip?", "swan"),
}
WEIGHTINGS = {
    "STIR": _any_of("stir"),
    "T1w": _any_of(_weighting("t1", "|c|ce|gd|n|post|pre|flair"), "mp ?2?rage", "bravo", "f?spgr"),
    "FLAIR": _any_of("(?:t2)?flair", "t2f", "dark ?fluid", "da fl"),
    "T2starw": _any_of(r"t2 ?(?:\*|star)w?", "hemo", "medic", "merge"),
    "PDw": _any_of(_weighting("pd")),
    "T2w": _any_of(_weighting("t2"), "haste", "ssfse", "ciss", "fiesta"),
}
DIXON = {
    "water": _any_of("water", "(?<=dixon )w", "w$"),
    "inphase": _any_of("in ?phase", "ip", "in$"),
    "opposed": _any_of("(?:out|opp?)(?: of)? ?phase", "op$", "opp"),
    "fat": _any_of("fat(?! ?s[au])", "(?<=dixon )f", "f$"),
}
IS_DIXON = _any_of("m?dixon", "ideal", "flex")
FAT_SUPPRESSED = _any_of("(?:t[12]|pd)?w?s?fs", "fat ?s(?:at|up)[a-z]*", "spa?ir")
BEFORE_AGENT = _any_of(
    "(?:t1)?pre(?! ?op)(?:contrast|gad|gd)?",
    "nati[fv]e?",
    "plain",
    "(?:no|non|without|wo|w o|ohne|sans|sin) ?(?:contrast[eo]?|gado?|gd|km|ce|c|iv)",
)
AFTER_AGENT = _any_of(
    "(?:t1)?post(?! ?(?:op|fossa|rt|surg|treat))(?:contrast|gad|gd)?",
    r"\+ ?c",
    r"c ?\+",
    "t1w?(?:c|ce|gd)",
    "ce|gd|km|mdc|gad(?:o|olinium|ovist|avist)?|dotarem|contrast[eo]?",
)
LOCALISER = _any_of(
    "loc(?:ali[sz]er|ator)?",
    "(?:aa[a-z]*)?scout",
    "survey|smartbrain|topogram|scanogram|surview|calibration|asset cal|3 ?pl(?:ane)?",
)
SCREENSHOT = _any_of("screen ?(?:save|shot|capture)", "dose (?:report|info)", "col ?fa")
FIELD_MAP = _any_of("(?:field|b[01]|f) ?map(?:ping)?", "phasediff")
PROJECTION = _any_of("m(?:in)? ?ip", "projection image", "pjn", "vrt")
REFORMAT = _any_of(r"mpr(?= (?:ax|sag|cor|tra|thick|range))", "reformat(?:ted)?", "rfmt")


def plain(text: object) -> str:
    """The text as words in lower case.

    >>> plain("AxT2_FLAIR+C"), plain(["ORIGINAL", "M_SE"])
    ('ax t2 flair +c', 'original m se')
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?=\+)", " ", str(text or ""))
    return " ".join(re.findall(r"[^\W_]+\*?|\+[^\W_]*", spaced.lower()))


def first_match(patterns: dict[str, re.Pattern[str]], *texts: str) -> str | None:
    """The name of the first pattern that is found, in the first text that has any.

    >>> [first_match(WEIGHTINGS, plain(text)) for text in ("sT1W_3D", "Ax T2 FLAIR", "visit1")]
    ['T1w', 'FLAIR', None]
    """
    found = (name for text in texts for name, words in patterns.items() if words.search(text))
    return next(found, None)
