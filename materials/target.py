"""What a phase is fitted to: the scan, less its background and the phases already found."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import maximum_filter1d

from .least_squares import compress
from .preparation import PreparedScan

UNMEASURED_FLOOR = 1e4  # so high that nothing there counts


@dataclass(frozen=True, eq=False)
class Target:
    scan: PreparedScan
    net: np.ndarray
    floor: np.ndarray

    @classmethod
    def of(
        cls, scan: PreparedScan, explained: np.ndarray | None = None, distrust: float = 0.0
    ) -> "Target":
        """With `distrust`, what is left on and beside explained peaks counts for less, since errors
        in their heights and shapes leave something there too."""
        net, floor = scan.intensity - scan.background, scan.floor
        if explained is not None:
            reach = 2 * round(scan.peak_width / scan.step / 2) + 1
            nearby = maximum_filter1d(explained, reach)
            net = net - explained
            floor = floor + explained.clip(0) + (distrust * nearby) ** 2 / floor
        floor = np.where(scan.measured, floor, UNMEASURED_FLOOR)
        return cls(scan, (net * scan.measured).astype(np.float32), floor.astype(np.float32))

    @cached_property
    def compressed(self) -> np.ndarray:
        return compress(self.net, self.floor)

    @cached_property
    def noise_power(self) -> np.ndarray:
        """The variance that counting noise gives each compressed point."""
        return self.scan.noise**2 / (4 * (self.floor + self.net.clip(0)))
