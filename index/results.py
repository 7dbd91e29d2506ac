"""What searches return, in Python and as JSON."""

from typing import Literal

from pydantic import BaseModel, Field

from .entry import Origin


class Property(BaseModel):
    value: bool | float | None = Field(description="Null where it is not known.")
    unit: str
    origin: Origin | None
    from_id: str | None = Field(
        default=None, description="The DFT twin that the value is taken from."
    )
    interval: tuple[float, float] | None = Field(
        default=None, description="Holds 90% of true values."
    )
    probability: float | None = Field(default=None, description="That a predicted boolean is true.")
    unlike_training_data: bool | None = Field(
        default=None, description="If so, trust the prediction less."
    )


class Match(BaseModel):
    id: str
    formula: str
    name: str | None
    source: str
    method: Literal["experiment", "dft"]
    observed: bool | None = Field(description="Whether anyone has made or found the phase.")
    ambient: bool | None = Field(description="Measured near room temperature and pressure.")
    spacegroup_number: int
    spacegroup_symbol: str
    crystal_system: str
    structure_types: list[str]
    description: str
    properties: dict[str, Property]
    score: float


class Cell(BaseModel):
    """Conventional, in Å and degrees."""

    a: float
    b: float
    c: float
    alpha: float
    beta: float
    gamma: float


class Reflection(BaseModel):
    hkl: tuple[int, int, int]
    d: float
    two_theta: float
    intensity: float = Field(description="The strongest is 100.")


class SimulatedPattern(BaseModel):
    wavelength: float
    reflections: list[Reflection]


class Site(BaseModel):
    """A mixed site is given as its main element."""

    element: str
    occupancy: float
    position: tuple[float, float, float] = Field(
        description="Fractional, in the conventional cell."
    )
    radius: float = Field(description="Covalent, in Å.")


class Material(Match):
    score: float = Field(default=1.0, exclude=True)
    title: str | None
    citation: str | None
    url: str | None
    cell: Cell
    lattice: list[tuple[float, float, float]] = Field(description="The rows a, b and c, in Å.")
    sites: list[Site]
    same_phase: list[str] = Field(description="The other entries of this phase.")
    cif: str
    pattern: SimulatedPattern


class LookAlike(BaseModel):
    id: str
    formula: str
    name: str | None
    deciding_elements: list[str] = Field(
        description="In one of the two only. Empty for polymorphs."
    )


class PatternMatch(Match):
    """`score` is the probability that this is the right phase, or a cosine in embedding mode."""

    fitted_cell: Cell | None = None
    look_alikes: list[LookAlike] = []


class Phase(PatternMatch):
    weight_fraction: float = Field(description="Of the crystalline phases that were identified.")
    confidence: float
    pinned: bool
    cell_uncertainty: Cell = Field(description="One standard uncertainty, from the fit alone.")
    peak_width: float = Field(description="Typical FWHM in degrees.")


class Peak(BaseModel):
    two_theta: float
    d: float
    height: float = Field(description="As a share of the scan's highest peak.")


class Fit(BaseModel):
    rwp: float
    two_theta_shift: float = Field(description="Sample displacement or zero error, in degrees.")
    alpha2_ratio: float
    stray_lines: dict[str, float] = Field(description="Kβ and tungsten lines, relative to Kα.")


class PhaseCurve(BaseModel):
    id: str
    intensity: list[float]
    ticks: list[Reflection]


class Curves(BaseModel):
    """On the grid that was fitted, in the scan's own intensity units."""

    two_theta: list[float]
    measured: list[float]
    background: list[float]
    calculated: list[float]
    difference: list[float]
    phases: list[PhaseCurve]


class PatternQuery(BaseModel):
    wavelength: float
    wavelength_origin: Literal["request", "file", "assumed", "inferred"]
    two_theta_min: float
    two_theta_max: float
    points: int
    geometry: str
    filters: list[str]


class PatternResult(BaseModel):
    query: PatternQuery
    verdict: Literal["confident", "uncertain", "no confident match", "not verified"]
    confidence: float = Field(
        description="The probability that the first match is the right phase."
    )
    phases: list[Phase] = Field(default=[], description="The best explanation of the whole scan.")
    matches: list[PatternMatch] = []
    unexplained_peaks: list[Peak] = []
    fit: Fit | None = None
    curves: Curves | None = None
    warnings: list[str]


class StructureQuery(BaseModel):
    formula: str
    spacegroup_number: int
    spacegroup_symbol: str
    structure_types: list[str]
    disordered: bool
    filters: list[str]


class StructureMatch(Match):
    """`score` is the cosine in the shared space."""

    identical: bool = False
    same_framework: bool = False


class StructureResult(BaseModel):
    query: StructureQuery
    matches: list[StructureMatch]
    warnings: list[str]


class Reading(BaseModel):
    """One thing that the words were taken to mean."""

    words: str
    meaning: str
    kind: Literal["constraint", "preference", "order"]
    ignored: bool = False


class TextQuery(BaseModel):
    text: str
    readings: list[Reading]
    unread: list[str] = Field(description="Words that only the embedding has seen.")
    filters: list[str]


class TextResult(BaseModel):
    query: TextQuery
    total: int = Field(description="How many phases meet the constraints.")
    matches: list[Match]
    warnings: list[str]


class Embedding(BaseModel):
    embedding: list[float] = Field(description="Of unit length.")
    checkpoint: str = Field(description="Only embeddings from one checkpoint can be compared.")
    warnings: list[str]


class Classification(BaseModel):
    probabilities: dict[str, float] = Field(description="Predicted, and the likeliest first.")
    warnings: list[str]


class MapPoint(BaseModel):
    """From 0 to 1."""

    x: float
    y: float


class MapEntry(MapPoint):
    id: str
    formula: str
    crystal_system: str


class EmbeddingMap(BaseModel):
    query: MapPoint
    matches: list[MapEntry]
    landmarks: list[MapEntry]
