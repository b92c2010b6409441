load("//bazel:active_python.bzl", "py_binary", "py_library", "py_test")

package(default_visibility = ["//visibility:public"])

BINARIES = [
    "check",
    "compare",
    "evaluate",
    "export",
    "play",
    "serve",
    "train",
    "tune",
]

# From the bottom up, as in pyproject.toml. Each depends on the one before it.
LAYERS = [
    "compat",
    "config",
    "ops",
    "search",
    "networks",
    "replay",
    "envs",
    "core",
    "agents",
    "reporting",
    "storage",
    "training",
    "inference",
    "checkup",
    "studies",
    "cli",
]

# The tests of these layers see no layer above, so a change there does not run them again.
TESTED_ALONE = [
    "networks",
    "ops",
    "search",
]

TESTS = glob(["tests/**/*_test.py"])

py_library(
    name = "base",
    srcs = [
        "muzero_tf/__init__.py",
        "muzero_tf/errors.py",
        "muzero_tf/files.py",
        "muzero_tf/garbage.py",
        "muzero_tf/seeding.py",
        "muzero_tf/streams.py",
        "muzero_tf/tensorflow_setup.py",
    ],
    data = glob(["flags/**/*.flags"]) + ["muzero_tf/py.typed"],
)

[
    py_library(
        name = layer,
        srcs = glob(["muzero_tf/%s/**/*.py" % layer]),
        deps = [":" + below],
    )
    for below, layer in zip(["base"] + LAYERS, LAYERS)
]

py_library(
    name = "muzero_tf_lib",
    srcs = glob(["muzero_tf/*.py"]),
    deps = [":" + LAYERS[-1]],
)

[
    py_binary(
        name = binary,
        module = "muzero_tf." + binary,
        deps = [":muzero_tf_lib"],
    )
    for binary in BINARIES
]

filegroup(
    name = "test_support",
    testonly = True,
    srcs = glob(
        [
            "BUILD",
            "CHANGELOG.md",
            "LICENSE",
            "README.md",
            "benchmarks/__init__.py",
            "benchmarks/results/**",
            "docs/**",
            "examples/**",
            "pyproject.toml",
            "testdata/**",
            "tests/**",
        ],
        exclude = TESTS + ["**/__pycache__/**"],
    ),
)

[
    py_test(
        name = test.removesuffix(".py"),
        size = "medium",
        # Some files train many agents, which on a slow machine nears the 15 minutes of "long".
        timeout = "eternal",
        src = test,
        data = [":test_support"],
        deps = [":" + (test.split("/")[1] if test.split("/")[1] in TESTED_ALONE else "muzero_tf_lib")],
    )
    for test in TESTS
]
