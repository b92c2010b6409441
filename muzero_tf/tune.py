"""Searches over flags with Ray Tune, stops poor trials early, and writes the best as a flagfile.

python -m muzero_tf.tune --config=cartpole --output=best.flags
python -m muzero_tf.tune --env=Acrobot-v1 --space=tau=log:0.01..1 --space=td_steps=1,3,10

Any flag of `train` applies to all trials.
"""

import json
from typing import Any

from muzero_tf import files
from muzero_tf.cli import catalogue, command_line, messages
from muzero_tf.config import flagfile
from muzero_tf.config.options import as_text
from muzero_tf.errors import UserError
from muzero_tf.reporting import console
from muzero_tf.storage.run_directory import RunDirectory
from muzero_tf.studies import search_space
from muzero_tf.studies.config import TuneConfig
from muzero_tf.training import launch
from muzero_tf.training.setup import request


def main(flags: dict[str, Any]) -> None:
    """Prints every trial's score."""
    spaces = flags.pop("space", [])
    config = TuneConfig.parse(flags)
    base = request.resolve({name: x for name, x in flags.items() if name not in config.options()})
    folder = files.local_path(
        "run_dir", base.pop("run_dir", "") or RunDirectory.unique("tune").path
    )
    output = files.local_path("output", config.output) if config.output else folder / "best.flags"
    asked = dict(base)
    if folder.is_file() or (folder.exists() and any(folder.iterdir())):
        raise UserError(f"--run_dir={folder} is not empty. Choose a new folder for the trials.")
    if output.exists():
        raise UserError(f"--output={output} exists. Remove it, or choose another name.")
    with console.reserving_stdout():
        # Trials run in folders of their own.
        for name in ("init_from", "dataset"):
            if base.get(name) and (path := files.local_path(name, base[name])).exists():
                base[name] = str(path.absolute())
        with files.keeping_the_working_folder():
            settings = launch.new_run(base).settings
            if "agent" not in base and not search_space.fits(spaces, settings):
                asked["agent"] = base["agent"] = "muzero"  # As for a flag that only it has.
                settings = launch.new_run(base).settings
            points = search_space.draw(spaces, settings, config.trials)
            for point in points:
                launch.new_run(base | point)
        from muzero_tf.studies import tuning  # The checks above answer without Ray.

        with files.explaining("written", f"--output={output}"):
            output.parent.mkdir(parents=True, exist_ok=True)
        trials = tuning.run_trials(base, points, settings, folder, config.parallel)
    best = asked | trials[0]["flags"]
    kept = {name: as_text(x) for name, x in best.items() if name != "ray_address"}
    files.write(output, flagfile.render(kept).encode())
    result = {"output": str(output), "trials": trials}
    print(json.dumps(result) if config.json else messages.tuning_lines(result))


if __name__ == "__main__":
    command_line.run(main, __doc__, catalogue.TUNE, repeated=["space"], trains=True)
