"""The command line: flags from dataclasses, and how results and errors are shown."""
