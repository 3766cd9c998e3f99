"""A recipe's `scope` table. docs/scope.md says what each default was measured on."""

from pydantic import Field

from dermacaps.bundle import Record


class Limits(Record):
    """For the signs of `dermacaps.stages.scope` that need no fitting."""

    other_like: float = -2.5  # log-odds
    colours: float = 257  # distinct ones; a palette image has 256 at most
    light: float = 55  # grey levels
    glare: float = 0.7  # share of the lesion and the skin beside it
    contrast: float = 2.0  # grey levels
    colour: float = 6  # grey levels
    blur: float = 5.5  # broad detail over fine detail
    confidence: float = 0.9
    distinction: float = 0.04  # the logarithm of a ratio of colours
    area: float = 0.9  # share of the frame
    rival: float = 0.15  # share of the lesion's area
    cut: float = 0.12  # share of the border


class Detector(Record):
    refused: float = Field(ge=0, lt=1)  # the share of a new camera's images that it may refuse
    least: float  # its lowest limit, in log-odds


class ScopeRecipe(Record):
    images: int = Field(ge=10)  # the most dermoscopy images to fit on; half as many set limits
    drawn: int = Field(ge=10)  # pictures of other things, which the code draws
    others: int = Field(default=1500, ge=10)  # pictures made from `--others`
    photos: int = Field(default=720, ge=10)  # pictures made from `--photos`
    penalty: float = Field(default=0.05, gt=0)  # on the detectors' squared weights
    axes: int = Field(default=48, ge=1)  # principal components
    other: Detector = Detector(refused=0.003, least=-0.5)
    photo: Detector = Detector(refused=0.005, least=1)
    photo_like: float = 0.0  # the log-odds from which that detector warns
    unfamiliar: float = Field(default=0.02, ge=0, lt=1)  # of `val`
    limits: Limits = Limits()
