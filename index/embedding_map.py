"""A 2D map of one index: a t-SNE of landmark entries, among which any vector can be placed."""

import numpy as np

from ..materials.crystal import crystal_system
from .generation import Generation
from .results import EmbeddingMap, MapEntry, MapPoint

LANDMARKS, NEIGHBOURS = 1500, 6
SAME_REGION = 0.08  # of the map's width


class Atlas:
    def __init__(self, generation: Generation, modality: str) -> None:
        from sklearn.manifold import TSNE

        self.generation, self.index = generation, generation.indexes[modality]
        leaders = np.unique(generation["phase"])
        draws = np.random.default_rng(0).gumbel(size=len(leaders))
        self.rows = leaders[
            np.argsort(-(draws + 0.5 * generation["familiarity"][leaders]))[:LANDMARKS]
        ]
        self.vectors = self.index.vectors(self.rows)
        points = self.vectors[:, :2]
        if len(self.rows) > NEIGHBOURS:
            perplexity = min(20, len(self.rows) / 4)
            layout = TSNE(metric="cosine", perplexity=perplexity, max_iter=500, random_state=0)
            points = layout.fit_transform(self.vectors)
        self.points = (points - points.min(axis=0)) / (np.ptp(points, axis=0) + 1e-9)

    def _place(self, vector: np.ndarray) -> np.ndarray:
        """Among its nearest landmarks, less far ones: a mean of two regions is in neither."""
        cosines = self.vectors @ vector
        nearest = np.argsort(-cosines)[:NEIGHBOURS]
        nearest = nearest[
            np.linalg.norm(self.points[nearest] - self.points[nearest[0]], axis=1) < SAME_REGION
        ]
        weights = np.exp(10 * (cosines[nearest] - cosines[nearest[0]]))
        return np.average(self.points[nearest], axis=0, weights=weights)

    def locate(self, query: np.ndarray, rows: list[int]) -> EmbeddingMap:
        generation = self.generation

        def entry(row: int, point: np.ndarray) -> MapEntry:
            return MapEntry(
                id=generation["id"][row],
                formula=generation["formula"][row],
                crystal_system=crystal_system(generation["spacegroup"][row]),
                **_coordinates(point),
            )

        return EmbeddingMap(
            query=MapPoint(**_coordinates(self._place(query))),
            matches=[
                entry(row, self._place(self.index.vectors(np.array([row]))[0])) for row in rows
            ],
            landmarks=[
                entry(row, point) for row, point in zip(self.rows, self.points, strict=True)
            ],
        )


def _coordinates(point: np.ndarray) -> dict[str, float]:
    return {"x": round(float(point[0]), 4), "y": round(float(point[1]), 4)}
