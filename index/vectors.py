"""One FAISS index, memory-mapped, with a copy on the GPU where there is one.

It is exact up to `EXACT_LIMIT` vectors. Past that, a scan of 4-bit codes proposes candidates, and
their exact vectors rank them.
"""

import threading
from pathlib import Path
from typing import Any, Literal

import faiss
import numpy as np

Modality = Literal["structure", "xrd", "text"]
MODALITIES: tuple[Modality, ...] = ("structure", "xrd", "text")
GPU_MAX_K = 2048
EXACT_LIMIT = 100_000
NARROW_FILTER = 0.03  # if no larger a share is allowed, the exact search is as quick
CANDIDATES_PER_RESULT, SPARE_CANDIDATES = 4, 200

_faiss: Any = faiss  # its Python methods are made at import, and differ from their stubs


def write_index(vectors: np.ndarray, path: Path, exact_limit: int = EXACT_LIMIT) -> None:
    count, size = vectors.shape
    indexes = {path: _faiss.IndexFlatIP(size)}
    if count > exact_limit:
        # One inverted list, since the flat kind takes no id filter before FAISS 1.16.
        codes = _faiss.index_factory(size, f"IVF1,PQ{size}x4fs", _faiss.METRIC_INNER_PRODUCT)
        codes.train(vectors)
        indexes[path.with_suffix(".codes")] = codes
    for file, index in indexes.items():
        index.add(vectors)
        file.write_bytes(_faiss.serialize_index(index))  # FAISS hides why its own write failed


class VectorIndex:
    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise FileNotFoundError(path)
        self._cpu = _faiss.read_index(str(path), _faiss.IO_FLAG_MMAP_IFC | _faiss.IO_FLAG_READ_ONLY)
        # FAISS cannot map the codes, but they take an eighth of the vectors' room.
        codes = path.with_suffix(".codes")
        self._codes = _faiss.read_index(str(codes)) if codes.exists() else None
        self._gpu = None
        self._gpu_lock = threading.Lock()  # GPU indexes take one thread at a time
        if _faiss.get_num_gpus():
            self._resources = _faiss.StandardGpuResources()
            self._resources.setTempMemory(256 * 2**20)
            self._gpu = _faiss.index_cpu_to_gpu(self._resources, 0, self._cpu)

    def vectors(self, rows: np.ndarray) -> np.ndarray:
        return self._cpu.reconstruct_batch(np.asarray(rows, np.int64))

    def search(
        self, query: np.ndarray, k: int, allowed: np.ndarray, exact: bool = False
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
            return rows[0], scores[0]
        bitmap = np.packbits(allowed, bitorder="little")
        selector = None if count == len(allowed) else _faiss.IDSelectorBitmap(bitmap)
        settings = _faiss.SearchParametersIVF(sel=selector)
        if self._codes and count > NARROW_FILTER * len(allowed) and not exact:
            depth = min(CANDIDATES_PER_RESULT * k + SPARE_CANDIDATES, count)
            rows = self._codes.search(queries, depth, params=settings)[1][0]
            rows = np.sort(rows[rows >= 0])  # so that ties fall as in the exact search
            # A matrix product would wake BLAS's threads, which then spin against torch's.
            scores = np.vecdot(self.vectors(rows), queries[0])
            best = np.argsort(-scores, kind="stable")[:k]
            return rows[best], scores[best]
        scores, rows = self._cpu.search(queries, k, params=settings)
        return rows[0], scores[0]
