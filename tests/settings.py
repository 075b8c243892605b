"""The site's settings, with a throwaway data folder."""

import atexit
import os
import shutil
import tempfile

os.environ["BRRRLAB_DATA"] = tempfile.mkdtemp(prefix="brrrlab-test-")
os.environ["BRRRLAB_BROKER_URL"] = f"filesystem://{os.environ['BRRRLAB_DATA']}"
atexit.register(shutil.rmtree, os.environ["BRRRLAB_DATA"], ignore_errors=True)

from webapp.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]

del os.environ["BRRRLAB_BROKER_URL"]
