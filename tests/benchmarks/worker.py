"""Calls the function that each line of its input names, and writes the result as a line."""

import json
import sys

import django
from django.utils.module_loading import import_string

django.setup()
for line in sys.stdin:
    function, args, kwargs = json.loads(line)
    sys.stdout.write(json.dumps(import_string(function)(*args, **kwargs)) + "\n")
    sys.stdout.flush()
