"""One slot of a cluster's node. It supervises a worker as the driver would, and opens no database."""

import functools
import os
import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import msgspec
import platformdirs

from lowbench.common import digests, folders
from lowbench.common.errors import LowbenchError
from lowbench.plugin.identity import Model
from lowbench.running import hardware, pool as pools
from lowbench.running.messages import Computed, Event, Failed, Finished, Request, Returned

Files = dict[str, bytes]


class Node:
    def __init__(self, wishes: pools.Wishes, cores: int, working_folder: str, weights: str) -> None:
        """The two folders are the driver's. What it sends is laid out here as it lies there."""
        os.environ.setdefault("LOWBENCH_HOME", str(platformdirs.user_cache_path("lowbench") / "node"))
        folders.home().mkdir(parents=True, exist_ok=True)
        self._mirror = Path(tempfile.mkdtemp(prefix="driver-", dir=folders.home()))
        self._weights, self._received = weights, set[Path]()
        self._pool, self._hardware = pools.for_this_machine(wishes._replace(workers=1), lambda *_: None, cores)
        self._here(working_folder).mkdir(parents=True, exist_ok=True)
        os.chdir(self._here(working_folder))

    def obstacle(self) -> str | None:
        try:
            hardware.require_precision(self._pool.conditions.precision, self._pool.conditions.device)
        except LowbenchError as error:
            return str(error)
        return None

    def receive(self, files: Files) -> None:
        for name, content in files.items():
            with folders.replacing(path := self._here(name)) as file:
                file.write(content)
            self._received |= {path, *path.parents}
            if Path(name).is_relative_to(self._weights):  # nodes often cannot download
                with folders.replacing(folders.weights() / f"{digests.of_bytes(content)[:12]}-{path.name}") as file:
                    file.write(content)

    def serve(self, request: Request) -> list[Event]:
        return self._train(request) if request.method == "train" else self._compute(request)

    def close(self) -> None:
        self._pool.close()
        shutil.rmtree(self._mirror, ignore_errors=True)

    def _compute(self, request: Request) -> list[Event]:
        [chunk], events = request.arguments, list[Event]()
        models = {index: (self._moved(model), key) for index, (model, key) in chunk.models.items()}

        def keep(_: Request, event: Event) -> None:
            if isinstance(event, Computed):
                events.append(event._replace(hardware=self._hardware))
            elif isinstance(event, Failed | Finished | Returned):
                events.append(event)

        self._pool.drive(
            functools.partial(next, iter([Request("compute", (replace(chunk, models=models),))]), None), keep
        )
        return events

    def _train(self, request: Request) -> list[Event]:
        """The answer holds the product, its files and the seconds that it took."""
        (trainer, key, job, _), started = request.arguments, time.monotonic()
        with tempfile.TemporaryDirectory(dir=self._mirror) as folder:
            answer = self._pool.call_apart("train", self._moved(trainer), key, replace(job, folder=Path(folder)), False)
            if answer.failure:
                return [answer]
            paths = [Path(folder, name) for name in answer.value.files.values()]
            found = [file for path in paths for file in (digests.visible_files(path) if path.is_dir() else [path])]
            files = {file.relative_to(folder).as_posix(): file.read_bytes() for file in found}
        return [Finished((answer.value, files, time.monotonic() - started))]

    def _moved(self, model: Model) -> Model:
        def moved(value: object) -> object:
            path = os.path.expanduser(value) if isinstance(value, str) else ""  # noqa: PTH111
            return str(self._here(path)) if Path(path).is_absolute() and self._here(path) in self._received else value

        source = msgspec.structs.replace(model.offer.source, target=moved(model.offer.source.target))
        values = {name: moved(value) for name, value in model.values.items()}
        return msgspec.structs.replace(model, offer=msgspec.structs.replace(model.offer, source=source), values=values)

    def _here(self, path: str) -> Path:
        return self._mirror.joinpath(*Path(path).parts[1:])
