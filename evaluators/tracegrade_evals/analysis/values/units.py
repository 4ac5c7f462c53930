"""Units of measure, by name."""

from __future__ import annotations

from typing import NamedTuple


class Unit(NamedTuple):
    dimension: str
    size: float
    """In the dimension's base unit."""
    zero: float = 0

    def signed(self, value: float, is_negative: bool) -> float:
        """Numbers are compared without their sign, but -5 °C and 5 °C do not convert alike."""
        return -value if is_negative and self.dimension == "temperature" else value

    def in_base(self, value: float) -> float:
        return (value - self.zero) * self.size


_SIZES: dict[str, dict[str, float]] = {
    "time": {
        "ns nanosecond": 1e-9,
        "µs μs microsecond": 1e-6,
        "ms msec milli millisecond": 1e-3,
        "s sec second": 1,
        "m min minute": 60,
        "h hr hour": 3600,
        "d day night": 86_400,
        "week": 604_800,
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
_UNITS: dict[str, list[Unit]] = {
    **{name: [Unit("temperature", 1)] for name in ("c", "celsius")},
    **{name: [Unit("temperature", 5 / 9, 32)] for name in ("f", "fahrenheit")},
}
for _dimension, _sizes in _SIZES.items():
    for _names, _size in _sizes.items():
        for _name in _names.split():
            _UNITS.setdefault(_name, []).append(Unit(_dimension, _size))
# Where case matters. "5M" counts millions, and "5G" is no weight.
_AS_WRITTEN = {
    "M": [],
    "G": [],
    "mW": [Unit("power", 1e-3)],
    "mWh": [Unit("energy", 1e-3)],
    **{
        f"{prefix}Bps": [Unit("bit rate", 8 * size)]
        for prefix, size in (("k", 1e3), ("K", 1e3), ("M", 1e6), ("G", 1e9))
    },
}


def units_named(name: str) -> list[Unit]:
    """Return each unit that may be meant: "m" is a metre or a minute."""
    if name in _AS_WRITTEN:
        return _AS_WRITTEN[name]
    name = name.lower().replace("square", "sq").replace(" ", "").replace(".", "")
    return _UNITS.get(name) or (_UNITS.get(name.removesuffix("s"), []) if len(name) > 2 else [])
