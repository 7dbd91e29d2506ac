"""Run under torchrun by test_training.py. Fails if DDP's gradient differs from one process's."""

import gc

import torch
from matclip.training.loss import from_all_processes, info_nce
from torch import distributed

distributed.init_process_group("gloo")
torch.manual_seed(0)
layer, views = torch.nn.Linear(5, 4, bias=False), torch.randn(2, 6, 5)
alone = torch.eye(6, dtype=torch.bool)
(expected,) = torch.autograd.grad(
    info_nce(layer(views[0]) @ layer(views[1]).T, alone), layer.weight
)

own = views.chunk(2, dim=1)[distributed.get_rank()]
synchronised = torch.nn.parallel.DistributedDataParallel(layer)
a, b = map(from_all_processes, synchronised(own))
info_nce(a @ b.T, alone).backward()
torch.testing.assert_close(layer.weight.grad, expected)
del synchronised, a, b
gc.collect()
distributed.barrier()
distributed.destroy_process_group()
