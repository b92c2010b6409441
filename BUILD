load(":active_python.bzl", "active_python_binary", "active_python_test")

package(default_visibility = ["//visibility:public"])

BINARIES = [
    "check",
    "compare",
    "evaluate",
    "export",
    "play",
    "train",
    "tune",
]

TESTS = glob(["tests/**/*_test.py"])

filegroup(
    name = "muzero_tf_lib",
    srcs = glob([
        "flags/**/*.flags",
        "muzero_tf/**/*.py",
        "muzero_tf/py.typed",
    ]),
)

[
    active_python_binary(
        name = binary,
        data = [":muzero_tf_lib"],
        module = "muzero_tf." + binary,
    )
    for binary in BINARIES
]

filegroup(
    name = "test_support",
    testonly = True,
    srcs = glob(
        [
            "LICENSE",
            "README.md",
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
    active_python_test(
        name = test.removesuffix(".py"),
        size = "medium",
        # Some tests train an agent.
        timeout = "long",
        src = test,
        data = [
            ":muzero_tf_lib",
            ":test_support",
        ],
    )
    for test in TESTS
]
