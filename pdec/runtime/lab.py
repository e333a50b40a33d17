import json, os
_X = json.loads(os.environ.get("X", "{}"))
def X(name, default): return _X.get(name, default)
def log(*a):
    if _X.get("log"): print(*a, flush=True)
