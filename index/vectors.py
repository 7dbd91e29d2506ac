"""One exact FAISS index, memory-mapped, with a copy on the GPU where there is one."""

import threading
from pathlib import Path
from typing import Any, Literal

import faiss
import numpy as np

Modality = Literal["structure", "xrd", "text"]
MODALITIES: tuple[Modality, ...] = ("structure", "xrd", "text")
GPU_MAX_K = 2048

_faiss: Any = faiss  # its Python methods are made at import, and differ from their stubs


def write_index(vectors: np.ndarray, path: Path) -> None:
    index = _faiss.IndexFlatIP(vectors.shape[1])
    index.add(vectors)
    path.write_bytes(_faiss.serialize_index(index))  # FAISS hides the cause of a failed write


class VectorIndex:
    def __init__(self, path: Path) -> None:
        self._cpu = _faiss.read_index(str(path), _faiss.IO_FLAG_MMAP_IFC | _faiss.IO_FLAG_READ_ONLY)
        self._gpu = None
        self._gpu_lock = threading.Lock()  # GPU indexes take one thread at a time
        if _faiss.get_num_gpus():
            self._resources = _faiss.StandardGpuResources()
            self._resources.setTempMemory(256 * 2**20)
            self._gpu = _faiss.index_cpu_to_gpu(self._resources, 0, self._cpu)

    def vectors(self, rows: np.ndarray) -> np.ndarray:
        return self._cpu.reconstruct_batch(np.asarray(rows, np.int64))

    def search(
        self, query: np.ndarray, k: int, allowed: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The `k` best rows among those that the mask allows, and their cosines."""
        count = int(np.count_nonzero(allowed))
        k, queries = min(k, count), query[None].astype(np.float32)
        if not k:
            return np.empty(0, np.int64), np.empty(0, np.float32)
        # A GPU flat index takes no id filter. Filtering its top k afterwards would lose matches.
        if self._gpu is not None and count == len(allowed) and k <= GPU_MAX_K:
            with self._gpu_lock:
                scores, rows = self._gpu.search(queries, k)
        else:
            bitmap = np.packbits(allowed, bitorder="little")
            selector = None if count == len(allowed) else _faiss.IDSelectorBitmap(bitmap)
            scores, rows = self._cpu.search(
                queries, k, params=_faiss.SearchParameters(sel=selector)
            )
        return rows[0], scores[0]
