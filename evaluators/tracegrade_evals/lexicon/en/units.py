"""Units of measure by their symbols and English names, and the patterns that find them."""

import re

from tracegrade_evals.lexicon import word_set
from tracegrade_evals.lexicon.arithmetic import TIME_UNITS
from tracegrade_evals.lexicon.common.numbers import NUMERAL

# By dimension: the names of each unit, and its size in the dimension's base unit.
UNIT_SIZES: dict[str, dict[str, float]] = {
    "time": {
        "ns nanosecond": 1e-9,
        "µs μs microsecond": 1e-6,
        "ms msec milli millisecond": 1e-3,
        "s sec second": 1,
        "m min minute": 60,
        "h hr hour": 3600,
        "d day night": 86_400,
        "week": 604_800,
        **TIME_UNITS,
    },
    "months": {"month": 1, "yr year": 12},
    "length": {
        "mm millimeter millimetre": 1e-3,
        "cm centimeter centimetre": 0.01,
        "m meter metre": 1,
        "km kilometer kilometre": 1000,
        "inch inches": 0.0254,
        "ft foot feet": 0.3048,
        "yd yard": 0.9144,
        "mi mile": 1609.344,
    },
    "mass": {
        "mg milligram": 1e-3,
        "g gram": 1,
        "kg kilo kilogram": 1000,
        "tonne": 1e6,
        "oz ounce": 28.349523,
        "lb pound": 453.59237,
    },
    "area": {
        "sqft sqfeet ft²": 0.092903,
        "sqm sqmeter sqmetre m² m2": 1,
        "acre": 4046.856,
        "ha hectare": 1e4,
        "km² km2": 1e6,
    },
    "volume": {
        "ml milliliter millilitre": 1e-3,
        "tsp teaspoon": 0.004929,
        "tbsp tablespoon": 0.014787,
        "floz": 0.029574,
        "cup": 0.236588,
        "quart": 0.946353,
        "l liter litre": 1,
        "gal gallon": 3.785412,
    },
    "pressure": {"hpa mbar": 0.1, "kpa": 1, "psi": 6.894757, "inhg": 3.386389, "bar": 100},
    "food energy": {"kj": 1, "kcal calorie": 4.184},
    "speed": {"m/s mps ms": 1, "km/h kmh kph": 1 / 3.6, "mph": 0.44704, "kt knot": 0.514444},
    "power": {"w watt": 1, "kw": 1e3, "mw": 1e6, "gw": 1e9},
    "energy": {"wh": 1, "kwh": 1e3, "mwh": 1e6, "gwh": 1e9},
    "frequency": {"hz": 1, "khz": 1e3, "mhz": 1e6, "ghz": 1e9},
    "bit rate": {"bps": 1, "kbps": 1e3, "mbps": 1e6, "gbps": 1e9},
    # A kilobyte is 1000 bytes or 1024, but the same on both sides of a conversion.
    "decimal data": {"byte": 1, "kb kilobyte": 1e3, "mb megabyte": 1e6, "gb gigabyte": 1e9, "tb terabyte": 1e12},
    "binary data": {
        "byte": 1,
        "kb ki kib kilobyte": 2**10,
        "mb mi mib megabyte": 2**20,
        "gb gi gib gigabyte": 2**30,
        "tb ti tib terabyte": 2**40,
    },
}
# In a field's name these say which one, as `start_hour` does, and not how many.
CALENDAR_PARTS = word_set("second minute hour day night week month year")
_UNSPACED_UNIT = "|".join(name for names in TIME_UNITS for name in names.split() if name >= "\u3000")
_UNIT = (
    r"[ -]?(?:[°º] ?|degrees |US )?"
    rf"((?:(?:square|sq\.?|fl\.?) )?[A-Za-zµμíä\u0430-\u044f]{{1,12}}+(?:/[hs]\b|²|2\b)?|{_UNSPACED_UNIT})"
)
# A number with an optional minus, which is matched by a lookbehind for speed. The dash in "10-15" is no minus.
_SIGNED = r"[0-9](?:(?<=([-\u2212\u2013]).)(?<![\w°]..))?" + NUMERAL.removeprefix("[0-9]")
# A number and its unit, which may fill the next field. The groups are the number, its minus and the unit.
MEASURE = re.compile(rf"({_SIGNED})(?:(?:\nunits?\n)?{_UNIT})?")
# A field's numeric value. Searching for it is several times faster than trying each word as a field's name.
NUMERIC_FIELD_VALUE = re.compile(rf"[:=\n] ?\"?(-)?({NUMERAL})(?![-:\w]| [A-Za-z])")
# The name before that value.
FIELD_NAME = re.compile(r"(?<![A-Za-z_])([A-Za-z_]++)\"? ?\Z")
FIELD_NAME_WORD = re.compile(r"[KMGT]iB|[A-Z]?[a-z]+|[A-Z]+")
# The size of a degree in Celsius, and the reading at which water freezes.
TEMPERATURE_SCALES = {"c": (1.0, 0), "celsius": (1.0, 0), "f": (5 / 9, 32), "fahrenheit": (5 / 9, 32)}
# Symbols whose case matters, with their size by dimension. "5M" counts millions, and "5G" is no weight.
CASE_SENSITIVE_UNITS: dict[str, dict[str, float]] = {
    "M": {},
    "G": {},
    "mW": {"power": 1e-3},
    "mWh": {"energy": 1e-3},
    "kBps": {"bit rate": 8e3},
    "KBps": {"bit rate": 8e3},
    "MBps": {"bit rate": 8e6},
    "GBps": {"bit rate": 8e9},
}
# Fields that programs fill without naming the unit, and the units that they may be in.
IMPLIED_UNITS = {
    "size": ("byte",),
    "distance": ("metre", "km"),
    **dict.fromkeys(("duration", "elapsed", "timeout", "ttl", "uptime", "latency"), ("s", "ms")),
}
# What stands between the parts of one measure: "2 hours and 15 minutes".
MEASURE_LINKS = (" ", ", ", " and ", ", and ")
