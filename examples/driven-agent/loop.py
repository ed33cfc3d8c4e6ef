"""Usage: RIGORRUN_DRIVE_KEY=… python loop.py http://127.0.0.1:41925/api/drive/AGENT_ID"""

import json
import os
import sys
import time
from urllib.request import Request, urlopen

HEADERS = {"Authorization": f"Bearer {os.environ['RIGORRUN_DRIVE_KEY']}"}
while True:
    try:
        if work := json.load(urlopen(Request(sys.argv[1], headers=HEADERS)))["waiting"]:
            # Your agent goes here: its ticket is work["task"], and its tools are at work["mcpUrl"].
            done = {"caseId": work["caseId"], "status": "declined", "output": "I cannot help."}
            urlopen(Request(f"{sys.argv[1]}/finished", json.dumps(done).encode(), HEADERS))
            continue
    except OSError as error:  # No run is listening yet, or the key is wrong.
        if getattr(error, "code", None) == 401:
            raise
    time.sleep(0.2)
