"""kazoo, driven by the same commands as Peer.java."""
import sys
from datetime import timedelta

from kazoo.client import KazooClient

client = KazooClient(sys.argv[1], timeout=60)
client.start(timeout=120)
KINDS = {
    "mutex": client.Lock,
    "told": lambda path: client.Lock(path, extra_lock_patterns=["-lock-"]),
    "read": client.ReadLock,
    "write": client.WriteLock,
    "semaphore": client.Semaphore,
}
held = []


def answer(verb, path, kind=None, turns=None):
    if verb == "release":
        held.pop().release()
    elif verb == "add":
        counter = client.Counter(path)
        counter += int(kind)
        return counter.value
    elif verb == "put":
        client.LockingQueue(path).put(kind.encode(), priority=int(turns))
    elif verb == "claim":
        held.append(client.LockingQueue(path))
        return (held[-1].get(timeout=60)).decode()
    elif verb == "consume":
        return str(held.pop().consume()).lower()
    elif verb == "lease":
        return str(bool(client.NonBlockingLease(path, timedelta(hours=1), identifier=kind))).lower()
    elif verb == "work":
        for _ in range(int(turns)):
            with KINDS[kind](path):
                client.set("/tally", client.get("/tally")[0] + b"x")
    else:
        lock = KINDS[kind](path)
        if not lock.acquire(blocking=verb == "take"):
            return "false"
        held.append(lock)
    return "true"


for line in sys.stdin:
    print(answer(*line.split()), flush=True)
