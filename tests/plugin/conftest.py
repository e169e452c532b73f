import os
import shutil
import subprocess

import pytest

# napari would otherwise save a test's window among the user's settings.
os.environ["NAPARI_CONFIG"] = ""


@pytest.fixture(scope="session")
def screen():
    """A virtual one. Xvfb ends when this process does."""
    if not shutil.which("Xvfb"):
        pytest.skip("needs Xvfb on PATH")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1280x900x24", "-terminate"]
    server = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    os.environ |= {"DISPLAY": f":{int(server.stdout.readline())}", "QT_QPA_PLATFORM": "xcb"}
    return server  # kept, so that Python does not warn of a process left running
