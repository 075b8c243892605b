"""Finds the browser, for the tests and for the benchmarks."""

import shutil

PROGRAMS = ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"]
"""The first is the same engine without a window's toolbars, which cost the others two seconds a test."""


def find():
    return next(filter(None, map(shutil.which, PROGRAMS)), None)
