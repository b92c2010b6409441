"""Flags as dataclass fields, flagfiles, presets and recipes, and `module:name`."""
