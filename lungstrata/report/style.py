"""What all figures share. Figures are made without pyplot, so they need no display and leave no global state."""

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

_COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#555555"]  # safe for colour blindness
_COLOURS += [to_hex(colormaps["tab20b"](index)) for index in (*range(0, 20, 4), *range(2, 20, 4), 3, 11, 19)]


def group_colour(number: int) -> str:
    """The colour of group 1, 2, ... in every figure."""
    return _COLOURS[(number - 1) % len(_COLOURS)]


def group_dashes(number: int) -> str:
    """The line style that tells apart groups of one colour."""
    return ("-", "--", ":", "-.")[(number - 1) // len(_COLOURS) % 4]


def new_figure(width: float, height: float) -> Figure:
    """An empty figure of this size in inches."""
    return Figure((width, height), layout="constrained")


def tidy(axes: Axes) -> Axes:
    axes.spines[["top", "right"]].set_visible(False)
    return axes
