"""The text form of a component's settings: `name` or `name:key=value,key=value`."""

from collections.abc import Mapping

from mibench.core.errors import MibenchError


def parse_spec(spec: str) -> tuple[str, dict[str, str]]:
    """Split a spec into its name, which may be `module:Name`, and its settings.

    >>> parse_spec("mnist:sources=10, bits=2/4")
    ('mnist', {'sources': '10', 'bits': '2/4'})
    >>> parse_spec("my.module:Binned:bins=8")
    ('my.module:Binned', {'bins': '8'})
    """
    if "=" not in spec:
        return spec.strip().removesuffix(":"), {}
    colon = spec.rfind(":", 0, spec.index("="))
    if colon < 1:
        raise MibenchError(f"{spec!r} is not of the form name:key=value,key=value")
    settings: dict[str, str] = {}
    for item in spec[colon + 1 :].strip(", ").split(","):
        key, _, value = (part.strip() for part in item.partition("="))
        if not key or not value:
            raise MibenchError(
                f"{item.strip()!r} in {spec!r} is not key=value (write a list as 2/4/6)"
            )
        if key in settings:
            raise MibenchError(f"{key!r} is set twice in {spec!r}")
        settings[key] = value
    return spec[:colon].strip(), settings


def parse_spec_with(spec: str, settings: Mapping[str, object]) -> tuple[str, dict[str, object]]:
    """As `parse_spec`, with further settings, which replace any of the same name in the spec.

    >>> parse_spec_with("ksg:k=3", {"k": 5})
    ('ksg', {'k': 5})
    """
    name, in_spec = parse_spec(spec)
    return name, {**in_spec, **settings}


def format_spec(name: str, settings: Mapping[str, object]) -> str:
    """The inverse of `parse_spec`.

    >>> format_spec("gaussian", {"bits": (2.0, 4.5), "cubic": True})
    'gaussian:bits=2/4.5,cubic=true'
    """
    listed = ",".join(f"{key}={format_value(value)}" for key, value in settings.items())
    return f"{name}:{listed}" if listed else name


def format_value(value: object) -> str:
    if isinstance(value, tuple | list):
        return "/".join(map(format_value, value))
    if isinstance(value, bool):
        return str(value).lower()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
