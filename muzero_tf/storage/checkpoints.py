"""The `checkpoints/` folder: the best weights, and the newest complete states.

best.npz                      the weights that scored highest
logs.npz                      for a run with no environment, the logs that it is judged by
step-<step>.npz               all that a resume needs, but for full blocks of replay
blocks/<table>-<start>-<stop>.npz   rows of replay, written once and shared by checkpoints
"""

import contextlib
import logging
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from muzero_tf import files
from muzero_tf.errors import UserError
from muzero_tf.replay.table import Table
from muzero_tf.storage.archive import PARTIAL_SUFFIX, DamagedArchive, read_archive, write_archive
from muzero_tf.storage.migrations import FORMAT_VERSION, NEEDED_KEYS, upgraded

AGENT_KEYS = ("weights", "env_steps", "score")

_BLOCKS_PER_TABLE = 32
_SMALLEST_BLOCK = 1024
_ID = "[0-9]" * 12

_log = logging.getLogger(__name__)


def check_format(version: Any, where: Path) -> None:
    """Refuses what a later release has written."""
    if not isinstance(version, int) or version > FORMAT_VERSION:
        raise UserError(
            f"{where} has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade muzero_tf."
        )


class Checkpoints:
    """Reads and writes one run's checkpoints. Only the holder of the run's lock may write.

    A file is deleted only once a newer checkpoint, whole and on disk, has made it obsolete.
    """

    def __init__(self, directory: Path, require_lease: Callable[[], None] = lambda: None) -> None:
        self._directory, self._require_lease = directory, require_lease
        self._best = directory / "best.npz"
        self._blocks: dict[str, list[list[int]]] = {}  # Per table, each stored [start, stop].

    @property
    def has_best(self) -> bool:
        """Whether any weights have been scored."""
        return self._best in files.listed(self._directory)

    def newest_first(self) -> list[Path]:
        """The complete states on disk."""
        return files.listed(self._directory, "step-*.npz")[::-1]

    def save_best(self, agent: Mapping[str, Any]) -> None:
        """Replaces the best weights."""
        self._prepare(self._directory)
        write_archive(self._best, {"format_version": FORMAT_VERSION, **agent})

    def read_best(self) -> dict[str, Any] | None:
        """The best weights, unless there are none."""
        try:
            return _read(self._best) if self.has_best else None
        except DamagedArchive as error:
            raise UserError(
                f"{error}. Put back a copy of it, or use the last weights with "
                "--checkpoint=latest. To resume the run, or to start from its last weights with "
                "--init_from, delete that file."
            ) from None

    def save_logs(self, logs: Mapping[str, Any]) -> None:
        """Those that a run with no environment is judged by."""
        self._prepare(self._directory)
        write_archive(self._directory / "logs.npz", logs)

    def read_logs(self) -> dict[str, Any] | None:
        """The same, unless the run has none."""
        try:
            return next(map(read_archive, files.listed(self._directory, "logs.npz")), None)
        except DamagedArchive as error:
            raise UserError(f"{error}. Put back a copy, or delete it to do without.") from None

    def read_agent(self, which: str) -> tuple[str, dict[str, Any]]:
        """The "best" or the "latest" weights, and which they are. No others stand in for them.

        Until a run's first score, though, it has only the latest.
        """
        if which == "best" and (best := self.read_best()):
            return which, best
        state, problems = self._newest_whole((*AGENT_KEYS, "progress"))
        if problems:
            raise UserError(
                f"{problems[0]}. Put back a copy of it, or delete it to use the checkpoint before."
            )
        if which == "best" and state["progress"]["best_return"] is not None:
            if best := self.read_best():  # A live run has just written it.
                return which, best
            raise UserError(
                f"{self._best} is missing. Put it back, or use the last weights with "
                "--checkpoint=latest."
            )
        return "latest", state

    def read_latest(self, keys: Collection[str] = AGENT_KEYS, warn: bool = True) -> dict[str, Any]:
        """The flags, the spec and these keys, of the newest state in which they are whole."""
        state, problems = self._newest_whole(keys)
        if problems and warn:
            _log.warning("%s. Using the checkpoint before.", "; ".join(problems))
        return state

    def recent_rows(self, name: str) -> Iterator[dict[str, Any]]:
        """The newest checkpoint's rows of a table, if it has one: a block at a time, backwards."""
        state = self.read_latest(("blocks", "tails"), warn=False)
        if name in state["tails"]:
            yield state["tails"][name]["rows"]
            stored = set(files.listed(self._directory / "blocks"))
            for span in reversed(state["blocks"][name]):
                if (path := self._block_path(name, *span)) in stored:
                    with contextlib.suppress(DamagedArchive):
                        yield read_archive(path)

    def read_table(self, name: str, table: Table) -> dict[str, Any]:
        """Fills `table` with the newest whole rows, and returns their state. No file is changed."""
        state = self.read_latest(("learner", "blocks", "tails"), warn=False)
        stored = set(files.listed(self._directory / "blocks"))
        missing = [path for path in self._blocks_of(state) if path not in stored]
        Checkpoints(self._directory)._refill(name, table, state, missing, skip=True)
        return state

    def save(self, state: Mapping[str, Any], tables: Mapping[str, Table], kept: int = 2) -> None:
        """Writes a complete state, and only then removes what it makes obsolete."""
        self._prepare(self._directory / "blocks")
        for folder in (self._directory, self._directory / "blocks"):
            _remove(files.listed(folder, f"*{PARTIAL_SUFFIX}"))  # A kill leaves one behind.
        tails = {name: self._save_blocks(name, table) for name, table in tables.items()}
        write_archive(
            self._directory / f"step-{state.get('step', state['env_steps']):012d}.npz",
            {"format_version": FORMAT_VERSION, **state, "blocks": self._blocks, "tails": tails},
        )
        self._prune(kept, tables)

    def restore(self, tables: Mapping[str, Table], without_replay: bool = False) -> dict[str, Any]:
        """Refills `tables` from the newest whole checkpoint, and returns its state.

        A table has no gaps, so a block that is missing or damaged costs the rows before it too.
        Only `without_replay` allows that.
        """
        paths = self.newest_first()
        state, problems = self._newest_whole(None)
        stored = set(files.listed(self._directory / "blocks"))
        needed = self._blocks_of(state)
        if (missing := [path for path in needed if path not in stored]) and not without_replay:
            raise UserError(
                f"{len(missing)} of the {len(needed)} files of this run's replay are missing, "
                f"such as {missing[0]}. Put them back, or pass --resume_without_replay to go on "
                "from the weights."
            )
        for name, table in tables.items():
            self._refill(name, table, state, missing, without_replay)
        if problems:
            _log.warning("%s. Falling back to %s.", problems[0], paths[len(problems)].name)
        for newer in paths[: len(problems)]:
            _set_aside(newer)
        return state

    def _newest_whole(self, keys: Collection[str] | None) -> tuple[dict[str, Any], list[str]]:
        """That state, and what is wrong with each newer one."""
        problems: list[str] = []
        for path in self.newest_first():
            try:
                return _read(path, keys), problems
            except DamagedArchive as error:
                problems.append(str(error))
            except files.FileError:
                if path in self.newest_first():
                    raise
                return self._newest_whole(keys)  # A live run has replaced it with a newer one.
        reasons = "".join(f"\n  {problem}" for problem in problems)
        raise UserError(f"{self._directory} holds no usable checkpoint.{reasons}")

    def _prepare(self, folder: Path) -> None:
        self._require_lease()
        with files.explaining("written", folder):
            folder.mkdir(parents=True, exist_ok=True)

    def _save_blocks(self, name: str, table: Table) -> dict[str, Any]:
        """Writes the blocks that have filled up, and returns the rows after them."""
        size = max(table.capacity // _BLOCKS_PER_TABLE, _SMALLEST_BLOCK)
        blocks = [block for block in self._blocks.get(name, []) if block[1] > table.start]
        start = blocks[-1][1] if blocks else table.start
        while (stop := start + size) <= table.stop:
            write_archive(self._block_path(name, start, stop), table.read(start, stop))
            blocks.append([start, stop])
            start = stop
        self._blocks[name] = blocks
        return {"oldest": table.start, "rows": table.read(start, table.stop)}

    def _refill(
        self, name: str, table: Table, state: Mapping[str, Any], missing: list[Path], skip: bool
    ) -> None:
        tail = state["tails"][name]
        table.restart_at(tail["oldest"])
        self._blocks[name] = []
        for start, stop in state["blocks"][name]:
            path, rows = self._block_path(name, start, stop), None
            try:
                rows = None if path in missing else read_archive(path)
            except DamagedArchive as error:
                if not skip:
                    raise UserError(
                        f"{error}. Put back a copy of it, or pass --resume_without_replay to go on "
                        "from the weights and the replay that is newer than that file."
                    ) from None
            if rows is None:
                table.restart_at(stop)
                self._blocks[name] = []
                continue
            overwritten = table.stop - start
            table.append({column: values[overwritten:] for column, values in rows.items()})
            self._blocks[name].append([start, stop])
        table.append(tail["rows"])

    def _prune(self, kept: int, tables: Mapping[str, Table]) -> None:
        """A block goes only once its ring has overwritten it, whatever became of its neighbours."""
        whole, needed, obsolete = 0, set(), []
        for path in self.newest_first():
            if whole == kept:
                obsolete.append(path)
                continue
            try:
                needed.update(self._blocks_of(read_archive(path, ["blocks"])))
                whole += 1
            except DamagedArchive:
                _set_aside(path)
        for name, table in tables.items():
            blocks = files.listed(self._directory / "blocks", f"{name}-{_ID}-{_ID}.npz")
            overwritten = table.stop - table.capacity
            obsolete += [x for x in blocks if x not in needed and int(x.stem[-12:]) <= overwritten]
        _remove(obsolete)

    def _blocks_of(self, state: Mapping[str, Any]) -> list[Path]:
        return [
            self._block_path(k, *span) for k, spans in state["blocks"].items() for span in spans
        ]

    def _block_path(self, name: str, start: int, stop: int) -> Path:
        return self._directory / "blocks" / f"{name}-{start:012d}-{stop:012d}.npz"


def _set_aside(path: Path) -> None:
    with files.explaining("renamed", path):
        files.replace(path, path.with_suffix(".damaged"))


def _remove(paths: list[Path]) -> None:
    for path in paths:
        # On Windows, a reader may have it open. The next save tries again.
        with files.explaining("removed", path), contextlib.suppress(PermissionError):
            path.unlink()


def _read(path: Path, keys: Collection[str] | None = None) -> dict[str, Any]:
    state = read_archive(path, None if keys is None else (*NEEDED_KEYS, *keys))
    check_format(state.get("format_version"), path)
    return upgraded(state)
