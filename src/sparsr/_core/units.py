"""Units of length, and how people and programs spell them."""

MILLIMETRES = {
    **{"km": 1e6, "hm": 1e5, "dam": 1e4, "m": 1e3, "dm": 100.0, "cm": 10.0, "mm": 1.0},
    **{"µm": 1e-3, "nm": 1e-6, "Å": 1e-7, "pm": 1e-9, "fm": 1e-12},
    **{"yd": 914.4, "ft": 304.8, "inch": 25.4, "thou": 0.0254},
}
_UNIT_SPELLINGS = {
    **dict.fromkeys(
        ("micron", "micrometer", "micrometre", "um", "\N{GREEK SMALL LETTER MU}m"), "µm"
    ),
    **dict.fromkeys(("angstrom", "ångström", "å"), "Å"),
    **dict.fromkeys(("in", "inche"), "inch"),  # "inches" has lost its s by now
    **{
        prefix + metre: f"{prefix[:1]}m"
        for prefix in ("", "centi", "milli", "nano")
        for metre in ("meter", "metre")
    },
}


def unit_named(text: str) -> str:
    """Return the symbol in `MILLIMETRES` for a unit's name, or the name if it is none of them.

    >>> unit_named("Microns"), unit_named("millimetre"), unit_named("parsec")
    ('µm', 'mm', 'parsec')
    """
    return _UNIT_SPELLINGS.get(text.lower().removesuffix("s"), text)
