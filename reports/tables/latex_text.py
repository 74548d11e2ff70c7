"""Any text as LaTeX that pdflatex compiles without a package, and the width that it will take."""

import functools
import re
import unicodedata

_GREEK_NAMES = "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho "
_GREEK_NAMES += "sigma tau upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi"
_SYMBOL_NAMES = "Omega pm times cdot leq geq neq approx infty uparrow downarrow rightarrow dagger"
_MATH = {
    **dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨ", _GREEK_NAMES.split(), strict=True)),
    **dict(zip("Ω±×·≤≥≠≈∞↑↓→†", _SYMBOL_NAMES.split(), strict=True)),
}
_COMMANDS = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"$\\{name}$" for character, name in _MATH.items()},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # After a line break, LaTeX would read [ or * as an option of that break.
    "*": "{*}",
    "²": r"\textsuperscript{2}",
    "−": "$-$",
    "–": "--",
    "—": "---",
    "…": r"\ldots{}",
    "‘": "`",
    "’": "'",
    "“": "``",
    "”": "''",
    "ß": r"\ss{}",
    "ø": r"\o{}",
    "ł": r"\l{}",
}
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0307\u0308\u030a\u030c\u0327", "`'^~.\"rvc", strict=True)
)
_WIDTHS_EM = {
    character: width
    for characters, width in {
        "il.,:;!'[]|": 0.28,
        " fj-": 0.34,
        "rst()I": 0.4,
        "cez": 0.45,
        "0123456789ago/*–†": 0.5,
        "bdhknpquvxy": 0.56,
        "wABCDEFGHJKLNOPQRSTUVXYZ±−+=<>&_": 0.79,
    }.items()
    for character in characters
}
"""Upper limits for Computer Modern. Other characters count as `_WIDEST_EM`."""

_WIDEST_EM = 1.05


def printable(text: str) -> str:
    """Replace what LaTeX's standard fonts lack by its code point.

    >>> printable("η of Czyż: 猫")
    'η of Czyż: (U+732B)'
    """
    composed = unicodedata.normalize("NFC", " ".join(text.split()))
    return "".join(c if _command(c) else f"(U+{ord(c):04X})" for c in composed)


def escape(text: str) -> str:
    r"""The LaTeX for `printable` text.

    >>> print(escape("η = 5% & café"))
    $\eta$ = 5\% \& caf\'{e}
    """
    return "".join(map(_command, text))


@functools.lru_cache(maxsize=4096)
def width_em(text: str) -> float:
    return sum(_WIDTHS_EM.get(character, _WIDEST_EM) for character in text)


def wrap(text: str, most_em: float) -> list[str]:
    """Break text into lines after spaces and punctuation, and within a word only if it must.

    >>> wrap("MNIST, 10 sources", 6)
    ['MNIST,', '10 sources']
    """
    if width_em(text) <= most_em:
        return [text]
    lines = [""]
    for word in re.split(r"(?<= )(?![=+] )(?<![=+\d] )|(?<=[:/])|(?<=,)(?=[^\d ])", text):
        for piece in _pieces(word, most_em):
            if lines[-1] and width_em((lines[-1] + piece).rstrip()) > most_em:
                lines.append("")
            lines[-1] += piece
    return [line.strip() for line in lines]


def _pieces(text: str, most_em: float) -> list[str]:
    """The text if it fits, or else its words, or else its characters."""
    if width_em(text.rstrip()) <= most_em:
        return [text]
    if " " not in text.rstrip():
        return list(text)
    return [piece for word in re.findall(r"[^ ]+ ?", text) for piece in _pieces(word, most_em)]


@functools.cache
def _command(character: str) -> str:
    """The LaTeX for one character, or the empty string if there is none."""
    if character in _COMMANDS or " " <= character <= "~":
        return _COMMANDS.get(character, character)
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    return ""
