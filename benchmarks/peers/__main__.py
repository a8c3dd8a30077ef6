"""python -m benchmarks.peers MODULE.FUNCTION ARGUMENTS: one script, as a process of its own."""

import json
import sys

from . import call

print(json.dumps(call(*sys.argv[1:])))
