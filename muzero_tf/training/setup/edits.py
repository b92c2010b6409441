"""What someone has changed by hand in a run's `config.flags`."""

import logging
from collections.abc import Mapping
from typing import Any

from muzero_tf import files
from muzero_tf.agents import registry
from muzero_tf.config import flagfile
from muzero_tf.config.options import as_text
from muzero_tf.errors import UserError
from muzero_tf.storage import migrations
from muzero_tf.storage.run_directory import RunDirectory
from muzero_tf.training.config import RunConfig
from muzero_tf.training.setup import trust
from muzero_tf.training.setup.request import parsed_lines
from muzero_tf.training.setup.settings import UNSTORED, require_trust

_log = logging.getLogger(__name__)


def edited_flags(directory: RunDirectory, given: Mapping[str, Any]) -> dict[str, Any]:
    """Those that differ from the checkpoint's, and that the user has not given now.

    The file is as little trusted as the rest of the run, so it can change no flag that names code.
    """
    best = directory.checkpoints.read_best()  # A damaged one is named before anything slow.
    if (path := directory.config) not in files.listed(directory.path):
        return {}
    stored = directory.stored_flags()
    require_trust(stored, given, directory.name)
    if best:
        trust.require_shown(best["flags"], given, directory)
    options = RunConfig.options() | registry.config_type(stored["agent"]).options()
    edits = {}
    with files.explaining("read", path):
        lines, note = migrations.upgraded_lines(flagfile.read(path))
    if note:
        _log.info("%s", note)
    for name, (value, origin) in parsed_lines(
        [(x, directory.path) for x in lines], options
    ).items():
        before = stored.get(name, options[name].default)
        if value == before or name in given:
            continue
        if options[name].fixed or name in UNSTORED:
            rule = (
                "cannot change in a run" if options[name].fixed else "belongs on the command line"
            )
            raise UserError(
                f"{origin} has been edited to --{name}={as_text(value)}, but that flag {rule}. It "
                f"was {as_text(before) or 'empty'}. Undo the edit, or start a new run with "
                f"--config={path}."
            )
        edits[name] = value
    return edits
