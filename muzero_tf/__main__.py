"""The `muzero-tf` command, whose sub-commands are the binaries."""

import runpy
import sys

_COMMANDS = {
    "check": "says what would go wrong with an environment, or with logs",
    "train": "trains an agent, or resumes a run",
    "evaluate": "scores a run on fresh episodes",
    "play": "lets you play a run's agent in the terminal",
    "export": "writes a SavedModel, or a model for LiteRT or ONNX",
    "serve": "answers HTTP requests with a run's agent",
    "compare": "compares runs in a table and in plots",
    "tune": "searches over flags",
}


def main() -> None:
    """Runs `muzero-tf train ...` as `python -m muzero_tf.train ...` would run."""
    name = sys.argv[1] if len(sys.argv) > 1 else ""
    if name in _COMMANDS:
        del sys.argv[1]
        sys.path.insert(0, "")  # As under -m, the user's modules in this folder come first.
        runpy.run_module(f"muzero_tf.{name}", run_name="__main__", alter_sys=True)
        return
    lines = [f"  {command:<10}{purpose}" for command, purpose in _COMMANDS.items()]
    usage = "\n".join(["Usage: muzero-tf COMMAND [flags]", "", *lines, "", "Each takes --help."])
    if name in ("--help", "-h", "help"):
        print(usage)
        return
    mistake = f"There is no command {name!r}." if name else "Name a command."
    print(f"Error: {mistake}\n\n{usage}", file=sys.stderr)
    sys.exit(2)


if __name__ == "__main__":
    main()
