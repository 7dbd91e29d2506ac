"""The half of `Library` that keeps a data folder: opening it, and changing what it holds."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from platformdirs import user_data_path

from ..index.backups import back_up, is_backup, restore
from ..index.builder import Builder
from ..index.catalogue import Catalogue
from ..index.generation import current_folder
from ..index.importer import ImportReport, import_source
from ..index.searchable import Searchable
from ..index.sources.cif_files import cif_loaders
from ..index.sources.loading import Source
from ..index.sources.opening import STARTER, SourceOptions, open_source
from ..materials.errors import InputError, NotFoundError, NotReadyError, StorageError
from ..model.checkpoint import BUNDLED
from ..model.embedder import Embedder
from ..model.property_predictor import PropertyPredictor

FOREVER = -1


class Holdings:
    def __init__(
        self,
        home: str | Path | None = None,
        checkpoint: str | Path | None = None,
        predictors: str | Path | None = None,
    ) -> None:
        self.home = Path(
            home or os.environ.get("MATCLIP_HOME") or user_data_path("matclip")
        ).absolute()
        self.checkpoint = Path(checkpoint or os.environ.get("MATCLIP_CHECKPOINT") or BUNDLED)
        predictors = predictors or os.environ.get("MATCLIP_PREDICTORS")
        self.predictors = Path(predictors) if predictors else None
        if self.predictors and not self.predictors.is_dir():
            raise NotReadyError(f"The predictors' folder {self.predictors} does not exist.")
        self._current: Searchable | None = None
        self._switching = threading.Lock()

    @cached_property
    def catalogue(self) -> Catalogue:
        """Searches never open it, so the data folder of a replica can be read-only."""
        return Catalogue(self.home / "catalogue.sqlite")

    @cached_property
    def embedder(self) -> Embedder:
        return Embedder(self.checkpoint)

    @cached_property
    def predictor(self) -> PropertyPredictor:
        return PropertyPredictor(self.predictors)

    @cached_property
    def _builder(self) -> Builder:
        return Builder(self.home / "index", self.embedder, self.predictor)

    def import_source(
        self, source: str | Path, progress: bool = False, **options: Any
    ) -> ImportReport:
        """Adds a database, a file or a folder, and leaves it searchable. See `SourceOptions`."""
        if is_backup(source):
            if any(options.values()):
                raise InputError("An export is imported whole, and takes no options.")
            with self._changing(progress, restoring=True):
                return restore(self.catalogue, Path(source))
        opened = open_source(source, SourceOptions(**options), self.home / "downloads", progress)
        with self._changing(progress):
            return import_source(self.catalogue, opened, progress)

    def add_cif(self, data: bytes, name: str = "", wait: float = FOREVER) -> ImportReport:
        """Adds each structure in a CIF. `wait` is how many seconds to allow another writer."""
        loaders = cif_loaders(data, name)
        with self._changing(wait=wait):
            report = import_source(self.catalogue, Source(loaders, len(loaders)))
        if not report.ids:
            raise InputError(report.skipped[0][1])
        return report

    def remove(self, *ids: str, source: str | None = None, wait: float = FOREVER) -> int:
        """Removes these entries and all of `source`, or none if one is unknown. Gives the count."""
        with self._changing(wait=wait):
            # A removal that was cut short left its entries in the index alone.
            known = self.catalogue.digests().keys() | self._builder.indexed_ids()
            if unknown := [name for name in ids if name not in known]:
                raise NotFoundError(f"The catalogue has no material {unknown[0][:60]!r}.")
            doomed = {*ids, *(self.catalogue.ids_from(source) if source else ())}
            self.catalogue.remove(doomed)
        return len(doomed)

    def export(self, path: str | Path) -> None:
        """Writes the whole catalogue to a new .sqlite file, which `import_source` reads."""
        back_up(self.catalogue, Path(path))

    def reindex(self, progress: bool = False) -> None:
        """Embeds the whole catalogue again."""
        if self.catalogue.is_empty():
            raise NotReadyError("The catalogue is empty. Run `matclip import amcsd` first.")
        with self._changing(progress, reuse=False):
            pass

    def make_ready(self, progress: bool = False) -> None:
        """Imports the starter catalogue into an empty one, and indexes with this checkpoint.

        An index that is merely behind is left to the import that is bringing it up to date.
        """
        if self._builder.newest():
            return
        with self._changing(progress):
            # With no index yet, an import of the starter catalogue may have been cut short.
            if not current_folder(self._builder.root) and self.catalogue.sources() <= {STARTER}:
                starter = open_source(STARTER, SourceOptions(), self.home / "downloads")
                import_source(self.catalogue, starter, progress)

    @contextmanager
    def _changing(
        self,
        progress: bool = False,
        wait: float = FOREVER,
        reuse: bool = True,
        restoring: bool = False,
    ) -> Iterator[None]:
        """One writer at a time changes the catalogue, and then the index follows it."""
        try:
            with FileLock(self.home / "write.lock", timeout=wait):
                # Following an empty catalogue would wipe an index that others may be serving.
                if (
                    not restoring
                    and current_folder(self._builder.root)
                    and self.catalogue.is_empty()
                ):
                    raise NotReadyError(
                        "This data folder has an index but no catalogue, as a replica does. Make "
                        "the change where the catalogue is, or delete the index to start anew."
                    )
                yield
                self._builder.update(self.catalogue, reuse, progress)
        except Timeout as error:
            raise NotReadyError("Another import is running. Try again when it ends.") from error
        except OSError as error:
            cause = error.strerror or error
            raise StorageError(f"The change was not completed: {cause}.") from error

    @property
    def searchable(self) -> Searchable:
        """The newest generation that this checkpoint made. A search keeps the one it began with."""
        with self._switching:
            held = self._current.generation if self._current else None
            newest = self._builder.newest(held)
            if newest and newest is not held:
                self._current = Searchable(newest, self.embedder)
            if not current_folder(self._builder.root):
                raise NotReadyError("There is nothing to search yet. Run `matclip import amcsd`.")
            if self._current is None:
                raise NotReadyError(
                    "The index was made with another checkpoint. Run `matclip index`."
                )
            return self._current

    def source_counts(self) -> dict[str, int]:
        """How many searchable entries each source has."""
        return {
            name: len(rows) for name, rows in self.searchable.generation.rows_by("source").items()
        }
