"""kazoo's LockingQueue. Its arguments and output are those of run-znode-services."""
import resource
import sys
import threading
import time

from kazoo.client import KazooClient

_, address, path, items, millis = sys.argv[1:]
clients = [KazooClient(address, timeout=30) for _ in range(8)]
for client in clients:
    client.start()
for start in range(0, int(items), 500):
    clients[0].LockingQueue(path).put_all([b"%0100d" % item for item in range(start, start + 500)])
seen = []


def consume(queue):
    while time.monotonic() < started + int(millis) / 1000:
        item = queue.get(timeout=0.1)
        if item is not None and queue.consume():
            seen.append(item)


threads = [threading.Thread(target=consume, args=[client.LockingQueue(path)]) for client in clients]
started, cpu = time.monotonic(), time.process_time()
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
assert len(set(seen)) == len(seen), "an item came twice"
print(len(seen), time.monotonic() - started, time.process_time() - cpu, 0, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
for client in clients:
    client.stop()
