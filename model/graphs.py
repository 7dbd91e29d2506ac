"""Crystal graphs with one node for each orbit.

Equivalent sites carry equal features in an invariant network, so this gives what the whole cell
would, for any choice of cell, at a fraction of the cost.
"""

from collections.abc import Iterable
from dataclasses import dataclass, fields

import numpy as np
import torch
from torch import Tensor

from ..materials.crystal import StandardCell
from ..materials.elements import MAX_Z
from ..materials.neighbours import NEIGHBOURS, find_neighbours

FADE = 0.2  # Å over which edges fade out towards the first neighbour that is left out


@dataclass(frozen=True, eq=False)
class GraphBatch:
    species_numbers: Tensor
    species_occupancies: Tensor
    species_nodes: Tensor
    node_shares: Tensor  # of the sites in the node's crystal
    node_graphs: Tensor
    edge_index: Tensor  # (2, edges): neighbour, centre
    edge_lengths: Tensor
    edge_weights: Tensor
    spacegroups: Tensor
    volumes: Tensor  # (graphs, 2): logarithms of Å³ per atom and per primitive cell


@dataclass(frozen=True, eq=False)
class Graphs:
    """Many graphs laid end to end. Node indexes count from the start of each graph."""

    species_counts: np.ndarray
    species_numbers: np.ndarray
    species_occupancies: np.ndarray
    species_nodes: np.ndarray
    node_counts: np.ndarray
    node_shares: np.ndarray
    neighbour_nodes: np.ndarray
    neighbour_distances: np.ndarray
    spacegroups: np.ndarray
    volumes: np.ndarray

    @classmethod
    def of(cls, cells: Iterable[StandardCell]) -> "Graphs":
        return cls(*map(np.concatenate, zip(*map(_graph_arrays, cells), strict=True)))

    def arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def amounts(self, chosen: np.ndarray) -> np.ndarray:
        """Atoms per primitive cell, shape (chosen, atomic number)."""
        species, owners = _members(self.species_counts, chosen)
        first_nodes = (np.cumsum(self.node_counts) - self.node_counts)[chosen]
        shares = self.node_shares[self.species_nodes[species] + first_nodes[owners]]
        amounts = np.zeros((len(chosen), MAX_Z + 1))
        np.add.at(
            amounts,
            (owners, self.species_numbers[species]),
            shares * self.species_occupancies[species],
        )
        atoms = np.exp(np.diff(self.volumes[chosen].astype(float), axis=1))
        return (amounts * atoms / amounts.sum(axis=1, keepdims=True)).round(3)

    def batch(self, chosen: np.ndarray, device: torch.device) -> GraphBatch:
        species, species_graphs = _members(self.species_counts, chosen)
        nodes, node_graphs = _members(self.node_counts, chosen)
        first_nodes = np.cumsum(self.node_counts[chosen]) - self.node_counts[chosen]
        distances = self.neighbour_distances[nodes]
        # Fading keeps the graph from depending on how a tie for the last place was broken.
        weights = np.clip((distances[:, NEIGHBOURS:] - distances[:, :NEIGHBOURS]) / FADE, 0, 1)
        centres, slots = np.nonzero(weights > 1e-3)
        neighbours = self.neighbour_nodes[nodes[centres], slots] + first_nodes[node_graphs[centres]]
        arrays = (
            self.species_numbers[species].astype(np.int64),
            self.species_occupancies[species],
            self.species_nodes[species] + first_nodes[species_graphs],
            self.node_shares[nodes],
            node_graphs,
            np.stack([neighbours, centres]),
            distances[centres, slots],
            weights[centres, slots],
            self.spacegroups[chosen],
            self.volumes[chosen],
        )
        return GraphBatch(*(torch.from_numpy(array).to(device) for array in arrays))


def _members(counts: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that belong to the chosen graphs, and each one's place in `chosen`."""
    owners = np.repeat(np.arange(len(chosen)), counts[chosen])
    shifts = np.cumsum(counts)[chosen] - np.cumsum(counts[chosen])
    return np.arange(len(owners)) + shifts[owners], owners


def _graph_arrays(cell: StandardCell) -> tuple[np.ndarray, ...]:
    crystal, multiplicities = cell.crystal, cell.multiplicities
    neighbours = find_neighbours(cell)
    pairs, rows = np.unique(cell.orbits * 256 + crystal.numbers, return_inverse=True)
    nodes = pairs // 256
    return (
        np.array([len(pairs)]),
        (pairs % 256).astype(np.uint8),
        (np.bincount(rows, crystal.occupancies) / multiplicities[nodes]).astype(np.float32),
        nodes.astype(np.int16),
        np.array([len(multiplicities)]),
        (multiplicities / multiplicities.sum()).astype(np.float32),
        neighbours.orbits.astype(np.int16),
        neighbours.distances.astype(np.float32),
        np.array([cell.spacegroup]),
        np.log([[crystal.volume / crystal.occupancies.sum(), crystal.volume]]).astype(np.float32),
    )
