"""Request bodies and query options. An unknown option is refused, so no typo passes unseen."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

from ..api import (
    MAX_PHASES,
    MAX_TOP_K,
    PROPERTY_UNITS,
    Axis,
    Geometry,
    InputError,
    Modality,
    Mode,
    Scan,
)

Bound = FiniteFloat | None
Symbols = Annotated[list[str], Field(max_length=120)]
# Without `fail_fast`, a million wrong items would make a million errors.
Numbers = Annotated[list[float], Field(fail_fast=True)]
Wavelength = Annotated[
    str | None,
    Field(
        description="In Å, or an anode: Cu, Co, Mo, Cr, Fe or Ag. The default is the file's own.",
        examples=["Cu"],
    ),
]
Labels = Annotated[
    list[str], Field(description="Repeat it for each label.", examples=[["metal", "insulator"]])
]


class Parameters(BaseModel):
    model_config = ConfigDict(extra="forbid")


class FilterParameters(Parameters):
    top_k: int = Field(10, ge=1, le=MAX_TOP_K)
    source: str | None = Field(None, description="Such as amcsd, mp, cod or local.")
    elements: Symbols = Field([], description="Those that the sample may contain, as in Li,Fe,P,O.")
    require_elements: Symbols = Field([], description="Each must be present.")
    exclude_elements: Symbols = Field([], description="None may be present.")
    crystal_system: str | None = None
    spacegroup: str | None = Field(None, description="A number or a symbol.")
    band_gap_min: Bound = None
    band_gap_max: Bound = None
    experimental_band_gap_min: Bound = None
    experimental_band_gap_max: Bound = None
    formation_energy_per_atom_min: Bound = None
    formation_energy_per_atom_max: Bound = None
    energy_above_hull_min: Bound = None
    energy_above_hull_max: Bound = None
    total_magnetization_min: Bound = None
    total_magnetization_max: Bound = None
    bulk_modulus_min: Bound = None
    bulk_modulus_max: Bound = None
    shear_modulus_min: Bound = None
    shear_modulus_max: Bound = None
    density_min: Bound = None
    density_max: Bound = None
    mode: Mode = Field(
        "verified",
        description="`embedding` is the model's own ranking, with no verification or prior.",
    )
    target: Modality | None = Field(None, description="The index to search.")

    def options(self, *left_out: str) -> dict[str, Any]:
        """As keywords for the library's searches."""
        values = self.model_dump(exclude=set(left_out))
        bounds = {
            name: (values.pop(f"{name}_min"), values.pop(f"{name}_max")) for name in PROPERTY_UNITS
        }
        return values | {
            "ranges": {name: pair for name, pair in bounds.items() if pair != (None, None)}
        }


class PatternParameters(FilterParameters):
    wavelength: Wavelength = None
    max_phases: int = Field(5, ge=1, le=MAX_PHASES)
    pin: Symbols = Field([], description="Ids of phases that are in the sample.")
    exclude: Symbols = Field([], description="Ids of phases that are not.")
    geometry: Geometry | None = None
    curves: bool = Field(False, description="Also return the fitted curves and hkl ticks.")


class FileReading(Parameters):
    axis: Axis | None = Field(None, description="For plain columns. Q is 2π/d in 1/Å.")
    peaks: bool | None = Field(None, description="Whether plain columns are a peak list.")
    scan: int | None = Field(None, ge=1, description="Which scan of the file, from 1.")


class PatternFileParameters(PatternParameters, FileReading):
    pass


class BlockParameters(Parameters):
    block: str | None = Field(None, description="A CIF data block, by name or by number from 1.")


class StructureParameters(FilterParameters, BlockParameters):
    framework: bool = Field(
        False, description="Only the same arrangement of atoms, with any elements."
    )


class ExplainParameters(BlockParameters):
    property: Literal[
        "is_metal", "band_gap", "experimental_band_gap", "formation_energy_per_atom"
    ] = "is_metal"
    threshold: Bound = Field(None, description="For a gap or the formation energy.")


class TextParameters(FilterParameters):
    q: str = Field(examples=["lead-free halide perovskites"])
    offset: int = Field(0, ge=0, description="How many matches to skip.")
    ignore: list[int] = Field([], description="Readings to leave out, by their place from 0.")


class WavelengthParameters(Parameters):
    wavelength: Wavelength = None


class WavelengthFileParameters(WavelengthParameters, FileReading):
    pass


class PatternLabelParameters(WavelengthParameters):
    label: Labels


class PatternFileLabelParameters(PatternLabelParameters, FileReading):
    pass


class StructureLabelParameters(BlockParameters):
    label: Labels


class PatternBody(BaseModel):
    """A scan or a peak list, with one of `two_theta`, `q` and `d`."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "two_theta": [27.37, 31.70, 45.45, 53.87, 56.48, 66.23, 75.30],
                    "intensity": [9, 100, 62, 2, 19, 8, 20],
                    "peaks": True,
                }
            ]
        }
    )

    two_theta: Numbers | None = Field(None, description="In degrees.")
    q: Numbers | None = Field(None, description="2π/d in 1/Å.")
    d: Numbers | None = Field(None, description="In Å.")
    intensity: Numbers
    peaks: bool = Field(False, description="True if these are peaks, and not a whole scan.")
    wavelength: float | str | None = Field(None, description="The query parameter wins over it.")

    def scan(self) -> Scan:
        axes = [axis for axis in ("two_theta", "q", "d") if getattr(self, axis) is not None]
        if len(axes) != 1:
            raise InputError("Give exactly one of `two_theta`, `q` and `d`.")
        scan = Scan.of(getattr(self, axes[0]), self.intensity, axes[0], self.peaks)  # type: ignore[arg-type]
        return scan.at_wavelength(self.wavelength)


class TextBody(BaseModel):
    text: str = Field(examples=["cubic oxide with a wide band gap"])


class MapBody(BaseModel):
    embedding: list[FiniteFloat] = Field(description="From an embed route.", fail_fast=True)
    ids: list[str] = Field([], max_length=MAX_TOP_K, fail_fast=True)
    target: Modality = "structure"


class Skipped(BaseModel):
    id: str
    detail: str


class Added(BaseModel):
    id: str = Field(description="The first of `ids`.")
    ids: list[str] = Field(description="One for each structure that the file holds.")
    skipped: list[Skipped] = Field(description="Structures that could not be read.")
    warnings: list[str] = Field(description="What was doubted or put right, each after its id.")


class Health(BaseModel):
    materials: int
    sources: dict[str, int]
    checkpoint: str
