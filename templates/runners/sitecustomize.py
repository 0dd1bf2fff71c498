"""Python imports this as it starts. It loads the hook, and then makes way for the `sitecustomize` that it hides."""

import os
import sys

if "CREW_HOOKS" in os.environ and sys.hexversion >= 0x03070000:
    __import__("crew_hook")

sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
this_module = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError:
    sys.modules["sitecustomize"] = this_module
