"""One FAISS index, memory-mapped, with a copy on the GPU where there is one.

It is exact up to `EXACT_LIMIT` vectors. Past that, inverted lists of 8-bit codes propose
candidates, and their exact vectors rank them.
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
LISTS, TRAINING_PER_LIST = 1024, 100
SCANNED_SHARE, LEAST_SCANNED = 0.35, 400_000  # how many allowed codes a search compares
NARROW_FILTER = 0.15  # if no larger a share is allowed, the exact search is as quick
CANDIDATES_PER_RESULT, FILTER_SAMPLE = 4, 60_000

_faiss: Any = faiss  # its Python methods are made at import, and differ from their stubs


def write_index(vectors: np.ndarray, path: Path, exact_limit: int = EXACT_LIMIT) -> None:
    count, size = vectors.shape
    indexes = {path: _faiss.IndexFlatIP(size)}
    if count > exact_limit:
        lists = min(LISTS, count // TRAINING_PER_LIST)
        inverted = _faiss.index_factory(size, f"IVF{lists},SQ8", _faiss.METRIC_INNER_PRODUCT)
        inverted.cp.max_points_per_centroid = TRAINING_PER_LIST
        inverted.train(vectors)
        inverted.make_direct_map()
        indexes[path.with_suffix(".ivf")] = inverted
    for file, index in indexes.items():
        index.add(vectors)
        file.write_bytes(_faiss.serialize_index(index))  # FAISS hides why its own write failed


def _mapped(path: Path) -> Any:
    return _faiss.read_index(str(path), _faiss.IO_FLAG_MMAP_IFC | _faiss.IO_FLAG_READ_ONLY)


class VectorIndex:
    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise FileNotFoundError(path)
        self._cpu = _mapped(path)
        lists = path.with_suffix(".ivf")
        self._lists = InvertedLists(lists) if lists.exists() else None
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
        if self._lists and count > NARROW_FILTER * len(allowed) and not exact:
            rows = self._lists.propose(queries, k, allowed, selector)
            scores = self.vectors(rows) @ queries[0]
            best = np.argsort(-scores, kind="stable")[:k]
            return rows[best], scores[best]
        scores, rows = self._cpu.search(queries, k, params=_faiss.SearchParameters(sel=selector))
        return rows[0], scores[0]


class InvertedLists:
    def __init__(self, path: Path) -> None:
        self._index = _mapped(path)
        count = self._index.ntotal
        self._sample = np.sort(np.random.default_rng(0).permutation(count)[:FILTER_SAMPLE])
        addresses = _faiss.vector_to_array(self._index.direct_map.array)
        self._sample_lists = addresses[self._sample] >> 32  # the low half is the place in the list

    def propose(
        self, queries: np.ndarray, k: int, allowed: np.ndarray, selector: Any
    ) -> np.ndarray:
        """Opens the nearest lists until they hold enough allowed vectors.

        A fixed number of lists would fail a filter that rules out the query's own neighbourhood.
        """
        lists = self._index.nlist
        scanned = max(SCANNED_SHARE * len(allowed), LEAST_SCANNED, 20 * k)
        nearest = self._index.quantizer.search(queries, lists)[1][0]
        held = np.bincount(self._sample_lists, allowed[self._sample], lists)[nearest].cumsum()
        opened = int(np.searchsorted(held * len(allowed) / len(self._sample), scanned)) + 1
        settings = _faiss.SearchParametersIVF(nprobe=opened, sel=selector)
        rows = self._index.search(queries, CANDIDATES_PER_RESULT * k, params=settings)[1][0]
        return rows[rows >= 0]
