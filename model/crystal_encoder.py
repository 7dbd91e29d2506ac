"""CGCNN (Xie and Grossman 2018) over the orbits of a crystal."""

from itertools import zip_longest

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.nn import global_add_pool
from torch_geometric.utils import scatter

from ..materials.elements import MAX_Z
from ..materials.neighbours import CUTOFF
from .config import CrystalConfig
from .features import FEATURES_PER_VALUE, fourier_features
from .graphs import GraphBatch


class GatedConvolution(nn.Module):
    """The linear map over [centre, neighbour, edge] is split, so most of it runs once per node.

    It is no `MessagePassing`, which leaves a generated file in the temporary folder at each start.
    """

    def __init__(self, width: int, gaussians: int) -> None:
        super().__init__()
        self.centre = nn.Linear(width, 2 * width)
        self.neighbour = nn.Linear(width, 2 * width, bias=False)
        self.edge = nn.Linear(gaussians, 2 * width, bias=False)
        self.norm = nn.BatchNorm1d(width)

    def forward(self, nodes: Tensor, edge_index: Tensor, edges: Tensor, weights: Tensor) -> Tensor:
        neighbours, centres = edge_index
        gated = F.glu(
            self.centre(nodes).index_select(0, centres)
            + self.neighbour(nodes).index_select(0, neighbours)
            + self.edge(edges)
        )
        messages = scatter(gated * weights[:, None].to(gated.dtype), centres, 0, len(nodes))
        return nodes + self.norm(messages)


def _site_layer(width: int) -> nn.Module:
    return nn.Sequential(
        nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.SiLU(), nn.Linear(2 * width, width)
    )


class CrystalEncoder(nn.Module):
    def __init__(self, config: CrystalConfig) -> None:
        super().__init__()
        self.config = config
        self.elements = nn.Embedding(MAX_Z + 1, config.width)
        self.convolutions = nn.ModuleList(
            GatedConvolution(config.width, config.gaussians) for _ in range(config.layers)
        )
        self.site_layers = nn.ModuleList(
            _site_layer(config.width) for _ in range(config.layers * config.site_layers)
        )
        self.readout = nn.Linear(config.width, config.output)
        self.mix = nn.Linear(config.output, config.output)
        if config.reciprocal:
            self.composition = nn.Linear(MAX_Z + 1, config.output)
            self.symmetry = nn.Embedding(231, config.output)
            self.size = nn.Linear(2 * FEATURES_PER_VALUE, config.output)
            nn.init.normal_(self.composition.weight, std=1)
            nn.init.normal_(self.symmetry.weight, std=0.3)

    def forward(self, batch: GraphBatch) -> Tensor:
        count = len(batch.spacegroups)
        species = self.elements(batch.species_numbers) * batch.species_occupancies[:, None]
        nodes = global_add_pool(species, batch.species_nodes, len(batch.node_shares))
        centres = torch.linspace(0, CUTOFF, self.config.gaussians, device=nodes.device)
        offsets = (batch.edge_lengths[:, None] - centres) / centres[1]
        edges = torch.exp(-offsets.square().clamp(max=30))
        for convolution, site_layer in zip_longest(self.convolutions, self.site_layers):
            nodes = convolution(nodes, batch.edge_index, edges, batch.edge_weights)
            nodes = nodes + site_layer(nodes) if site_layer else nodes
        pooled = global_add_pool(
            F.silu(nodes) * batch.node_shares[:, None], batch.node_graphs, count
        )
        features = self.readout(pooled)
        if self.config.reciprocal:
            fractions = torch.zeros(count, MAX_Z + 1, device=nodes.device).index_put_(
                (batch.node_graphs[batch.species_nodes], batch.species_numbers),
                batch.species_occupancies * batch.node_shares[batch.species_nodes],
                accumulate=True,
            )
            features = features + self.composition(fractions.sqrt())
            features = features + self.symmetry(batch.spacegroups)
            features = features + self.size(fourier_features(batch.volumes))
        return features + self.mix(F.silu(features))
