"""Makes ideal lines look like scans from real instruments. Runs on the training device."""

import math

import torch
from torch import Tensor

from ..materials.lines import DFT_EXPANSION
from ..materials.standard_grid import ANGLES, FIRST_ANGLE, POINTS, STEP
from ..model.rendering import angles_of, draw, with_coverage

ALPHA2_RATIO = 1.54443 / 1.5406
DFT_LOOK_ALIKES = 0.9
IDEAL_SHARE = 0.15  # simulated patterns are queries too, with any peak width but no other flaw


class Dice:
    """One random value for each pattern of a batch, shape (batch, 1)."""

    def __init__(self, count: int, generator: torch.Generator) -> None:
        self.count, self.generator = count, generator

    def uniform(self, low: float = 0, high: float = 1) -> Tensor:
        values = torch.rand(self.count, 1, generator=self.generator, device=self.generator.device)
        return low + (high - low) * values

    def log_uniform(self, low: float, high: float) -> Tensor:
        return self.uniform(math.log(low), math.log(high)).exp()

    def normal(self, columns: int = 1) -> Tensor:
        device = self.generator.device
        return torch.randn(self.count, columns, generator=self.generator, device=device)

    def chance(self, probability: float) -> Tensor:
        return self.uniform() < probability


def realistic_scans(
    q: Tensor, intensity: Tensor, directions: Tensor, from_dft: Tensor, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    """Scans (batch, 2, POINTS), and which of them treat their cell as a DFT cell.

    The other DFT cells stand in for measured ones, of which there are far fewer to learn from.
    """
    dice = Dice(len(q), generator)
    flawed = ~dice.chance(IDEAL_SHARE)
    computed = from_dft[:, None] & flawed & dice.chance(0.75)
    q = q * _strain(dice, directions, computed, flawed).exp()
    angles = angles_of(q)
    areas = intensity * _intensity_errors(dice, q, directions, flawed).exp()
    areas = areas / areas.amax(1, keepdim=True).clamp(min=1e-9)

    displacement = flawed * (0.02 + dice.normal() * dice.log_uniform(0.015, 0.08))
    angles = angles + displacement * torch.cos(torch.deg2rad(angles / 2))
    alpha2 = 0.5 * (flawed & dice.chance(0.7))
    splitting = torch.rad2deg(2 * (ALPHA2_RATIO - 1) * torch.tan(torch.deg2rad(angles / 2)))
    angles, areas = (
        torch.cat([angles, angles + splitting], 1),
        torch.cat([areas, areas * alpha2], 1),
    )

    broad = ~flawed | dice.chance(0.15)
    width = torch.where(broad, dice.uniform(0.1, 1.0), dice.log_uniform(0.06, 0.3))
    widths = torch.cat([width, width * (1 + flawed * dice.uniform(0, 1.3))], 1)
    peaks = draw(angles, areas, widths, flawed * dice.uniform(0.1, 0.8))
    peaks = peaks / peaks.amax(1, keepdim=True).clamp(min=1e-9)
    for share, offset in ((0.35, len(q) // 2), (0.12, len(q) // 3)):
        impurity = (flawed & dice.chance(share)) * dice.log_uniform(0.02, 0.6)
        peaks = peaks + impurity * peaks.roll(offset, 0)

    counts = peaks + flawed * _background(dice)
    noise = flawed * dice.log_uniform(200, 200_000).rsqrt()
    counts = counts + noise * counts.sqrt() * dice.normal(POINTS)
    return _shorten(dice, counts, flawed), computed[:, 0]


def look_alike_lines(
    q: Tensor, intensity: Tensor, directions: Tensor, computed: Tensor, generator: torch.Generator
) -> tuple[Tensor, Tensor, Tensor]:
    """Lines of a made-up analogue of each structure, as substitution gives, and whether it poses as
    a DFT cell. Most do, as in a full catalogue, so on a tie the model learns to favour a measured
    cell."""
    dice = Dice(len(q), generator)
    poses = dice.chance(DFT_LOOK_ALIKES)[:, 0]
    true_size = DFT_EXPANSION * (computed.float() - poses.float())[:, None]
    uneven = _along(directions, dice.normal(6)) * dice.log_uniform(0.0005, 0.005)
    strain = true_size + 0.008 * dice.normal() + uneven
    contrast = dice.normal(q.shape[1]) * dice.log_uniform(0.05, 0.5)
    return q * strain.exp(), intensity * contrast.exp(), poses


def published_scans(reference: Tensor, generator: torch.Generator) -> Tensor:
    """The published recipe: noise of 0.05, a shift of up to 3 points in 512, scale 0.8 to 1.2."""
    dice = Dice(len(reference), generator)
    repeat = POINTS // 512
    peaks = reference[:, 0] / reference[:, 0].amax(1, keepdim=True).clamp(min=1e-9)
    shifts = dice.uniform(-3.5, 3.5).round().long() * repeat
    peaks = peaks.gather(
        1, (torch.arange(POINTS, device=peaks.device) + shifts).clamp(0, POINTS - 1)
    )
    noise = 0.05 * dice.normal(512).repeat_interleave(repeat, dim=1)
    return with_coverage(peaks * dice.uniform(0.8, 1.2) + noise)


def _along(directions: Tensor, tensor: Tensor) -> Tensor:
    return (directions @ tensor[..., None])[..., 0]


def _strain(dice: Dice, directions: Tensor, computed: Tensor, flawed: Tensor) -> Tensor:
    """The change of ln q. Solid solutions and van der Waals gaps give both parts long tails."""
    even = dice.normal() * torch.where(computed, 0.008, 0.001 * (0.7 * dice.normal()).exp())
    size = torch.where(computed, 0.006, 0.001) * (0.75 * dice.normal()).exp()
    shape = dice.normal(6)
    shape[:, :3] -= shape[:, :3].mean(1, keepdim=True)
    return computed * DFT_EXPANSION + flawed * (even + size * _along(directions, shape))


def _intensity_errors(dice: Dice, q: Tensor, directions: Tensor, flawed: Tensor) -> Tensor:
    """In logarithms: thermal motion, slits and beam spill, texture, cleavage, and coarse grains."""
    thermal = -0.5 * q**2 * torch.where(flawed, dice.uniform(-1, 2.5), dice.uniform(-0.9, 0.3))
    slits = q.log() * (0.3 * dice.normal() + dice.chance(0.15))
    texture = _along(directions, dice.normal(6)) * dice.log_uniform(0.05, 0.8)
    plane = directions[torch.arange(len(q)), (dice.uniform()[:, 0] ** 2 * 5).long()]
    parallel = (directions - plane[:, None]).square().sum(-1)
    cleavage = torch.exp(-8 * parallel) * dice.chance(0.25) * dice.uniform(0, 2.5)
    grains = dice.normal(q.shape[1]) * dice.log_uniform(0.08, 0.6)
    return thermal + flawed * (slits + texture + cleavage + grains)


def _background(dice: Dice) -> Tensor:
    angles = torch.tensor(ANGLES[::8], dtype=torch.float32, device=dice.generator.device)
    air = dice.log_uniform(0.1, 5) * torch.exp((FIRST_ANGLE - angles) / dice.uniform(2, 20))
    spread = ((angles - dice.uniform(8, 40)) / dice.uniform(1.5, 9)).square().clamp(max=30)
    hump = dice.chance(0.4) * dice.uniform(0, 2) * torch.exp(-spread)
    level = dice.log_uniform(0.002, 0.5) * (1 + air + hump)
    return torch.nn.functional.interpolate(level[:, None], POINTS, mode="linear")[:, 0]


def _shorten(dice: Dice, counts: Tensor, flawed: Tensor) -> Tensor:
    start = (flawed & dice.chance(0.5)) * dice.uniform() ** 2 * 17 / STEP
    stop = POINTS - 1 - (flawed & dice.chance(0.5)) * dice.uniform(0, 42) / STEP
    points = torch.arange(POINTS, device=counts.device)
    nearest = points.clamp(start.long(), stop.long())
    return torch.stack([counts.gather(1, nearest), nearest == points], dim=1)
