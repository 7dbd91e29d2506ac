"""Brute-force pattern searches, written to be as fast as NumPy allows."""

import numpy as np
from matclip.api import Scan
from matclip.index.generation import Generation
from matclip.materials.lines import DFT_EXPANSION
from matclip.materials.preparation import prepare
from scipy.ndimage import gaussian_filter1d

EDGES = np.linspace(np.log(1 / 17.7), np.log(1 / 1.09), 769)
STRAINS = np.linspace(-0.02, 0.02, 21)
MEASURED_BONUS, RANKED = 0.03, 2000


class BruteForce:
    """Square-root intensities on 768 bins of log(1/d), with DFT cells shrunk."""

    def __init__(self, generation: Generation) -> None:
        self.generation = generation
        patterns = np.empty((len(generation), len(EDGES) - 1), np.float32)
        for row, lines in enumerate(generation.lines[np.arange(len(generation))]):
            shrunk = np.log(lines["q"]) + DFT_EXPANSION * generation["from_dft"][row]
            places = np.searchsorted(EDGES, shrunk)
            patterns[row] = np.bincount(places, lines["intensity"], len(EDGES) + 1)[1:-1]
        squares = np.ascontiguousarray(gaussian_filter1d(patterns, 1, axis=1).T)
        self.patterns, self.running_squares = np.sqrt(squares), squares.cumsum(axis=0)

    def cosine(self, scan: Scan, wavelength: float, allowed: np.ndarray) -> np.ndarray:
        """One row for each phase, best first."""
        return self._ranked(self._cosines(scan, wavelength, np.zeros(1)) * allowed)

    def strain_scan(self, scan: Scan, wavelength: float, allowed: np.ndarray) -> np.ndarray:
        """Each entry at its best uniform strain, with measured cells favoured."""
        bonus = MEASURED_BONUS * ~self.generation["from_dft"]
        return self._ranked((self._cosines(scan, wavelength, STRAINS) + bonus) * allowed)

    def _cosines(self, raw: Scan, wavelength: float, strains: np.ndarray) -> np.ndarray:
        scan = prepare(raw, wavelength)
        assert scan
        log_q = np.log(scan.q)
        running = np.interp(
            EDGES + strains[:, None], log_q, np.cumsum(scan.intensity - scan.background)
        )
        first, last = np.flatnonzero((EDGES[:-1] >= log_q[0]) & (EDGES[1:] <= log_q[-1]))[[0, -1]]
        queries = np.sqrt(gaussian_filter1d(np.diff(running), 1).clip(0))[:, first + 1 : last + 1]
        queries = (queries / np.linalg.norm(queries, axis=1, keepdims=True)).astype(np.float32)
        lengths = np.sqrt(self.running_squares[last] - self.running_squares[first] + 1e-6)
        return (queries @ self.patterns[first + 1 : last + 1]).max(axis=0) / lengths

    def _ranked(self, scores: np.ndarray) -> np.ndarray:
        rows = np.argpartition(-scores, min(RANKED, len(scores) - 1))[:RANKED]
        rows = rows[np.argsort(-scores[rows])]
        return rows[self.generation.first_of_each_phase(rows)]
