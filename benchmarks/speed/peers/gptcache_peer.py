"""GPTCache on SQLite and FAISS, run in its own environment.

Each line of input is a question and its answer. Each line of output says whether the lookup hit,
how long it took, and whether it was right. A miss is then stored.
"""

import json
import sys
import tempfile
import time

from gptcache.adapter.api import get, init_similar_cache, put
from gptcache.manager import manager_factory
from minilm import MiniLM

with tempfile.TemporaryDirectory() as folder:
    manager = manager_factory(
        "sqlite,faiss", data_dir=folder, max_size=10**6, vector_params={"dimension": 384}
    )
    init_similar_cache(embedding=MiniLM(), data_manager=manager)
    for line in sys.stdin:
        question, answer = json.loads(line)
        began = time.perf_counter()
        found = get(question)
        seconds = time.perf_counter() - began
        if found is None:
            put(question, answer)
        print(json.dumps([found is not None, seconds, found == answer]), flush=True)
    manager.close()
    manager.close = lambda: None  # GPTCache closes it again at exit, after the folder has gone
